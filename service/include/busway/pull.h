// Start here to run handlers on a pull subscription of the service.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <busway/handler.h>
#include <busway/options.h>
#include <busway/subscription.h>

namespace busway {

/// Starts subscribers on the pull subscriptions of one service. They get durable channels too.
/// `http_puller` and Service::puller make one. Thread-safe. Its subscriptions may outlive it.
class Puller {
 public:
  class Connector;
  explicit Puller(std::shared_ptr<Connector> connector) : connector_(std::move(connector)) {}

  /// As Bus::subscribe, for the pull subscription whose name or ID is `options.name`. If there is
  /// none, it is created for the handlers' channels, and is ordered by subject unless `order` is
  /// Order::none. Of the other options, `channels`, `tenant`, `retry`, `workers`, `max_open`,
  /// `repeats` and `stop_after` apply. Throws Error, also if the service cannot be reached now.
  Subscription subscribe(SubscribeOptions options, std::vector<Handler> handlers) const;

  template <std::same_as<Handler>... More>
  Subscription subscribe(SubscribeOptions options, Handler first, More... more) const {
    return subscribe(std::move(options), std::vector{std::move(first), std::move(more)...});
  }

  /// One handler, `(const Event&)`, for `options.channels`.
  template <class Function>
    requires std::invocable<Function&, const Event&> ||
             std::invocable<Function&, const Event&, const Delivery&>
  Subscription subscribe(SubscribeOptions options, Function function) const {
    return subscribe(std::move(options), on({}, std::move(function)));
  }

 private:
  std::shared_ptr<Connector> connector_;
};

/// For a service in another process. `url` has no path.
Puller http_puller(std::string url, std::string key, std::string ca_file = {},
                   Logger logger = log_to_stderr);

}  // namespace busway
