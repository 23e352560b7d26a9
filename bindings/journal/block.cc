#include "bindings/journal/block.h"

#include <array>

#include "base/fail.h"
#include "bus/event/wire_writer.h"

namespace busway::journal {
namespace {

constexpr char block_format = 1;

std::string_view after_format(std::string_view data) {
  if (!data.starts_with(block_format)) refuse("a block of the journal has an unknown format");
  return data.substr(1);
}

}  // namespace

std::uint64_t Block::event_count() const {
  std::uint64_t events = 0;
  for (const auto& channel : header.channels()) events += channel.events();
  return events;
}

std::uint64_t Block::event_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& channel : header.channels()) bytes += channel.bytes();
  return bytes;
}

BlockWriter::BlockWriter(std::size_t expected_bytes) {
  block->data.reserve(expected_bytes);
  block->data += block_format;
}

void BlockWriter::append_varint(std::uint64_t value) {
  std::array<char, 10> bytes{};
  block->data.append(bytes.data(), write_varint(bytes.data(), value));
}

void BlockWriter::add(const Event& event) {
  append_varint(event.protobuf().size());
  block->data += event.protobuf();
  ++sequences_;
  auto known = channels_.find(event.type());
  if (known == channels_.end()) {
    known = channels_.emplace(event.type(), block->header.add_channels()).first;
    known->second->set_name(known->first);
  }
  records::BlockHeader::Channel& channel = *known->second;
  channel.set_events(channel.events() + 1);
  channel.set_bytes(channel.bytes() + static_cast<std::uint32_t>(event.protobuf().size()));
}

void BlockWriter::skip(std::uint64_t sequences) {
  if (sequences == 0) return;
  append_varint(0);
  append_varint(sequences);
  sequences_ += sequences;
}

BlockReader::BlockReader(const Block& block)
    : reader_(after_format(block.data)), sequence_(block.header.first() - 1) {}

}  // namespace busway::journal
