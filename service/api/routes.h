#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "http/server.h"
#include "service/api/call.h"
#include "service/common/fair_pool.h"

namespace busway {
class Admin;
class Bus;
}  // namespace busway

namespace busway::service {

class AddressGuard;
class Capture;
class ConfigCache;
struct Counters;
class Monitor;
class PullRouter;
class Sender;
class TenantLogs;
class TenantManager;

/// Who may call a route. The first four stand for the lowest Role that may.
enum class Access : std::uint8_t { viewer, editor, admin, owner, admin_key, anyone };

/// One route of the HTTP API, for both dispatch and the OpenAPI description.
struct Route {
  std::string_view method;
  /// A segment in braces matches any one segment.
  std::string_view path;
  Access access;
  /// Runs on a worker thread. The caller's snapshot has every change that was stored before the
  /// request. Empty for the intake and the probes, which Api handles itself.
  std::function<http::Response(const Call&)> handle;
  std::string_view summary;
  /// These name schemas in openapi.json. "Name[]" stands for a list.
  std::string_view request_schema;
  std::string_view response_schema;
  int status = 200;
  /// The names of the query parameters, separated by spaces.
  std::string_view parameters{};
  /// For the routes of pull subscriptions, in place of `handle`. It may answer later, from any
  /// thread, and does its own check of the caller's rights. The caller's snapshot may be a moment
  /// old. If it throws, it is called once more with a fresh one.
  std::function<void(const Call&, const http::Respond&)> handle_pull{};

  [[nodiscard]] bool is_built_in() const { return !handle && !handle_pull; }
};

inline constexpr std::string_view metrics_path = "/metrics";

/// Makes a route's handler, which calls `function(call, dependencies...)`.
template <class Function, class... Dependencies>
auto handler(Function function, Dependencies&... dependencies) {
  return [function, &dependencies...](const Call& call) { return function(call, dependencies...); };
}

// Each of these is defined in the file of its name. Its arguments must outlive the routes.
std::vector<Route> event_routes(TenantLogs& logs);
std::vector<Route> event_stream_route(ConfigCache& config, const Authenticator& authenticator,
                                      TenantLogs& logs, FairPool& feeders);
std::vector<Route> status_route(const Store& store, Monitor& monitor);
std::vector<Route> access_routes(ConfigCache& config, TenantManager& tenants);
std::vector<Route> metrics_route(ConfigCache& config, const Store& store, const Counters& counters,
                                 Monitor& monitor, Bus& bus);
std::vector<Route> subscription_routes(ConfigCache& config, const SecretCipher& cipher,
                                       const AddressGuard& guard, TenantLogs& logs,
                                       KeyValueStore& progress_store, Capture& capture);
std::vector<Route> replay_and_test_routes(ConfigCache& config, TenantLogs& logs,
                                          KeyValueStore& progress_store, Sender& sender);
std::vector<Route> delivery_routes(ConfigCache& config, TenantLogs& logs,
                                   KeyValueStore& progress_store);
std::vector<Route> pull_routes(const ConfigCache& config, const Authenticator& authenticator,
                               PullRouter& router);
/// `admin` is null if the bus stores no consumer groups.
std::vector<Route> bus_routes(Bus& bus, Admin* admin);
std::vector<Route> schema_routes(ConfigCache& config);
std::vector<Route> document_routes(const std::vector<Route>& routes);

}  // namespace busway::service
