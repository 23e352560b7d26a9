#pragma once

#include <fmt/format.h>

#include <iostream>

#include <busway/cloudevents.h>

#include "base/uuid.h"
#include "bench/service_events.h"
#include "bench/service_http.h"
#include "bindings/nats/namespace/address.h"
#include "jetstream/api.h"
#include "tests/support/deployment.h"

namespace busway::bench {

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
                   const json::object& body = {}, const std::string& tenant = "default") {
    const http::Response response = client_.send(
        {method, path, {{"X-Olivares-Tenant", tenant}}, body.empty() ? "" : json::serialize(body)});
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

  [[nodiscard]] std::string url() const { return service_.url(); }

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

}  // namespace busway::bench
