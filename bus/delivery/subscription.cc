#include <busway/subscription.h>

#include "base/fail.h"
#include "base/text.h"
#include "bus/delivery/log.h"
#include "bus/delivery/subscriber.h"

namespace busway {

Subscription::Subscription(std::shared_ptr<Subscriber> subscriber)
    : subscriber_(std::move(subscriber)) {}

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this != &other) {
    release();
    subscriber_ = std::move(other.subscriber_);
  }
  return *this;
}

Subscription::~Subscription() { release(); }

void Subscription::release() noexcept {
  if (!subscriber_) return;
  const SubscriberConfig& config = subscriber_->config();
  const bool was_active = active();
  const std::uint64_t left = unsubscribe().unhandled;
  if (was_active && left > 0) {
    log(*config.bus, LogLevel::warning, "subscriber {} ended with {} events unhandled",
        quote(config.name), left);
  }
  subscriber_->join();
}

Unfinished Subscription::unsubscribe(std::optional<std::chrono::milliseconds> timeout) {
  // The handler may destroy this object while the call waits.
  const std::shared_ptr<Subscriber> subscriber = subscriber_;
  if (!subscriber) return {};
  const auto deadline = deadline_after(timeout.value_or(subscriber->config().bus->close_timeout));
  return {.unhandled = subscriber->unsubscribe(deadline)};
}

bool Subscription::active() const { return subscriber_ && !subscriber_->ended(); }

std::string Subscription::name() const { return subscriber().config().name; }

SubscriberStats Subscription::stats() const { return subscriber().stats(); }

Subscriber& Subscription::subscriber() const {
  if (!subscriber_) refuse("this Subscription is empty");
  return *subscriber_;
}

}  // namespace busway
