#include "bench/service_runs.h"

#include <fmt/format.h>

#include <busway/busway.h>

#include "base/uuid.h"
#include "bench/load.h"
#include "bench/order_book.h"
#include "bench/own_service.h"
#include "tests/support/sample_events.h"

namespace busway::bench {

std::vector<Event> events_for(const Posting& posting) {
  std::vector<Event> events;
  if (posting.kind == Posting::Kind::orders) {
    const OrderBook book({});
    for (std::int64_t i = 0; i < posting.events; ++i)
      events.emplace_back(book.envelope_at(i), Json{book.at(i).json});
    return events;
  }
  for (std::int64_t i = 0; i < posting.events; ++i) {
    const std::string id = posting.kind == Posting::Kind::random_ids
                               ? derived_uuid({std::to_string(i)})
                               : std::string(next_uuid(Time::now()));
    const Envelope envelope{.id = id, .source = "gateway", .time = rig::sample_time};
    if (posting.kind == Posting::Kind::durable) {
      events.emplace_back(envelope, AuditRecord{.event_id = id,
                                                .seq = i + 1,
                                                .occurred_at = rig::sample_time,
                                                .payload = "c2VhbGVkIHJlY29yZA=="});
    } else {
      rig::with_sample(rig::channel_of_sample(i), i,
                       [&](const Payload& payload) { events.emplace_back(envelope, payload); });
    }
  }
  return events;
}

Sample run_intake(const std::string& nats, const Posting& posting) {
  OwnService service(nats);
  const std::vector<std::string> requests = service.requests_for(posting);
  service.begin();
  service.post(requests, posting);
  return service.finish(posting.events);
}

Sample run_webhooks(const std::string& nats, const Posting& posting, int subscriptions,
                    bool as_replay) {
  const CountingReceiver receiver;
  OwnService service(nats);
  const std::int64_t events = posting.events;
  const std::vector<std::string> requests = service.requests_for(posting);
  if (as_replay) service.post(requests, posting);
  std::string last;
  const bool is_backlog = subscriptions == 1 && !as_replay;
  for (int i = 0; i < subscriptions; ++i) {
    const json::value created =
        service.call("POST", rig::module_path + "/subscriptions",
                     {{"endpoint", receiver.url()}, {"role", "editor"}, {"enabled", !is_backlog}});
    last =
        fmt::format("{}/subscriptions/{}", rig::module_path, created.at("id").as_string().c_str());
  }
  if (is_backlog) service.post(requests, posting);
  service.begin();
  // On NATS the call to resume returns only after a wait, during which the webhooks flow.
  BackgroundTask resumption("bench-resume", [&] {
    if (is_backlog) service.call("PATCH", last, {{"enabled", true}});
  });
  if (as_replay) service.call("POST", last + "/replay", {{"from_seq", 1}});
  if (subscriptions > 1) service.post(requests, posting);
  receiver.await(events * subscriptions);
  Sample sample = service.finish(events * subscriptions);
  resumption.wait();
  return sample;
}

Sample run_capture(const std::string& nats, std::int64_t events) {
  OwnService service(nats, {"--capture", ">"});
  const std::vector<Event> all = events_for({events});
  const auto bus = open(service.address);
  service.begin();
  bus->publish(all);
  const auto is_captured = [&] {
    return service.call("GET", "/v1/status").at_pointer("/log/last_seq") == events;
  };
  if (!rig::eventually(is_captured, std::chrono::minutes(2))) {
    throw std::runtime_error("a run is void: not all were captured");
  }
  bus->close();
  return service.finish(events);
}

}  // namespace busway::bench
