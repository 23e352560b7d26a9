#include <boost/json.hpp>

#include "base/fail.h"
#include "bus/cloudevents/codec.h"
#include "bus/delivery/leased_subscriber.h"
#include "bus/delivery/log.h"
#include "bus/event/json_text.h"
#include "client/pull_connector.h"

namespace busway {
namespace {

// The service writes each item on a line of its own, with these members in this order. Reading them
// as text keeps the event's numbers as they were written.
LeasedEvent read_leased_event(std::string_view line) {
  const auto after = [&](std::string_view key, char end) {
    const std::size_t start = line.find(key);
    if (start == std::string_view::npos)
      fail(ErrorCode::unavailable, "the response is not from a Busway service");
    line.remove_prefix(start + key.size());
    return end == 0 ? line.substr(0, line.rfind('}')) : take_until(line, end);
  };
  std::string lease(after(R"("lease":")", '"'));
  const int attempt = parse_number<int>(after(R"("attempt":)", ',')).value_or(1);
  return {owned_copy(cloudevents::read_either(after(R"("event":)", 0))), std::move(lease), attempt};
}

std::string settlement_body(std::span<const LeaseOutcome> outcomes) {
  constexpr std::array<std::string_view, 5> lists{"ack", "retry", "reject", "extend", "release"};
  boost::json::object body{
      {"lease_ms", std::chrono::milliseconds(LeaseSource::lease_time).count()}};
  for (const LeaseOutcome& outcome : outcomes) {
    const std::string_view name = lists.at(static_cast<std::size_t>(outcome.action));
    boost::json::array& list = body.emplace(name, boost::json::array()).first->value().as_array();
    if (outcome.action == LeaseOutcome::Action::retry) {
      const std::chrono::milliseconds longest = std::chrono::days(366);
      list.push_back(boost::json::object{
          {"lease", outcome.lease},
          {"error", outcome.error},
          {"delay_ms", std::clamp<std::int64_t>(outcome.delay.count(), 0, longest.count())}});
    } else if (outcome.action == LeaseOutcome::Action::reject) {
      list.push_back(boost::json::object{{"lease", outcome.lease}, {"error", outcome.error}});
    } else {
      list.emplace_back(outcome.lease);
    }
  }
  return boost::json::serialize(body);
}

class PullSubscription final : public LeaseSource {
 public:
  PullSubscription(Puller::Connector::Transport transport, const SubscribeOptions& options,
                   std::string role, Logger logger)
      : transport_(std::move(transport)),
        name_(options.name),
        path_(fmt::format("{}/{}", subscriptions_path, http::percent_encode(options.name))),
        is_ordered_(options.order != Order::none),
        role_(std::move(role)),
        logger_(std::move(logger)) {}

  // An empty settlement shows whether the subscription exists and the key may pull it.
  void prepare(const std::vector<std::string>& channels) override {
    http::Response response = transport_({"POST", path_ + "/settle"});
    if (response.status == 404) {
      const boost::json::object settings{
          {"name", name_},
          {"event_types", boost::json::array(channels.begin(), channels.end())},
          {"ordered", is_ordered_},
          {"role", role_}};
      response = transport_({"POST", subscriptions_path, {}, boost::json::serialize(settings)});
      // Without channels, the caller may have meant a subscription that exists.
      if (response.status == 201 && std::ranges::contains(channels, ">")) {
        report(logger_, LogLevel::warning,
               "created the pull subscription {} for every channel; it collects events until it is "
               "deleted",
               quote(name_));
      }
      // Another consumer has just created it.
      if (response.status == 409 && transport_({"POST", path_ + "/settle"}).status == 200) return;
    }
    http::require_success(response);
  }

  std::vector<LeasedEvent> take(std::size_t max_events, std::chrono::milliseconds wait) override {
    const http::Response response =
        transport_({"POST",
                    path_ + "/pull",
                    {},
                    fmt::format(R"({{"max_events":{},"wait_ms":{},"lease_ms":{}}})", max_events,
                                wait.count(), std::chrono::milliseconds(lease_time).count())});
    http::require_success(response);
    std::vector<LeasedEvent> events;
    std::string_view body = response.body;
    take_until(body, '\n');
    while (body.contains('\n')) events.push_back(read_leased_event(take_until(body, '\n')));
    return events;
  }

  void settle(std::span<const LeaseOutcome> outcomes) override {
    http::require_success(transport_({"POST", path_ + "/settle", {}, settlement_body(outcomes)}));
  }

 private:
  static constexpr const char* subscriptions_path = "/v1/m/eventing/subscriptions";

  const Puller::Connector::Transport transport_;
  const std::string name_;
  const std::string path_;
  const bool is_ordered_;
  const std::string role_;
  const Logger logger_;
};

}  // namespace

Subscription Puller::subscribe(SubscribeOptions options, std::vector<Handler> handlers) const {
  auto source = std::make_unique<PullSubscription>(connector_->connect(options.tenant), options,
                                                   connector_->role, connector_->logger);
  return subscribe_to_leases(std::move(source), std::move(options), std::move(handlers),
                             connector_->logger);
}

Puller http_puller(http::ClientSettings settings, Logger logger) {
  settings.timeout = std::chrono::seconds(15);
  const auto connect = [settings = std::move(settings)](const std::string& tenant) {
    const auto client = std::make_shared<http::Client>(settings);
    if (!tenant.empty()) client->settings.tenant = tenant;
    return [client](const http::Request& request) { return client->send(request); };
  };
  return Puller(std::make_shared<Puller::Connector>(connect, "editor", std::move(logger)));
}

Puller http_puller(std::string url, std::string key, std::string ca_file, Logger logger) {
  return http_puller(http::ClientSettings{std::move(url), std::move(key), {}, std::move(ca_file)},
                     std::move(logger));
}

}  // namespace busway
