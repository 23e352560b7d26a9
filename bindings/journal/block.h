#pragma once

#include <memory>
#include <string>

#include "bindings/journal/journal_records.pb.h"
#include "bus/event/channel_map.h"
#include "bus/event/event_access.h"
#include "bus/event/wire_reader.h"

namespace busway::journal {

/// Events with consecutive sequences, which are stored in one row.
struct Block {
  records::BlockHeader header;
  /// A format byte, and then each event after its size as a varint. A size of 0 is followed by the
  /// number of sequences whose events were trimmed. Empty if only the header was read.
  std::string data{};
  /// Why `data` could not be decoded. It then holds the stored bytes.
  std::string damage{};

  [[nodiscard]] bool is_for(std::string_view group) const {
    return header.recipient().empty() || header.recipient() == group;
  }
  /// These two go by the header. The bytes are those before compression.
  [[nodiscard]] std::uint64_t event_count() const;
  [[nodiscard]] std::uint64_t event_bytes() const;
};
using BlockPtr = std::shared_ptr<const Block>;

/// Builds a block's data and the list of its channels.
class BlockWriter {
 public:
  explicit BlockWriter(std::size_t expected_bytes = 0);

  void add(const Event& event);
  /// Leaves the next sequences without events.
  void skip(std::uint64_t sequences);

  [[nodiscard]] std::uint64_t sequences() const { return sequences_; }

  std::shared_ptr<Block> block = std::make_shared<Block>();

 private:
  void append_varint(std::uint64_t value);

  std::uint64_t sequences_ = 0;
  ChannelMap<records::BlockHeader::Channel*> channels_;
};

/// Goes through the events of a block, which must outlive it.
class BlockReader {
 public:
  /// Throws Error on an unknown format.
  explicit BlockReader(const Block& block);

  /// Moves to the next event, or returns false at the end. Throws Error if the data is malformed.
  bool next() {
    for (; !reader_.at_end(); sequence_ += reader_.integer()) {
      const std::string_view wire = reader_.text();
      if (wire.empty()) continue;
      ++sequence_;
      EventAccess::point_at(wire, event_);
      return true;
    }
    return false;
  }

  /// It borrows the block's data.
  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] std::uint64_t sequence() const { return sequence_; }

 private:
  WireReader reader_;
  std::uint64_t sequence_;
  Event event_ = EventAccess::blank();
};

}  // namespace busway::journal
