#include "service/store/duplicates.h"

#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"

namespace busway::service {
namespace {

bool have_same_payload(const Event& a, const Event& b) {
  if (a.content_type() != b.content_type()) return false;
  if (has_typed_payload(a) == has_typed_payload(b)) return a.payload_json() == b.payload_json();
  // One of the two came over the bus, which keeps a typed payload's values but not its JSON text.
  // So both are encoded again before they are compared.
  return with_envelope(a, a.envelope()).payload_json() ==
         with_envelope(b, b.envelope()).payload_json();
}

bool is_same_event(const Entry& first, const Entry& again) {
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
          is_same_event(earlier, again) ? Receipt::Status::duplicate : Receipt::Status::conflict};
}

}  // namespace busway::service
