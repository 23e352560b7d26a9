#include "eventing/log/intake.h"

#include <future>

#include "bus/event/channel_name.h"
#include "bus/event/event_wire.h"
#include "bus/event/identity.h"

namespace busway::eventing {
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

Receipt receipt_for(const Entry& entry, const Appended& result) {
  Receipt receipt{std::string(entry.event().id()), result.seq};
  if (result.earlier)
    receipt.status =
        is_replay(*result.earlier, entry) ? Receipt::Status::duplicate : Receipt::Status::conflict;
  return receipt;
}

}  // namespace

bool is_durable_for(const Tenant& tenant, std::string_view type) {
  const TypeRules* rules = find_in(tenant.types, type);
  return is_durable(type) || (rules != nullptr && rules->record.durable());
}

NewEntry make_entry(Core& core, const Tenant& tenant, const Event& event, unsigned marks,
                    Millis now) {
  if (const TypeRules* rules = find_in(tenant.types, event.type())) {
    rules->registry.check(event);
    const auto is_its = [&](const stored::Type::Version& version) {
      return version.version() == event.version();
    };
    if (std::ranges::none_of(rules->record.versions(), is_its))
      ++core.counters.unregistered_versions;
  }
  const Origin origin = event.origin();
  if (origin == Origin::cloudevent_without_time) marks |= Entry::time_filled;
  if (is_durable_for(tenant, event.type())) {
    if ((marks & Entry::captured) != 0) refuse_as_durable(event.type());
    marks |= Entry::durable;
  } else if (origin != Origin::envelope) {
    return std::make_shared<Entry>(with_unique_id(event), marks, now);
  }
  return std::make_shared<Entry>(event, marks, now);
}

void submit(Core& core, const Tenant& tenant, std::vector<NewEntry> entries,
            std::function<void(const std::exception_ptr&, Receipts)> done) {
  if (entries.empty()) {
    done(nullptr, {});
    return;
  }
  core.journal(tenant)->append(
      std::move(entries),
      [&core, done = std::move(done)](std::exception_ptr failure, std::span<const NewEntry> given,
                                      std::span<const Appended> results) {
        Receipts receipts;
        receipts.reserve(results.size());
        try {
          for (std::size_t i = 0; i < results.size(); ++i) {
            receipts.push_back(receipt_for(*given[i], results[i]));
            ++core.counters.received.at(static_cast<std::size_t>(receipts.back().status));
          }
        } catch (const Error&) {
          failure = std::current_exception();
        }
        done(failure, std::move(receipts));
      });
}

Receipts submit_and_wait(Core& core, const Tenant& tenant, std::vector<NewEntry> entries) {
  const auto promise = std::make_shared<std::promise<Receipts>>();
  std::future<Receipts> receipts = promise->get_future();
  submit(core, tenant, std::move(entries),
         [promise](const std::exception_ptr& failure, Receipts given) {
           if (failure) {
             promise->set_exception(failure);
           } else {
             promise->set_value(std::move(given));
           }
         });
  return receipts.get();
}

}  // namespace busway::eventing
