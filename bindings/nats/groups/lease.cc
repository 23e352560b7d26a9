#include "bindings/nats/groups/lease.h"

#include "base/thread.h"
#include "base/uuid.h"
#include "bindings/nats/namespace/record_codec.h"
#include "bus/delivery/log.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

std::string lease_of(const std::string& holder) {
  records::Lease lease;
  lease.set_holder(holder);
  return encode_record(lease);
}

}  // namespace

Lease::Lease(NamespaceClient& client, const std::string& consumer,
             std::chrono::milliseconds ack_wait)
    : client_(client),
      subject_(client.layout().state_subject("lease", consumer)),
      holder_(random_token()),
      ack_wait_(ack_wait) {
  // The first member to subscribe is the one that works.
  step(client_.api());
  thread_ = start_thread("busway-lease", [this](const std::stop_token& stop) { compete(stop); });
}

Lease::~Lease() {
  thread_ = {};
  try {
    const jetstream::Records records = client_.records(client_.api(1s));
    const auto stored = records.get(subject_);
    if (stored && decode_record<records::Lease>(*stored).holder() == holder_) {
      std::ignore = records.replace(subject_, stored->sequence, lease_of(""));
    }
  } catch (const Error& error) {
    log(client_.options(), LogLevel::info, "{} will run out by itself: {}", subject_, error.what());
  }
}

void Lease::compete(const std::stop_token& stop) {
  while (sleep_until(Clock::now() + ack_wait_ / (held() ? 8 : 16), stop)) {
    try {
      step(client_.api(ack_wait_ / 4, stop));
    } catch (const Error& error) {
      log(client_.options(), LogLevel::info, "cannot reach {}: {}", subject_, error.what());
    }
  }
}

void Lease::step(const jetstream::Api& api) {
  const jetstream::Records records = client_.records(api);
  const auto stored = records.get(subject_);
  const std::uint64_t revision = stored ? stored->sequence : 0;
  const auto now = Clock::now();
  if (std::exchange(seen_revision_, revision) != revision) seen_since_ = now;
  const std::string holder = stored ? decode_record<records::Lease>(*stored).holder() : "";
  if (holder != holder_) held_until_ = Clock::time_point();
  // By then the server has queued the dead holder's frames for redelivery, ahead of new ones.
  const bool has_run_out = now - seen_since_ > ack_wait_ * 5 / 4 + 250ms;
  if ((holder.empty() || holder == holder_ || has_run_out) &&
      records.replace(subject_, revision, lease_of(holder_))) {
    held_until_ = now + ack_wait_ / 2;
  }
}

}  // namespace busway::nats
