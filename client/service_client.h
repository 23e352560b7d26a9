#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/receipt.h>

#include "client/event_stream.h"
#include "client/resources.h"
#include "http/client.h"

namespace busway::client {

/// The service's HTTP API, with one method for each operation. Methods that list follow every page.
/// One thread at a time may use it.
///
/// Every method throws an http::Refusal if the service refuses the request, and another Error if no
/// usable response arrives. `http::is_temporary` tells whether to try again.
class ServiceClient {
 public:
  static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

  explicit ServiceClient(http::ClientSettings settings) : http_(std::move(settings)) {}

  [[nodiscard]] const std::string& url() const { return http_.settings.url; }
  /// The tenant that later requests act as. If it is empty, the key decides.
  [[nodiscard]] const std::string& tenant() const { return http_.settings.tenant; }
  void set_tenant(std::string_view tenant) { http_.settings.tenant = tenant; }

  /// Stores events given as JSON Lines, and returns a receipt for each. An ID conflict is a receipt
  /// too. If one event is refused, none is stored, and the Refusal's details say which it was.
  std::vector<Receipt> publish(std::string lines);
  /// Reads the log over one connection, from where `stream` stopped. Returns when the stream's
  /// listener asks to stop or the service closes the connection.
  void read_events(const std::vector<std::string>& channels, EventStream& stream);
  /// Searches the whole log. `on_progress` is told which share is done, if one request is not
  /// enough.
  std::vector<LoggedEvent> find_events(std::string_view id,
                                       const std::function<void(double)>& on_progress);

  ServiceStatus status();

  std::vector<Tenant> tenants();
  Tenant create_tenant(std::string_view name);
  void delete_tenant(std::string_view name);

  std::vector<Key> keys();
  Key create_key(const KeyRequest& request);
  void delete_key(std::string_view id);
  /// Encrypts every stored secret again, with the first master key.
  Resource reseal();

  std::vector<Schema> schemas();
  /// The same as one JSON array, in which each number is spelled as it was registered.
  std::string schemas_as_json();
  /// Returns the latest version unless one is given.
  Schema schema(std::string_view type, std::optional<std::uint64_t> version);
  Schema create_schema(const SchemaRequest& request);
  /// Deletes every version unless one is given.
  void delete_schema(std::string_view type, std::optional<std::uint64_t> version);

  std::vector<Subscription> subscriptions();
  /// Returns the ID of the one subscription that has this ID or name.
  std::string find_subscription(std::string_view id_or_name);
  Subscription subscription(std::string_view id);
  SubscriptionSecret create_subscription(const SubscriptionRequest& request);
  Subscription update_subscription(std::string_view id, const SubscriptionRequest& request);
  void delete_subscription(std::string_view id);
  /// The service generates the secret unless one is given.
  SubscriptionSecret rotate_secret(std::string_view id, const std::optional<std::string>& secret,
                                   std::chrono::milliseconds keep_old = {});
  TestResult test_subscription(std::string_view id);
  ReplayRange replay(std::string_view id, const ReplayRequest& request);

  /// An empty status means every status.
  std::vector<Delivery> deliveries(std::string_view subscription_id, std::string_view status);
  /// What each subscription has done with one event.
  std::vector<Delivery> deliveries_of_event(std::uint64_t seq);
  std::vector<SkippedRange> gaps(std::string_view subscription_id);
  Delivery redeliver(std::string_view delivery_id);

  std::vector<Delivery> dead_letters(const DeadLetterFilter& filter, std::size_t limit = no_limit);
  /// Counts the dead letters that `apply` would act on now.
  DryRun dry_run(DeadLetterAction action, const DeadLetterFilter& filter);
  /// Returns how many dead letters it acted on.
  std::uint64_t apply(DeadLetterAction action, const DeadLetterFilter& filter);
  void purge_dead_letter(std::string_view delivery_id);

 private:
  http::Client http_;
};

}  // namespace busway::client
