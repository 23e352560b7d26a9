// Pull subscriptions against webhooks, on a user's own events.

#include <busway/pull.h>

#include "bench/cases.h"
#include "bench/own_service.h"
#include "tests/support/receiver.h"

namespace busway::bench {
namespace {

// From a backlog until a C++ consumer, which takes up to 1,000 at a time, has acknowledged it all.
Sample run_pulling(const std::string& nats, const Posting& posting) {
  OwnService service(nats);
  service.call("POST", rig::module_path + "/subscriptions", {{"name", "pulled"}});
  service.post(service.requests_for(posting), posting);
  service.begin();
  const Subscription consumer =
      http_puller(service.url(), rig::admin_key)
          .subscribe({.name = "pulled", .stop_after = posting.events}, [](const Event&) {});
  require_valid_run(rig::eventually([&] { return !consumer.active(); }, std::chrono::minutes(2)),
                    "not all were pulled");
  return service.finish(posting.events);
}

// The median microseconds from the start of a request to the intake until the event has arrived.
Sample run_delivery_latency(const std::string& nats, bool is_pulled, std::int64_t count) {
  std::atomic<double> arrived_at = 0;
  const rig::Stopwatch clock;
  const auto note_arrival = [&] {
    arrived_at = clock.seconds();
    arrived_at.notify_one();
  };
  rig::Receiver receiver;
  receiver.behave([&](const http::Request&) {
    note_arrival();
    return http::Response();
  });
  OwnService service(nats);
  Subscription consumer;
  if (is_pulled) {
    service.call("POST", rig::module_path + "/subscriptions", {{"name", "pulled"}});
    consumer = http_puller(service.url(), rig::admin_key)
                   .subscribe({.name = "pulled", .order = Order::none},
                              [&](const Event&) { note_arrival(); });
  } else {
    service.call("POST", rig::module_path + "/subscriptions", {{"endpoint", receiver.url()}});
  }
  http::Client intake({service.url(), rig::admin_key});
  std::vector<double> micros;
  for (const Event& event : events_for({.events = count, .kind = Posting::Kind::orders})) {
    const http::Request request{"POST", "/v1/events", {}, event.to_json()};
    // The service is idle again before each event.
    std::this_thread::sleep_for(std::chrono::milliseconds(15));
    arrived_at = 0;
    const double start = clock.seconds();
    http::require_success(intake.send(request));
    arrived_at.wait(0);
    micros.push_back(1e6 * (arrived_at - start));
  }
  std::ranges::sort(micros);
  return micros[micros.size() / 2];
}

}  // namespace

void add_pull_cases(const Settings& settings, Cases& cases) {
  const auto orders = [&](double events) {
    return Posting{.events = settings.sized({}, events).events, .kind = Posting::Kind::orders};
  };
  const std::int64_t samples = settings.sized({}, 200).events;
  for (const auto& [mode, address] :
       {std::pair<std::string, Address>("single-node", [] { return ""; }),
        {"nats", settings.server()}}) {
    cases.push_back(
        {"service/pull/" + mode,
         "events/s",
         [address, posting = orders(150'000)] { return run_pulling(address(), posting); },
         {{"webhooks",
           [address, posting = orders(60'000)] {
             return run_webhooks(address(), posting, 1, false);
           }}},
         3});
    cases.push_back(
        {"service/pull/latency/" + mode,
         "µs",
         [address, samples] { return run_delivery_latency(address(), true, samples); },
         {{"a webhook",
           [address, samples] { return run_delivery_latency(address(), false, samples); }}},
         0.5});
  }
}

}  // namespace busway::bench
