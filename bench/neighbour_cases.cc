// A healthy subscription beside one that is in trouble, and a receiver that limits its rate.

#include "bench/cases.h"
#include "bench/own_service.h"
#include "tests/support/receiver.h"

namespace busway::bench {
namespace {

enum class Neighbour : std::uint8_t { none, not_found, unreachable, silent, paused, denied };

constexpr int receiver_limit = 10;

std::string subscribe(OwnService& service, const std::string& endpoint,
                      boost::json::object settings = {}) {
  settings["endpoint"] = endpoint;
  settings["role"] = "editor";
  return std::string(
      service.call("POST", rig::module_path + "/subscriptions", settings).at("id").as_string());
}

// From the first request until the healthy receiver has every event. A refusal voids the run.
Sample run_beside(const std::string& nats, Neighbour neighbour, std::int64_t events) {
  const CountingReceiver healthy;
  rig::Receiver troubled(404);
  if (neighbour == Neighbour::silent) troubled.hang();
  // The log is small, so that most of the neighbour's backlog must move to the overflow.
  OwnService service(nats, {"--log-size", "16MiB", "--overflow-factor", "64"});
  subscribe(service, healthy.url());
  if (neighbour != Neighbour::none) {
    const std::string endpoint = neighbour == Neighbour::unreachable
                                     ? fmt::format("http://127.0.0.1:{}/", rig::free_port())
                                     : troubled.url();
    const std::string id =
        subscribe(service, endpoint, {{"enabled", neighbour != Neighbour::paused}});
    if (neighbour == Neighbour::denied)
      service.call("POST", rig::module_path + "/policies", {{"subscription", id}});
  }
  const Posting posting{events};
  const std::vector<std::string> requests = service.requests_for(posting);
  service.begin();
  service.post(requests, posting);
  healthy.await(events);
  return service.finish(events);
}

// The figures are the events a second, and the requests for each event.
Sample run_limited(const std::string& nats, std::int64_t events, int max_per_second) {
  std::atomic<std::int64_t> accepted = 0;
  rig::Receiver receiver;
  receiver.behave(
      [&accepted, counts = std::map<std::int64_t, int>()](const http::Request&) mutable {
        if (++counts[Time::now().seconds()] > receiver_limit)
          return http::Response{.status = 429, .headers = {{"Retry-After", "1"}}};
        ++accepted;
        return http::Response{};
      });
  OwnService service(nats);
  subscribe(service, receiver.url(), {{"max_per_second", max_per_second}});
  // The backlog outlasts the run.
  const Posting posting{events + 1000};
  const std::vector<std::string> requests = service.requests_for(posting);
  service.begin();
  service.post(requests, posting);
  if (!rig::eventually([&] { return accepted >= events; }, std::chrono::seconds(30 + events)))
    throw std::runtime_error("a run is void: the limited receiver did not get its events");
  Sample sample = service.finish(events);
  sample.figures.push_back(double(receiver.count()) / double(accepted));
  return sample;
}

void add_limited_cases(const std::string& mode, const Address& address, std::int64_t events,
                       Cases& cases) {
  const auto run = [=](std::size_t figure, int max_per_second) -> Run {
    return
        [=] { return Sample(run_limited(address(), events, max_per_second).figures.at(figure)); };
  };
  // A subscription that is told the limit gets the receiver's capacity, at one request an event.
  const std::string label = "max_per_second: 10";
  cases.push_back(
      {mode + "429/rate", "events/s", run(0, 0), {{label, run(0, receiver_limit)}}, 0.8});
  cases.push_back(
      {mode + "429/requests", "per event", run(1, 0), {{label, run(1, receiver_limit)}}, 1 / 1.5});
}

}  // namespace

void add_neighbour_cases(const Settings& settings, Cases& cases) {
  const std::int64_t events = settings.sized({}, 120'000).events;
  const Address single_node = [] { return ""; };
  for (const auto& [mode, address] :
       {std::pair(std::string("service/neighbour/single-node/"), single_node),
        {"service/neighbour/nats/", settings.server()}}) {
    const auto beside = [&, &nats = address](Neighbour neighbour) -> Run {
      return [=] { return run_beside(nats(), neighbour, events); };
    };
    for (const auto& [name, neighbour] : {std::pair("404", Neighbour::not_found),
                                          {"unreachable", Neighbour::unreachable},
                                          {"silent", Neighbour::silent},
                                          {"paused", Neighbour::paused},
                                          {"denied", Neighbour::denied}}) {
      cases.push_back(
          {mode + name, "events/s", beside(neighbour), {{"alone", beside(Neighbour::none)}}, 0.8});
    }
  }
  // The pace does not depend on the store, and each run is long, so one mode is enough.
  add_limited_cases("service/neighbour/single-node/", single_node, settings.sized({}, 200).events,
                    cases);
}

}  // namespace busway::bench
