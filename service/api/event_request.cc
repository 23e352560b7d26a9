#include "service/api/event_request.h"

#include "bus/cloudevents/codec.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/unique_id.h"
#include "bus/event/json_stream.h"
#include "service/log/intake.h"
#include "service/log/reserved_metadata.h"

namespace busway::service {
namespace {

class RequestReader {
 public:
  RequestReader(EventIntake& intake, const Caller& caller, const cloudevents::Headers& headers)
      : intake_(intake), caller_(caller), headers_(headers) {
    for (const auto& [name, value] : headers) {
      if (equal_ignoring_case(name, trace_key) && is_traceparent(value)) trace_ = value;
    }
  }

  std::vector<NewEntry> read(std::string_view body) {
    using cloudevents::Announced;
    const Announced mode = cloudevents::announced_mode(headers_);
    const bool is_array = trim(without_byte_order_mark(body)).starts_with('[');
    if (mode == Announced::batch && !is_array)
      refuse("a batch of CloudEvents must be a JSON array");
    JsonStream stream(body, [&](std::string_view text) {
      return mode == Announced::nothing ? cloudevents::read_either(text, reading_)
                                        : cloudevents::read_structured(text, reading_);
    });
    try {
      if (mode == Announced::binary) {
        add(read_binary(headers_, body, cloudevents::Protocol::http, reading_));
      } else {
        while (const std::optional<Event> event = stream.next()) add(*event);
      }
    } catch (const Refusal& refusal) {
      refuse_event(refusal.status(), refusal, stream.line());
    } catch (const Error& error) {
      refuse_event(400, error, stream.line());
    }
    if (entries_.empty() && !is_array) refuse("the body has no event");
    return std::move(entries_);
  }

 private:
  [[noreturn]] void refuse_event(int status, const Error& error, std::uint64_t line) const {
    const std::uint64_t number = entries_.size() + 1;
    throw Refusal(status, error.code(),
                  fmt::format("event {} (line {}): {}", number, line, error.what()),
                  {.event = number, .reason = error.what()});
  }

  void complete(Envelope& envelope) {
    flags_ = envelope.time.is_set() ? 0 : Entry::time_filled;
    if (envelope.tenant.empty()) envelope.tenant = caller_.tenant->name;
    if (!trace_.empty()) envelope.metadata.emplace(trace_key, trace_);
    if (is_durable_for(*caller_.tenant, envelope.type)) {
      if (envelope.id.empty() || !envelope.time.is_set()) {
        refuse("{}: {} is required on a durable channel", printable(envelope.type),
               envelope.id.empty() ? "ID" : "Time");
      }
    } else {
      // make_entry would do this too, at the cost of encoding the event again.
      adopt_unique_id(envelope, derived_id_);
    }
  }

  void add(const Event& event) {
    if (entries_.size() == max_events_per_request) {
      throw Refusal(413, ErrorCode::too_large,
                    fmt::format("a request may have {} events", max_events_per_request));
    }
    require_right_to_publish(caller_, event);
    entries_.push_back(intake_.make_entry(*caller_.tenant, event, flags_, now_));
  }

  EventIntake& intake_;
  const Caller& caller_;
  const cloudevents::Headers& headers_;
  const ReadOptions reading_{[this](Envelope& envelope) { complete(envelope); }, Destination::log};
  const Millis now_ = now_millis();
  std::string_view trace_;
  std::vector<NewEntry> entries_;
  // These belong to the event that is being read.
  unsigned flags_ = 0;
  std::string derived_id_;
};

}  // namespace

std::vector<NewEntry> read_request(EventIntake& intake, const Caller& caller,
                                   const cloudevents::Headers& headers, std::string_view body) {
  return RequestReader(intake, caller, headers).read(body);
}

}  // namespace busway::service
