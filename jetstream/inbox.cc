#include "jetstream/inbox.h"

#include "base/fail.h"
#include "jetstream/link.h"

namespace busway::jetstream {

bool Inbox::renew() {
  if (subscription_ != nullptr && !link_->closed()) return false;
  close();
  link_ = connection_.link();
  if (link_) subscription_ = link_->subscribe(prefix_ + '*');
  return subscription_ != nullptr;
}

void Inbox::open() {
  if (!renew() || link_->ping(std::chrono::seconds(1))) return;
  if (const std::string refusal = link_->refusal(); !refusal.empty()) {
    fail(ErrorCode::unavailable, "the NATS server refused a subscription: {}", refusal);
  }
}

void Inbox::drain() {
  if (subscription_ != nullptr) natsSubscription_DrainTimeout(subscription_, 2000);
}

void Inbox::close() {
  if (subscription_ != nullptr) link_->unsubscribe(std::exchange(subscription_, nullptr));
  link_.reset();
}

Reply Inbox::next(std::chrono::milliseconds timeout) {
  using namespace std::chrono_literals;
  natsMsg* message = nullptr;
  const natsStatus status =
      subscription_ == nullptr ? NATS_CONNECTION_CLOSED
                               : natsSubscription_NextMsg(&message, subscription_, timeout.count());
  if (status == NATS_OK) return {.message = Message(message)};
  if (status == NATS_CONNECTION_CLOSED) {
    std::this_thread::sleep_for(std::min(timeout, 50ms));
  }
  return {.no_responders = status == NATS_NO_RESPONDERS};
}

}  // namespace busway::jetstream
