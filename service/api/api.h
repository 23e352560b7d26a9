#pragma once

#include <atomic>

#include "http/server.h"
#include "service/jobs/job_supervisor.h"
#include "service/monitor.h"

namespace busway::service {

struct Route;

/// Finds a request's route, admits its caller, and turns every failure into an answer.
class Api {
 public:
  Api(Core& core, JobSupervisor& supervisor, Sender& sender)
      : core_(core), supervisor_(supervisor), sender_(sender), monitor_(core, supervisor) {}
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  /// Waits for the requests that are being worked on, and drops those that are waiting.
  ~Api() { stopped_ = true; }

  // Each is an http::Handler.
  void handle(http::Request request, http::Respond respond);
  /// Only the probes and the metrics, and for anyone.
  void handle_probe(http::Request request, http::Respond respond);

  /// From now on it says that it is not ready.
  void begin_stop() { stopping_ = true; }

 private:
  struct Exchange;
  using ExchangePtr = std::shared_ptr<Exchange>;

  void dispatch(const ExchangePtr& exchange);
  [[nodiscard]] http::Response probe(std::string_view path) const;
  [[nodiscard]] ThreadPool& pool_for(const Exchange& exchange);
  void hand_to_worker(const ExchangePtr& exchange);
  void work_on(const ExchangePtr& exchange);
  [[nodiscard]] Caller admit(const Exchange& exchange, ConfigSnapshotPtr view) const;
  void take_events(const ExchangePtr& exchange, const Caller& caller,
                   MemoryBudget::Reservation memory);

  Core& core_;
  JobSupervisor& supervisor_;
  Sender& sender_;
  Monitor monitor_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<std::size_t> waiting_ = 0;
  ThreadPool feeders_{8};
  /// For what waits on others, such as a test send, so that it cannot hold up the events.
  ThreadPool managers_{64};
  /// For lists and pages. Each takes a few MiB while it is built, so few are built at once.
  ThreadPool readers_{12};
  ThreadPool workers_{16};
  /// For large requests of events, which may wait long for memory.
  ThreadPool bulk_workers_{4};
};

}  // namespace busway::service
