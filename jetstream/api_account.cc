#include "base/fail.h"
#include "jetstream/api_request.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

void Api::require_jetstream() const {
  // "No responders" means that there is no JetStream, but a server that is starting also says so
  // for a moment.
  const CallContext briefly{std::min(context_.deadline, Clock::now() + 2s), context_.stop};
  bool absent = false;
  while (!absent && connection_->request({connection_->api_subject("INFO")}, 1s).no_responders) {
    absent = !briefly.pause(100ms);
  }
  if (absent || !unless({not_enabled_for_account, jetstream_not_enabled},
                        [&] { return call(*this, "INFO"); })) {
    fail(
        ErrorCode::unavailable,
        "the NATS server has no JetStream; start it with -js, or enable JetStream for the account. "
        "On a leaf node, end the address with ?domain= and the JetStream domain of the hub");
  }
}

// From nats-server 2.15, a stream allows only 1,000 consumers unless it has a limit of its own.
// That limit must not be above the account's.
std::uint64_t Api::max_consumers() const {
  const json::value account = call(*this, "INFO");
  std::uint64_t most = 1'000'000;
  const auto lower_to = [&](const json::value& tier) {
    if (const auto limit = count_at(tier, "/limits/max_consumers")) most = std::min(most, limit);
  };
  lower_to(account);
  if (const json::object* tiers = at(account, "/tiers").if_object()) {
    for (const auto& tier : *tiers) lower_to(tier.value());
  }
  return most;
}

}  // namespace busway::jetstream
