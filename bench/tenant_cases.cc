// What other tenants and other subscriptions cost a healthy one.

#include "bench/cases.h"
#include "bench/own_service.h"
#include "bench/service_runs.h"

namespace busway::bench {
namespace {

const std::string subscriptions_path = rig::module_path + "/subscriptions";

// From the first request to the intake until the receiver has every event.
Sample deliver_live(OwnService& service, std::int64_t events) {
  const CountingReceiver receiver;
  service.call("POST", subscriptions_path, {{"endpoint", receiver.url()}, {"role", "editor"}});
  const Posting posting{.events = events, .per_request = 50};
  const std::vector<std::string> requests = service.requests_for(posting);
  service.begin();
  service.post(requests, posting);
  receiver.await(events);
  return service.finish(events);
}

Sample run_among_unmatched(const std::string& nats, std::int64_t events, int unmatched) {
  OwnService service(nats);
  const CountingReceiver idle;
  for (int i = 0; i < unmatched; ++i) {
    service.call(
        "POST", subscriptions_path,
        {{"endpoint", idle.url()}, {"event_types", json::array{fmt::format("other.k{}", i)}}});
  }
  Sample sample = deliver_live(service, events);
  require_valid_run(idle.count() == 0, "a subscription got an event that it does not match");
  return sample;
}

Sample run_beside_hanging(const std::string& nats, std::int64_t events, int hanging) {
  OwnService service(nats);
  // Nothing accepts its connections, so each attempt waits for its timeout.
  const std::uint16_t port = rig::free_port();
  const rig::Socket silent = rig::Socket::listen(port);
  service.call("POST", "/v1/tenants", {{"name", "noisy"}});
  for (int i = 0; i < hanging; ++i)
    service.call("POST", subscriptions_path,
                 {{"endpoint", fmt::format("http://127.0.0.1:{}/", port)}}, "noisy");
  for (int i = 0; i < 20; ++i) service.call("POST", "/v1/events", {{"Type", "noise"}}, "noisy");
  return deliver_live(service, events);
}

}  // namespace

void add_tenant_cases(const Settings& settings, Cases& cases) {
  const std::int64_t events = settings.sized({}, 60'000).events;
  const Address single_node = [] { return ""; };
  for (const auto& [mode, address] :
       {std::pair("single-node", single_node), {"nats", settings.server()}}) {
    // `run` takes the number of other parties.
    const auto add = [&, &mode = mode, &address = address](std::string_view name, auto run,
                                                           int others, const char* alone,
                                                           double target) {
      cases.push_back({fmt::format("service/tenants/{}/{}", mode, name),
                       "events/s",
                       [=] { return run(address(), events, others); },
                       {{alone, [=] { return run(address(), events, 0); }}},
                       target});
    };
    const auto spread_intake = [](const std::string& nats, std::int64_t count, int others) {
      return run_intake(
          nats, {.events = count, .per_request = 1, .connections = 64, .tenants = others + 1});
    };
    add("intake-of-100", spread_intake, 99, "one tenant", 0.7);
    add("1-of-5000-subscriptions", run_among_unmatched, 4999, "that subscription alone", 0.8);
    add("beside-1100-hanging", run_beside_hanging, 1100, "that tenant alone", 0.8);
  }
}

}  // namespace busway::bench
