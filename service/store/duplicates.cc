#include "service/store/duplicates.h"

#include "bus/event/event_wire.h"

namespace busway::service {
namespace {

bool have_same_payload(const Event& a, const Event& b) {
  if (a.content_type() != b.content_type()) return false;
  if (EventWire::is_typed(a) == EventWire::is_typed(b)) return a.payload_json() == b.payload_json();
  // One came by the bus, which keeps a typed payload's values and not its spelling.
  return with_envelope(a, a.envelope()).payload_json() ==
         with_envelope(b, b.envelope()).payload_json();
}

bool is_replay(const Entry& first, const Entry& again) {
  const Event& a = first.event();
  const Event& b = again.event();
  return a.type() == b.type() && a.source() == b.source() && a.subject() == b.subject() &&
         a.version() == b.version() &&
         (a.time() == b.time() || first.has(Entry::time_filled) || again.has(Entry::time_filled)) &&
         have_same_payload(a, b);
}

}  // namespace

AppendResult compare_with_earlier(const Entry& earlier, const Entry& again) {
  return {earlier.seq,
          is_replay(earlier, again) ? Receipt::Status::duplicate : Receipt::Status::conflict};
}

}  // namespace busway::service
