#include "bindings/nats/group_state/lease.h"

#include "base/thread.h"
#include "base/uuid.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// A record's age is read from the server's clock only once, and the servers of a cluster may differ
// by this much.
constexpr auto server_clock_tolerance = 5s;

}  // namespace

Lease::Lease(NamespaceClient& client, const std::string& consumer,
             std::chrono::milliseconds ack_wait, std::function<void()> on_change)
    : client_(client),
      subject_(client.layout().state_subject("lease", consumer)),
      holder_(random_token()),
      ack_wait_(ack_wait),
      on_change_(std::move(on_change)) {
  // The first try is made here, so that the first member to subscribe is the one that leads.
  renew_or_acquire(client_.api());
  thread_ = start_thread("busway-lease", [this](const std::stop_token& stop) { compete(stop); });
}

Lease::~Lease() {
  if (!thread_.joinable()) return;
  abandon();
  if (!client_.connection().connected()) return;
  try {
    release(client_.api(1s));
  } catch (const Error& error) {
    log(client_.options(), LogLevel::info, "{} will run out by itself: {}", subject_, error.what());
  }
}

void Lease::release(const jetstream::Api& api) {
  const jetstream::Records records = client_.records(api);
  const auto stored = records.get(subject_);
  if (stored && decode_record<records::Lease>(*stored).holder() == holder_) records.erase(*stored);
}

void Lease::abandon() {
  thread_ = {};
  const MutexLock lock(mutex_);
  if (term_) term_->permit.revoked = true;
}

std::shared_ptr<const Term> Lease::term() const {
  const MutexLock lock(mutex_);
  return term_;
}

bool Lease::held() const {
  const MutexLock lock(mutex_);
  return term_ && term_->permit.is_valid();
}

void Lease::check_now() {
  const MutexLock lock(mutex_);
  must_check_ = true;
  check_requested_.notify_one();
}

void Lease::compete(const std::stop_token& stop) {
  while (true) {
    const auto interval = ack_wait_ / (held() ? 8 : 32);
    MutexLock lock(mutex_);
    check_requested_.wait_for(lock, stop, interval,
                              [&]() REQUIRES(mutex_) { return std::exchange(must_check_, false); });
    lock.unlock();
    if (stop.stop_requested()) return;
    try {
      const jetstream::Api api = client_.api(ack_wait_ / 4, stop);
      if (competes_) {
        renew_or_acquire(api);
      } else if (term()) {
        set_term(nullptr);
        release(api);
      }
    } catch (const Error& error) {
      // The holder probably cannot reach the server either, and gets its time again.
      unchanged_since_ = Clock::now();
      log(client_.options(), LogLevel::info, "cannot reach {}: {}", subject_, error.what());
    }
  }
}

void Lease::renew_or_acquire(const jetstream::Api& api) {
  const jetstream::Records records = client_.records(api);
  MutexLock lock(mutex_);
  std::shared_ptr<Term> term = term_;
  lock.unlock();
  const auto write = [&](Term& extended) {
    records::Lease lease;
    lease.set_holder(holder_);
    const auto sent_at = Clock::now();
    const auto revision = records.replace(subject_, revision_, encode_record(lease));
    if (!revision) return false;
    revision_ = *revision;
    extended.permit.valid_until = sent_at + ack_wait_ / 2;
    return true;
  };
  if (term && write(*term)) return;

  const auto stored = records.get(subject_);
  const bool is_first_look = unchanged_since_ == Clock::time_point();
  const std::uint64_t revision = stored ? stored->sequence : 0;
  if (std::exchange(revision_, revision) != revision || is_first_look)
    unchanged_since_ = Clock::now();
  const std::string holder = stored ? decode_record<records::Lease>(*stored).holder() : "";
  if (term && holder == holder_) {
    // The last renewal was stored, and its answer was lost.
    write(*term);
    return;
  }
  if (term) set_term(nullptr);
  if (stored && !holder.empty() && is_first_look) {
    const auto age = api.stream(client_.layout().state_stream).server_time.to_chrono() -
                     stored->time.to_chrono();
    unchanged_since_ -=
        std::clamp<Clock::duration>(age - server_clock_tolerance, 0s, 2 * ack_wait_);
  }
  const bool has_run_out = Clock::now() - unchanged_since_ > ack_wait_ * 5 / 8 + 250ms;
  term = std::make_shared<Term>();
  if ((holder.empty() || holder == holder_ || has_run_out) && write(*term)) {
    term->epoch = revision_;
    term->follows_crash = !holder.empty();
    set_term(std::move(term));
  }
}

void Lease::set_term(std::shared_ptr<Term> term) {
  {
    const MutexLock lock(mutex_);
    if (term_) term_->permit.revoked = true;
    term_ = std::move(term);
  }
  if (on_change_) on_change_();
}

}  // namespace busway::nats
