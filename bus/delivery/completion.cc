#include "bus/delivery/completion_state.h"

namespace busway {

Completion& Completion::operator=(Completion&& other) noexcept {
  if (this != &other) {
    if (state_) state_->drop();
    state_ = std::move(other.state_);
  }
  return *this;
}

Completion::~Completion() {
  if (state_) state_->drop();
}

void Completion::succeed() {
  if (state_) state_->settle({});
}

void Completion::fail(const std::exception_ptr& error) {
  try {
    if (!error) throw std::runtime_error("the handler failed without a reason");
    std::rethrow_exception(error);
  } catch (...) {
    if (state_) state_->settle(current_failure());
  }
}

void Completion::fail(const std::string& reason) {
  fail(std::make_exception_ptr(std::runtime_error(reason)));
}

const Delivery& Completion::delivery() const { return state_->delivery; }

void Completion::State::settle(Outcome outcome) {
  const MutexLock lock(mutex_);
  if (!outcome_) outcome_.emplace(std::move(outcome));
  tell_if_decided();
}

void Completion::State::drop() {
  const MutexLock lock(mutex_);
  is_dropped_ = true;
  tell_if_decided();
}

// A handler that throws drops its completion on the way out, and the exception says more.
void Completion::State::end_call(Outcome failure, std::function<void(Outcome)> listener) {
  const MutexLock lock(mutex_);
  if (!outcome_ && failure) outcome_.emplace(std::move(failure));
  listener_ = std::move(listener);
  tell_if_decided();
}

bool Completion::State::cancel() {
  const MutexLock lock(mutex_);
  return std::exchange(listener_, nullptr) != nullptr;
}

void Completion::State::tell_if_decided() {
  if (!listener_ || (!outcome_ && !is_dropped_)) return;
  std::exchange(listener_, nullptr)(
      outcome_.value_or(Failure{"the handler dropped its completion without settling it"}));
}

}  // namespace busway
