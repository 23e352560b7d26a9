#include "bindings/nats/namespace/frame.h"

#include <array>

#include "base/fail.h"
#include "bus/event/event_access.h"
#include "bus/event/wire_reader.h"
#include "bus/event/wire_writer.h"

namespace busway::nats {
namespace {

constexpr std::uint32_t frame_format = 1;

enum FrameField : std::uint8_t {
  format_field = 1,
  events_field = 2,
  publisher_field = 3,
  group_field = 4,
  positions_field = 5,
  channels_after_field = 6,
};

void append_varints(std::string& out, std::uint32_t key, std::uint64_t value) {
  std::array<char, 16> bytes{};
  out.append(bytes.data(), write_varint(write_varint(bytes.data(), key), value));
}

void append_text(std::string& out, FrameField field, std::string_view text) {
  append_varints(out, text_key(field), text.size());
  out += text;
}

void check_format(std::string_view bytes) {
  std::uint64_t format = 0;
  for (WireReader reader(bytes); format == 0 && !reader.at_end();) {
    if (const std::uint32_t key = reader.key(); key == integer_key(format_field)) {
      format = reader.integer();
    } else {
      reader.skip(key);
    }
  }
  if (format != frame_format) {
    refuse("the frame has format {}, and this version reads only {}", format, frame_format);
  }
}

void read_field(WireReader& reader, FrameContent& frame) {
  switch (const std::uint32_t key = reader.key()) {
    case text_key(events_field):
      frame.events.push_back(EventAccess::blank());
      EventAccess::point_like(frame.events.front(), reader.text(), frame.events.back());
      break;
    case text_key(publisher_field): frame.publisher = reader.text(); break;
    case integer_key(group_field): frame.group = reader.integer(); break;
    case text_key(positions_field):
      frame.positions.reserve(frame.events.size());
      for (WireReader packed(reader.text()); !packed.at_end();) {
        frame.positions.push_back(static_cast<std::uint32_t>(packed.integer()));
      }
      break;
    case text_key(channels_after_field): frame.channels_after.push_back(reader.text()); break;
    default: reader.skip(key);
  }
}

}  // namespace

FrameWriter::FrameWriter(std::string_view channel, std::size_t expected_bytes) : channel_(channel) {
  bytes_.reserve(expected_bytes);
  append_varints(bytes_, integer_key(format_field), frame_format);
}

void FrameWriter::add(const Event& event, std::uint32_t position) {
  append_text(bytes_, events_field, event.protobuf());
  positions_.push_back(position);
}

void FrameWriter::join_group(std::string_view publisher, std::uint64_t frame_set,
                             std::string_view links, bool alone) {
  append_text(bytes_, publisher_field, publisher);
  append_varints(bytes_, integer_key(group_field), frame_set);
  if (alone) return;
  std::string packed(5 * positions_.size(), '\0');
  char* end = packed.data();
  for (const std::uint32_t position : positions_) end = write_varint(end, position);
  append_text(bytes_, positions_field, {packed.data(), end});
  bytes_ += links;
}

void FrameWriter::link_to(std::string& links) const {
  append_text(links, channels_after_field, channel_);
}

std::string_view FrameWriter::encode(const StorageCodec& codec, std::string_view subject) {
  encoded_ = codec.compress_and_encrypt(bytes_, subject);
  return encoded_ ? *encoded_ : bytes_;
}

jetstream::Headers FrameWriter::headers() const {
  return {{events_header, std::to_string(positions_.size())}};
}

FrameContent read_frame(std::string_view bytes) {
  FrameContent frame;
  check_format(bytes);
  frame.events.reserve(bytes.size() / 256);
  for (WireReader reader(bytes); !reader.at_end();) read_field(reader, frame);
  if (!frame.positions.empty() && frame.positions.size() != frame.events.size()) {
    refuse("the frame's positions do not match its events");
  }
  return frame;
}

}  // namespace busway::nats
