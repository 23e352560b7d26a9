#pragma once

#include <exception>
#include <memory>
#include <string>

namespace busway {

struct Delivery;

/// How an asynchronous handler reports its outcome: later, once, and from any thread. Until then
/// its event stays valid, and later events of the same key wait.
///
/// A completion that is destroyed without having been settled counts as a failed attempt. Settling
/// one after its subscriber has ended does nothing, and the event is delivered again.
class Completion {
 public:
  class State;

  /// The bus calls this.
  explicit Completion(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Completion(Completion&& other) noexcept = default;
  Completion& operator=(Completion&& other) noexcept;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  ~Completion();

  /// The event is handled.
  void succeed();
  /// The attempt has failed, as if a handler had thrown this. It may be a Reject or a RetryAfter.
  void fail(const std::exception_ptr& error);
  void fail(const std::string& reason);

  /// Not for a completion that has been moved from.
  [[nodiscard]] const Delivery& delivery() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace busway
