#include "bindings/nats/frame.h"

#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "bus/event/event_wire.h"
#include "bus/event/wire_reader.h"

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

void check_format(std::string_view bytes) {
  WireReader reader = read_wire(bytes);
  const std::uint32_t format =
      reader.next(format_field, protozero::pbf_wire_type::varint) ? reader.get_uint32() : 0;
  if (format != frame_format) {
    refuse("the frame has format {}, and this version reads only {}", format, frame_format);
  }
}

void read_field(WireReader& reader, FrameContent& frame) {
  switch (reader.tag_and_type()) {
    case text_key(events_field): frame.events.push_back(EventWire::view(read_text(reader))); break;
    case text_key(publisher_field): frame.publisher = read_text(reader); break;
    case integer_key(group_field): frame.group = reader.get_uint64(); break;
    case text_key(positions_field):
      frame.positions.reserve(frame.events.size());
      for (const std::uint32_t position : reader.get_packed_uint32()) {
        frame.positions.push_back(position);
      }
      break;
    case text_key(channels_after_field): frame.channels_after.push_back(read_text(reader)); break;
    default: reader.skip();
  }
}

}  // namespace

FrameWriter::FrameWriter(std::string_view channel) : channel_(channel) {
  protozero::pbf_writer(bytes_).add_uint32(format_field, frame_format);
}

void FrameWriter::add(const Event& event, std::uint32_t position) {
  const std::string_view wire = event.protobuf();
  protozero::pbf_writer(bytes_).add_message(events_field, wire.data(), wire.size());
  positions_.push_back(position);
}

void FrameWriter::join_group(std::string_view publisher, std::uint64_t group,
                             std::span<const FrameWriter> frames_after) {
  protozero::pbf_writer writer(bytes_);
  writer.add_string(publisher_field, publisher.data(), publisher.size());
  writer.add_uint64(group_field, group);
  writer.add_packed_uint32(positions_field, positions_.begin(), positions_.end());
  for (const FrameWriter& frame : frames_after) {
    writer.add_string(channels_after_field, frame.channel_);
  }
}

jetstream::Headers FrameWriter::headers() const {
  return {{events_header, std::to_string(positions_.size())}};
}

FrameContent read_frame(std::string_view bytes) {
  FrameContent frame;
  try {
    check_format(bytes);
    frame.events.reserve(bytes.size() / 128);
    for (WireReader reader = read_wire(bytes); reader.next();) read_field(reader, frame);
  } catch (const protozero::exception&) {
    refuse("the message is marked as a frame, and is not one");
  }
  if (frame.positions.size() != (frame.publisher.empty() ? 0 : frame.events.size())) {
    refuse("the frame's positions do not match its events");
  }
  return frame;
}

}  // namespace busway::nats
