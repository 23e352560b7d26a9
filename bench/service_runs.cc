#include "bench/service_runs.h"

#include <fmt/format.h>

#include <iostream>

#include <busway/busway.h>
#include <busway/cloudevents.h>

#include "base/uuid.h"
#include "bench/load.h"
#include "bench/service_events.h"
#include "bench/service_http.h"
#include "bindings/nats/namespace/address.h"
#include "jetstream/api.h"
#include "tests/support/deployment.h"
#include "tests/support/sample_events.h"

namespace busway::bench {
namespace {

namespace json = boost::json;

/// A service in a namespace of its own, which it erases.
class OwnService {
 public:
  explicit OwnService(const std::string& nats, std::vector<std::string> flags = {})
      : address(nats.empty() ? "" : nats + "bench-" + random_token()),
        service_(nats.empty() ? rig::Mode::single_node : rig::Mode::nats,
                 {std::move(flags), 1, address}) {}

  OwnService(const OwnService&) = delete;
  OwnService& operator=(const OwnService&) = delete;
  ~OwnService() {
    try {
      service_.nodes[0].kill();
      if (!address.empty()) erase_streams();
    } catch (const std::exception& error) {
      std::cerr << "streams are left behind: " << error.what() << '\n';
    }
  }

  json::value call(const std::string& method, const std::string& path,
                   const json::object& body = {}) {
    const http::Response response =
        client_.send({method, path, {}, body.empty() ? "" : json::serialize(body)});
    http::require_success(response);
    return response.body.empty() ? json::value() : json::parse(response.body);
  }

  std::vector<std::string> requests_for(const Posting& posting) {
    for (int i = 1; i < posting.tenants; ++i)
      tenants_.emplace_back(
          call("POST", "/v1/tenants", {{"name", std::to_string(i)}}).at("name").as_string());
    std::vector<std::string> requests;
    std::string body;
    const std::vector<Event> events = events_for(posting);
    for (std::size_t i = 0; i < events.size(); ++i) {
      const std::string& tenant = tenants_[requests.size() % tenants_.size()];
      std::string line = posting.kind == Posting::Kind::cloudevents
                             ? cloudevents::to_json(events[i])
                             : events[i].to_json();
      if (const std::size_t at = line.find(R"("default")"); at != std::string::npos)
        line.replace(at + 1, 7, tenant);
      body += line + '\n';
      if ((i + 1) % posting.per_request != 0 && i + 1 < events.size()) continue;
      requests.push_back(
          post_request("/v1/events",
                       fmt::format("Authorization: Bearer {}\r\nX-Olivares-Tenant: {}\r\n",
                                   rig::admin_key, tenant),
                       std::exchange(body, {})));
    }
    return requests;
  }

  void post(const std::vector<std::string>& requests, const Posting& posting) const {
    if (post_all(service_.nodes[0].port, requests, posting.connections) != posting.events)
      throw std::runtime_error("a run is void: not all were stored");
  }

  void begin() {
    cpu_before_ = rig::usage_of(service_.nodes[0].id()).cpu;
    stopwatch_ = {};
  }

  /// The CPU and the memory are the service's.
  [[nodiscard]] Sample finish(std::int64_t events) const {
    Sample sample(double(events) / stopwatch_.seconds());
    const rig::Usage usage = rig::usage_of(service_.nodes[0].id());
    sample.cpu_nanos_per_event = double((usage.cpu - cpu_before_).count()) / double(events);
    sample.peak_bytes = double(usage.peak_bytes);
    return sample;
  }

  const std::string address;

 private:
  void erase_streams() const {
    const nats::Address place = nats::parse_address(address, {});
    jetstream::Connection connection(place.connect, deadline_after(std::chrono::seconds(10)),
                                     [](bool, const std::string&) {});
    const json::value names =
        json::parse(connection.request({"$JS.API.STREAM.NAMES"}, std::chrono::seconds(10))
                        .message.value()
                        .data());
    for (const json::value& name : names.at("streams").as_array()) {
      if (name.as_string().starts_with(place.name_space + '_')) {
        jetstream::Api(connection, {deadline_after(std::chrono::seconds(30))})
            .delete_stream(std::string(name.as_string()));
      }
    }
  }

  rig::Deployment service_;
  http::Client client_{{service_.url(), rig::admin_key}};
  std::vector<std::string> tenants_{"default"};
  std::chrono::nanoseconds cpu_before_{};
  rig::Stopwatch stopwatch_;
};

}  // namespace

std::vector<Event> events_for(const Posting& posting) {
  std::vector<Event> events;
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
  OwnService service(nats, {"--tenant-log-size", "16MiB"});
  const std::vector<std::string> requests = service.requests_for(posting);
  service.begin();
  service.post(requests, posting);
  return service.finish(posting.events);
}

Sample run_webhooks(const std::string& nats, std::int64_t events, int subscriptions,
                    bool as_replay) {
  const CountingReceiver receiver;
  OwnService service(nats);
  const Posting posting{events};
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
  const std::string last = fmt::format("{}/events?since_seq={}", rig::module_path, events);
  if (!rig::eventually([&] { return !service.call("GET", last).at("items").as_array().empty(); },
                       std::chrono::minutes(2))) {
    throw std::runtime_error("a run is void: not all were captured");
  }
  bus->close();
  return service.finish(events);
}

}  // namespace busway::bench
