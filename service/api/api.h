#pragma once

#include <atomic>

#include "http/server.h"
#include "service/api/request_memory.h"
#include "service/api/routes.h"
#include "service/jobs/job_supervisor.h"
#include "service/log/intake.h"

namespace busway::service {

/// Returns the response for a path that is a file and not a route, if there is such a file.
using StaticFiles = std::function<std::optional<http::Response>(std::string_view path)>;

/// Finds a request's route, authorizes its caller, and turns every failure into a response.
class Api {
 public:
  /// It adds the routes of the intake, the probes and the API descriptions to those given. A
  /// request
  /// can be answered after this is destroyed, so `memory`, `counters` and `logger` must outlive the
  /// event logs.
  Api(std::vector<Route> routes, StaticFiles static_files, const Authenticator& authenticator,
      ConfigCache& config, const Store& store, EventIntake& intake, RequestMemory& memory,
      JobSupervisor& supervisor, Counters& counters, const Logger& logger);
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  /// Waits for the requests that are being worked on, and drops those that are waiting.
  ~Api() { stopped_ = true; }

  // Each is an http::Handler.
  void handle(http::Request request, http::Respond respond);
  /// Serves only the probes and the metrics, and needs no key.
  void handle_probe(http::Request request, http::Respond respond);

  /// From now on, /readyz reports that the node is not ready.
  void begin_stop() { stopping_ = true; }

 private:
  struct Exchange;
  using ExchangePtr = std::shared_ptr<Exchange>;

  void dispatch(const ExchangePtr& exchange);
  [[nodiscard]] http::Response probe(std::string_view path) const;
  [[nodiscard]] FairPool& pool_for(const Exchange& exchange);
  [[nodiscard]] std::string tenant_of(const http::Request& request) const;
  void hand_to_worker(const ExchangePtr& exchange);
  void work_on(const ExchangePtr& exchange);
  [[nodiscard]] Caller authorize(const Exchange& exchange, ConfigSnapshotPtr snapshot) const;
  void serve_pull(const ExchangePtr& exchange, ConfigSnapshotPtr snapshot);
  void take_events(const ExchangePtr& exchange, const Caller& caller,
                   RequestMemory::Reservation memory);

  std::vector<Route> routes_;
  const StaticFiles static_files_;
  const Authenticator& authenticator_;
  ConfigCache& config_;
  const Store& store_;
  EventIntake& intake_;
  RequestMemory& memory_;
  JobSupervisor& supervisor_;
  Counters& counters_;
  const Logger& logger_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stopped_ = false;
  /// For requests that may wait long, such as a test send, so that they cannot hold up the intake.
  FairPool managers_{64, "busway-manage"};
  /// For lists and pages. Each takes a few MiB while it is built, so few are built at once.
  FairPool readers_{12, "busway-read"};
  /// For the consumers of pull subscriptions.
  FairPool pullers_{8, "busway-pullers"};
  /// For requests that publish events.
  FairPool workers_{16, "busway-intake"};
  /// For large requests of events, which may wait long for memory.
  FairPool bulk_workers_{4, "busway-bulk"};
};

}  // namespace busway::service
