#include "service/webhooks/pull_router.h"

#include "base/thread.h"

namespace busway::service {
namespace {

// A long wait is made of short ones, so that it follows the subscription to another node.
constexpr std::chrono::milliseconds longest_single_wait = 1s;
constexpr std::chrono::milliseconds time_for_reply = 2s;
// Long enough for another node to take over from one that has died.
constexpr auto longest_search_for_node = 8s;

std::string tenant_of_job(std::string_view job) { return std::string(take_until(job, '.')); }

/// Joins the replies to the parts of one settlement.
struct JoinedReply {
  Mutex mutex;
  pull::Reply reply GUARDED_BY(mutex);
  std::size_t missing_parts GUARDED_BY(mutex) = 0;
};

}  // namespace

struct PullRouter::Wait {
  std::string job;
  pull::Request request;
  Done done;
  Deadline until;
  Clock::time_point last_served = Clock::now();
};

PullRouter::PullRouter(Store& store, const ConfigCache& config, ClusterMembership& membership,
                       Counters& counters, const ServiceOptions& options)
    : store_(store),
      membership_(membership),
      context_{config, counters, options, membership.self},
      listener_(store.listen_as_node(
          membership.self,
          [this](const std::string& message) {
            auto call = std::make_shared<pull::Call>(decode<pull::Call>(message));
            pool_.add(tenant_of_job(call->job()), [this, call] { receive(std::move(*call)); });
          })),
      timer_(start_thread("busway-pull",
                          [this](const std::stop_token& stop) { end_overdue_calls(stop); })) {}

std::shared_ptr<DeliveryOutlet> PullRouter::open(const Tenant& tenant,
                                                 const std::string& subscription,
                                                 std::weak_ptr<DeliveryOutlet::Owner> owner) {
  const MutexLock lock(mutex_);
  const auto has_gone = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(buffers_, has_gone);
  std::erase_if(memory_by_tenant_, has_gone);
  auto memory = memory_by_tenant_[tenant.id].lock();
  if (!memory) memory_by_tenant_[tenant.id] = memory = std::make_shared<PullBuffer::TenantMemory>();
  auto buffer =
      std::make_shared<PullBuffer>(context_, tenant.id, subscription, memory, std::move(owner));
  buffers_[tenant.key_of_job(subscription)] = buffer;
  return buffer;
}

void PullRouter::pull(const std::string& job, const pull::Request& request, Done done) {
  if (!try_take_waiting_place(job)) {
    fail(ErrorCode::full,
         "too many pulls of this subscription or tenant are waiting on this node; use fewer "
         "consumers, or raise --max-connections");
  }
  const auto finish = [this, job, done = std::move(done)](pull::Reply reply) {
    free_waiting_place(job);
    done(std::move(reply));
  };
  continue_wait(std::make_shared<Wait>(
      job, request, finish, deadline_after(std::chrono::milliseconds(request.wait_ms()))));
}

// A share depends on what is free, so that whoever comes later still finds places.
bool PullRouter::try_take_waiting_place(const std::string& job) {
  const MutexLock lock(mutex_);
  const auto count = [&](const std::string& key) REQUIRES(mutex_) {
    const auto found = waiting_.find(key);
    return found == waiting_.end() ? 0 : found->second;
  };
  if (count(job) >= free_waiting_places_ || count(tenant_of_job(job)) >= 4 * free_waiting_places_)
    return false;
  --free_waiting_places_;
  ++waiting_[job];
  ++waiting_[tenant_of_job(job)];
  return true;
}

void PullRouter::free_waiting_place(const std::string& job) {
  const MutexLock lock(mutex_);
  ++free_waiting_places_;
  for (const std::string& key : {job, tenant_of_job(job)}) {
    if (--waiting_[key] == 0) waiting_.erase(key);
  }
}

void PullRouter::continue_wait(const std::shared_ptr<Wait>& wait) {
  const auto time = std::clamp(time_until(wait->until), 0ms, longest_single_wait);
  pull::Call message;
  message.set_job(wait->job);
  *message.mutable_request() = wait->request;
  message.mutable_request()->set_wait_ms(time.count());
  call(membership_.node_for(wait->job), std::move(message), time + time_for_reply,
       [this, wait](pull::Reply reply) {
         const auto now = Clock::now();
         const bool is_over = reply.is_served() ? !reply.leases().empty() || now >= wait->until
                                                : now > wait->last_served + longest_search_for_node;
         if (is_over || is_stopping_) {
           wait->done(std::move(reply));
         } else if (reply.is_served()) {
           wait->last_served = now;
           continue_wait(wait);
         } else {
           expect(20ms, [this, wait](const pull::Reply&) { continue_wait(wait); });
         }
       });
}

// NOLINTBEGIN(misc-no-recursion): the reply to a settlement leads to no further call
// Only the node that gave a lease knows it, even if the subscription is moving to another.
void PullRouter::settle(const std::string& job, pull::Settlement settlement, Done done) {
  std::map<std::string, pull::Call> by_node;
  pull::Call* part = &by_node[membership_.self];
  std::string last_node = membership_.self;
  for (pull::Settlement::Item& item : *settlement.mutable_items()) {
    if (std::string node = PullBuffer::node_of(item.lease()); node != last_node) {
      part = &by_node[membership_.has(node) ? node : membership_.self];
      last_node = std::move(node);
    }
    *part->mutable_settlement()->add_items() = std::move(item);
  }
  const auto joined = std::make_shared<JoinedReply>();
  {
    const MutexLock lock(joined->mutex);
    joined->reply.set_is_served(true);
    joined->missing_parts = by_node.size();
  }
  const auto add_reply = [joined, done = std::move(done)](const pull::Reply& reply) {
    const MutexLock lock(joined->mutex);
    joined->reply.set_is_served(joined->reply.is_served() && reply.is_served());
    joined->reply.mutable_leases()->MergeFrom(reply.leases());
    if (--joined->missing_parts == 0) done(std::move(joined->reply));
  };
  for (auto& [node, message] : by_node) {
    message.set_job(job);
    message.mutable_settlement()->set_lease_ms(settlement.lease_ms());
    call(node, std::move(message), time_for_reply, add_reply);
  }
}

void PullRouter::release(const std::string& job,
                         const google::protobuf::RepeatedPtrField<std::string>& leases) {
  if (leases.empty()) return;
  pull::Settlement settlement;
  for (const std::string& lease : leases) {
    pull::Settlement::Item& item = *settlement.add_items();
    item.set_lease(lease);
    item.set_action(pull::Settlement::RELEASE);
  }
  settle(job, std::move(settlement), [](const pull::Reply&) {});
}

void PullRouter::call(const std::string& node, pull::Call call, std::chrono::milliseconds timeout,
                      Done done) {
  call.set_caller(membership_.self);
  call.set_number(expect(timeout, std::move(done)));
  send(node, std::move(call));
}

std::uint64_t PullRouter::expect(std::chrono::milliseconds timeout, Done done) {
  const MutexLock lock(mutex_);
  const auto entry = timeouts_.emplace(deadline_after(timeout), ++last_call_);
  calls_.emplace(last_call_, OpenCall{std::move(done), entry});
  if (entry->first < timer_wakes_at_) first_timeout_changed_.notify_one();
  return last_call_;
}

bool PullRouter::complete(std::uint64_t number, pull::Reply& reply) {
  MutexLock lock(mutex_);
  const auto open = calls_.extract(number);
  if (!open) return false;
  timeouts_.erase(open.mapped().timeout);
  lock.unlock();
  open.mapped().done(std::move(reply));
  return true;
}

void PullRouter::send(const std::string& node, pull::Call call) {
  if (node == membership_.self) {
    receive(std::move(call));
    return;
  }
  try {
    store_.send_to_node(node, encode_record(std::move(call)));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller's timeout reports it
  }
}

void PullRouter::receive(pull::Call call) {
  if (call.has_reply()) {
    // A settlement's reply has no body, and its leases have ended.
    if (!complete(call.number(), *call.mutable_reply()) && !call.reply().body().empty())
      release(call.job(), call.reply().leases());
    return;
  }
  const auto answer = [this, caller = call.caller(), number = call.number(),
                       job = call.job()](pull::Reply reply) {
    pull::Call message;
    message.set_number(number);
    message.set_job(job);
    *message.mutable_reply() = std::move(reply);
    send(caller, std::move(message));
  };
  MutexLock lock(mutex_);
  const auto found = buffers_.find(call.job());
  const std::shared_ptr<PullBuffer> buffer =
      found == buffers_.end() ? nullptr : found->second.lock();
  lock.unlock();
  if (buffer && call.has_request()) {
    buffer->pull(call.request(), answer);
  } else if (buffer) {
    answer(buffer->settle(call.settlement()));
  } else {
    pull::Reply reply;
    reply.set_is_served(call.has_settlement());
    for (const auto& item : call.settlement().items()) reply.add_leases(item.lease());
    answer(std::move(reply));
  }
}
// NOLINTEND(misc-no-recursion)

void PullRouter::end_overdue_calls(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const auto first_timeout = [&]() REQUIRES(mutex_) {
    return timeouts_.empty() ? no_deadline : timeouts_.begin()->first;
  };
  while (!stop.stop_requested()) {
    timer_wakes_at_ = first_timeout();
    first_timeout_changed_.wait_until(lock, stop, timer_wakes_at_, [&]() REQUIRES(mutex_) {
      return first_timeout() < timer_wakes_at_;
    });
    if (first_timeout() > Clock::now()) continue;
    const std::uint64_t number = timeouts_.begin()->second;
    const MutexUnlock unlock(mutex_);
    pull::Reply not_served;
    complete(number, not_served);
  }
}

}  // namespace busway::service
