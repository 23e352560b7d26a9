#include "service/store/entry.h"

#include "bus/encoding/encode.h"

namespace busway::service {
namespace {

constexpr char entry_format = 1;
constexpr std::size_t head_bytes = 2 + sizeof(Millis);

std::string encode_entry(const Event& event, unsigned flags, Millis logged) {
  std::string bytes;
  bytes.reserve(head_bytes + event.protobuf().size());
  bytes += entry_format;
  bytes += static_cast<char>(flags);
  bytes.append(reinterpret_cast<const char*>(&logged), sizeof logged);
  bytes += event.protobuf();
  return bytes;
}

Event event_in(std::string_view bytes) {
  if (bytes.size() < head_bytes || bytes[0] != entry_format) {
    fail(ErrorCode::unavailable,
         "the log has an entry of another format than 1, the only one that this version reads");
  }
  return view_event(bytes.substr(head_bytes));
}

}  // namespace

Entry::Entry(const Event& event, unsigned flags, Millis logged)
    : Entry(0, encode_entry(event, flags, logged)) {}

Entry::Entry(std::uint64_t stored_seq, std::string bytes)
    : seq(stored_seq), bytes_(std::move(bytes)), event_(event_in(bytes_)) {}

Millis Entry::logged() const { return load<Millis>(&bytes_[2]); }

}  // namespace busway::service
