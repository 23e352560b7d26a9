#include "bus/encoding/logged_event.h"

#include <array>
#include <string>

#include <busway/catalog.h>

#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"
#include "bus/event/wire_writer.h"

namespace busway {
namespace {

Event marked_as_logged(const Event& event) {
  std::array<char, 8> field{};
  char* end = write_varint(write_varint(field.data(), integer_key(logged_field)), 1);
  return owned_copy(view_event(std::string(event.protobuf()).append(field.data(), end)));
}

}  // namespace

Event as_relayed(const Event& logged) {
  const ChannelSpec* channel = find_channel(logged.type());
  if (channel == nullptr || channel->transport != Transport::typed) return marked_as_logged(logged);
  return marked_as_logged(with_envelope(logged, logged.envelope()));
}

bool is_logged(const Event& event) { return EventAccess::is_logged(event); }

bool has_typed_payload(const Event& event) { return EventAccess::is_typed(event); }

}  // namespace busway
