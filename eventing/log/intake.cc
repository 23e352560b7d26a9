#include "eventing/log/intake.h"

#include <future>

#include "base/uuid.h"
#include "bus/cloudevents/reader.h"
#include "bus/event/channel_name.h"
#include "bus/event/json_stream.h"

namespace busway::eventing {
namespace {

// The Metadata key that keeps a CloudEvent's own id, where it is stored under another.
constexpr std::string_view own_id_note = "ce:id";

bool is_durable_for(const Tenant& tenant, std::string_view type) {
  const TypeRules* rules = find_in(tenant.types, type);
  return is_durable(type) || (rules != nullptr && rules->record.durable());
}

class RequestReader {
 public:
  RequestReader(Core& core, const Caller& caller, const cloudevents::Headers& headers)
      : core_(core), caller_(caller), headers_(headers) {
    for (const auto& [name, value] : headers) {
      if (equal_ignoring_case(name, trace_key) && is_traceparent(value)) trace_ = value;
    }
  }

  std::vector<NewEntry> read(std::string_view body) {
    using cloudevents::Announced;
    const Announced mode = cloudevents::announced_mode(headers_);
    is_cloudevent_ = mode != Announced::nothing;
    const bool is_array = trim(without_byte_order_mark(body)).starts_with('[');
    if (mode == Announced::batch && !is_array)
      refuse("a batch of CloudEvents must be a JSON array");
    JsonStream stream(body, [&](std::string_view text) {
      if (mode == Announced::nothing) is_cloudevent_ = cloudevents::has_specversion(text);
      return is_cloudevent_ ? cloudevents::read_structured(text, reading_)
                            : read_json_envelope(text, reading_);
    });
    try {
      if (mode == Announced::binary) {
        add(read_binary(headers_, body, cloudevents::Protocol::http, reading_));
      } else {
        while (const std::optional<Event> event = stream.next()) add(*event);
      }
    } catch (const Refusal& refusal) {
      throw Refusal(refusal.status(), refusal.code(), locate(refusal, stream.line()));
    } catch (const Error& error) {
      throw Refusal(400, error.code(), locate(error, stream.line()));
    }
    if (entries_.empty() && !is_array) refuse("the body has no event");
    return std::move(entries_);
  }

 private:
  [[nodiscard]] std::string locate(const Error& error, std::uint64_t line) const {
    return fmt::format("event {} (line {}): {}", entries_.size() + 1, line, error.what());
  }

  void complete(Envelope& envelope) {
    marks_ = envelope.time.is_set() ? 0 : Entry::time_filled;
    if (envelope.tenant.empty()) envelope.tenant = caller_.tenant->name;
    if (!trace_.empty()) envelope.metadata.emplace(trace_key, trace_);
    if (is_durable_for(*caller_.tenant, envelope.type)) {
      if (envelope.id.empty() || !envelope.time.is_set()) {
        refuse("{}: {} is required on a durable channel", printable(envelope.type),
               envelope.id.empty() ? "ID" : "Time");
      }
    } else if (is_cloudevent_ && !envelope.metadata.contains(own_id_note)) {
      envelope.metadata.emplace(own_id_note, envelope.id);
      derived_id_ = derived_uuid({envelope.source, envelope.id});
      envelope.id = derived_id_;
    }
  }

  void add(const Event& event) {
    if (entries_.size() == max_events_per_request) {
      throw Refusal(413, ErrorCode::too_large,
                    fmt::format("a request may have {} events", max_events_per_request));
    }
    require_right_to_publish(caller_, event);
    entries_.push_back(make_entry(core_, *caller_.tenant, event, marks_, now_));
  }

  Core& core_;
  const Caller& caller_;
  const cloudevents::Headers& headers_;
  const Reading reading_{[this](Envelope& envelope) { complete(envelope); }, Destination::log};
  const Millis now_ = now_millis();
  std::string_view trace_;
  std::vector<NewEntry> entries_;
  // Of the event that is being read.
  bool is_cloudevent_ = false;
  unsigned marks_ = 0;
  std::string derived_id_;
};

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
  if (is_durable_for(tenant, event.type())) {
    if ((marks & Entry::captured) != 0) refuse_as_durable(event.type());
    marks |= Entry::durable;
  }
  return std::make_shared<Entry>(event, marks, now);
}

std::vector<NewEntry> read_request(Core& core, const Caller& caller,
                                   const cloudevents::Headers& headers, std::string_view body) {
  return RequestReader(core, caller, headers).read(body);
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

std::string as_cloudevent(const Entry& entry) {
  Envelope envelope = entry.event().envelope();
  const auto note = envelope.metadata.find(own_id_note);
  std::string text;
  if (note != envelope.metadata.end() &&
      derived_uuid({envelope.source, note->second}) == envelope.id) {
    const std::string own_id = std::move(envelope.metadata.extract(note).mapped());
    envelope.id = own_id;
    text = cloudevents::to_json(with_envelope(entry.event(), envelope, Destination::log));
  } else {
    text = cloudevents::to_json(entry.event());
  }
  if (envelope.metadata.contains("sequence")) return text;
  // Added to the text, since the event itself may be at its limit. The extension is a string.
  text.pop_back();
  return text + fmt::format(R"(,"sequence":"{}"}})", entry.seq);
}

bool is_traceparent(std::string_view text) {
  constexpr std::string_view shape = "00-00000000000000000000000000000000-0000000000000000-00";
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : is_digit(c) || (c >= 'a' && c <= 'f');
  });
}

}  // namespace busway::eventing
