#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "service/common/fair_pool.h"
#include "service/jobs/cluster_membership.h"
#include "service/webhooks/pull_buffer.h"

namespace busway::service {

/// Takes a consumer's calls to the node that runs the pull subscription, which may be this one. No
/// thread waits while a consumer does. Thread-safe.
class PullRouter {
 public:
  /// Called once, from any thread. If no node could serve the call, the reply says so.
  using Done = std::function<void(pull::Reply)>;

  PullRouter(Store& store, const ConfigCache& config, ClusterMembership& membership,
             Counters& counters, const ServiceOptions& options);

  /// Makes the buffer of a subscription that this node begins to run.
  std::shared_ptr<DeliveryOutlet> open(const Tenant& tenant, const std::string& subscription,
                                       std::weak_ptr<DeliveryOutlet::Owner> owner);

  // `job` is the progress key of the subscription's job.
  /// Throws `full` if the subscription or its tenant has its share of the waiting pulls.
  void pull(const std::string& job, const pull::Request& request, Done done);
  void settle(const std::string& job, pull::Settlement settlement, Done done);
  /// Gives back the leases of a reply that no consumer will get.
  void release(const std::string& job,
               const google::protobuf::RepeatedPtrField<std::string>& leases);

  /// Pulls that are waiting are answered within a second.
  void begin_stop() { is_stopping_ = true; }

 private:
  struct Wait;
  struct OpenCall {
    Done done;
    std::multimap<Deadline, std::uint64_t>::iterator timeout;
  };

  /// Returns false if that would take more than the job's share of the places.
  bool try_take_waiting_place(const std::string& job);
  void free_waiting_place(const std::string& job);
  void continue_wait(const std::shared_ptr<Wait>& wait);
  void call(const std::string& node, pull::Call call, std::chrono::milliseconds timeout, Done done);
  /// `done` gets a reply that is not served, unless `complete` comes within the timeout.
  std::uint64_t expect(std::chrono::milliseconds timeout, Done done);
  /// Returns false if the call had timed out.
  bool complete(std::uint64_t number, pull::Reply& reply);
  void send(const std::string& node, pull::Call call);
  void receive(pull::Call call);
  void end_overdue_calls(const std::stop_token& stop);

  Store& store_;
  ClusterMembership& membership_;
  const PullBuffer::Context context_;
  std::atomic<bool> is_stopping_ = false;

  Mutex mutex_;
  std::condition_variable_any first_timeout_changed_;
  /// By job.
  std::map<std::string, std::weak_ptr<PullBuffer>> buffers_ GUARDED_BY(mutex_);
  std::map<std::string, std::weak_ptr<PullBuffer::TenantMemory>> memory_by_tenant_
      GUARDED_BY(mutex_);
  /// How many pulls are waiting, by job and by tenant ID. A job's key has a dot, and an ID has
  /// none.
  std::map<std::string, std::size_t> waiting_ GUARDED_BY(mutex_);
  /// A waiting pull holds a connection, so they may take only a quarter of the connections.
  std::size_t free_waiting_places_ GUARDED_BY(mutex_) = context_.options.max_connections / 4 + 1;
  std::map<std::uint64_t, OpenCall> calls_ GUARDED_BY(mutex_);
  std::multimap<Deadline, std::uint64_t> timeouts_ GUARDED_BY(mutex_);
  Deadline timer_wakes_at_ GUARDED_BY(mutex_) = no_deadline;
  std::uint64_t last_call_ GUARDED_BY(mutex_) = 0;

  /// Works on the messages of other nodes.
  FairPool pool_{4, "busway-forward"};
  std::shared_ptr<void> listener_;
  std::jthread timer_;
};

}  // namespace busway::service
