// When attempts start and what follows them, tested directly by passing in the time.

#include "service/webhooks/endpoint_policy.h"

#include "tests/common/world.h"

namespace busway::test {
namespace {

constexpr std::array<std::chrono::milliseconds, 2> policy_ladder{30s, 1h};

struct SimulatedSubscription {
  /// Makes an attempt as soon as the policy allows. It takes a millisecond.
  template <class Answer>
  std::optional<service::DeliveryState> attempt(service::stored::Delivery& delivery,
                                                Answer answer) {
    now = std::max(now, policy.next_start());
    policy.note_start(now, 0);
    now += 1ms;
    service::AttemptResult outcome = answer();
    outcome.took = 1ms;
    return policy.note_outcome(delivery, outcome, now, now.time_since_epoch() / 1ms);
  }

  std::optional<service::DeliveryState> attempt(service::stored::Delivery& delivery, int status) {
    return attempt(delivery, [&] { return service::AttemptResult{status}; });
  }

  service::EndpointPolicy policy{policy_ladder, {}};
  Deadline now{1h};
};

// `takes` says whether the receiver accepts a request at that time. It accepts ten a second.
void check_uses_capacity(const std::function<bool(Deadline)>& takes,
                         std::chrono::milliseconds retry_after) {
  SimulatedSubscription subscription;
  int requests = 0;
  int delivered = 0;
  for (const Deadline end = subscription.now + 120s; subscription.now < end; ++requests) {
    service::stored::Delivery delivery;
    const auto state = subscription.attempt(delivery, [&] {
      return takes(subscription.now)
                 ? service::AttemptResult{200}
                 : service::AttemptResult{.status = 429, .retry_after = retry_after};
    });
    delivered += state ? 0 : 1;
  }
  CHECK(delivered >= 1200 * 3 / 4);
  CHECK(requests <= delivered * 11 / 10);
}

}  // namespace

TEST_CASE("endpoint policy: the pace settles near a receiver's limit, however it counts") {
  for (const std::chrono::milliseconds retry_after : {0ms, 1000ms}) {
    CAPTURE(retry_after.count());
    check_uses_capacity(
        [counts = std::map<std::int64_t, int>()](Deadline now) mutable {
          return ++counts[now.time_since_epoch() / 1s] <= 10;
        },
        retry_after);
    for (const auto burst : {0ms, 900ms}) {
      CAPTURE(burst.count());
      check_uses_capacity(
          [burst, next = Deadline()](Deadline now) mutable {
            if (now + burst < next) return false;
            next = std::max(next, now) + 100ms;
            return true;
          },
          retry_after);
    }
  }
}

TEST_CASE("endpoint policy: a 429 uses a step of the ladder only if nothing else gets through") {
  SimulatedSubscription subscription;
  service::stored::Delivery refused;
  for (int i = 0; i < 10; ++i) {
    CHECK(subscription.attempt(refused, 429) == service::DeliveryState::queued);
    service::stored::Delivery other;
    subscription.attempt(other, 200);
  }
  for (int i = 0; i < 3; ++i)
    CHECK(subscription.attempt(refused, 429) == service::DeliveryState::queued);
  CHECK(subscription.attempt(refused, 429) == service::DeliveryState::dead);
}

TEST_CASE("endpoint policy: an outage takes five different events, and its probes back off") {
  for (const int status : {0, 401, 403, 404, 405, 408, 500, 400, 422}) {
    CAPTURE(status);
    SimulatedSubscription subscription;
    service::stored::Delivery delivery;
    for (const int seq : {1, 1, 1, 1, 1, 2, 3, 4, 5}) {
      CHECK_FALSE(subscription.policy.outage().is_failing());
      delivery.set_seq(seq);
      subscription.attempt(delivery, status);
    }
    CHECK(subscription.policy.outage().is_failing() == (status != 400 && status != 422));
    if (!subscription.policy.outage().is_failing()) continue;
    for (int i = 0; i < 20; ++i)
      CHECK(subscription.attempt(delivery, status) == service::DeliveryState::queued);
    const auto wait = subscription.policy.next_start() - subscription.now;
    CHECK((wait >= 4min && wait <= 6min));
    subscription.attempt(delivery, 200);
    CHECK(subscription.policy.next_start() <= subscription.now);
  }
}

}  // namespace busway::test
