#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <busway/callback.h>
#include <busway/completion.h>
#include <busway/error.h>
#include <busway/event.h>

namespace busway {

/// An optional last parameter of any handler.
struct Delivery {
  /// 1 for the first attempt. The count starts again after a crash, unless the event was parked.
  int attempt = 1;
  /// Fires when the subscriber's time to finish has run out. A handler that throws after that
  /// leaves its event unhandled instead of failed.
  std::stop_token stop{};
  /// Rises whenever a group's work is taken from one member and given to another. Store it with a
  /// key's data, and refuse a write that carries a lower one: that write comes from a handler that
  /// was frozen, and has been replaced.
  std::uint64_t fencing_token = 0;
};

/// Thrown by a handler to make its event a dead letter at once.
class Reject : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by a handler to choose the wait before its next attempt. It uses up this one.
class RetryAfter : public std::runtime_error {
 public:
  explicit RetryAfter(std::chrono::milliseconds delay,
                      const std::string& reason = "the handler asked for a later retry")
      : std::runtime_error(reason), delay_(delay) {}

  [[nodiscard]] std::chrono::milliseconds delay() const noexcept { return delay_; }

 private:
  std::chrono::milliseconds delay_;
};

/// A function and the channel that it is for. Make one with `on`, `on_batch` or `on_async`. The
/// function must return void: it succeeds by returning, and fails by throwing.
struct Handler {
  /// A channel or a pattern. Empty means the subscriber's `channels`.
  std::string channel;
  Callback<const Event&, const Delivery&> one;
  Callback<std::span<const Event>, const Delivery&> many;
  Callback<const Event&, Completion> asynchronous{};
};

namespace detail {

template <class Function, class... Arguments>
void call(Function& function, const Delivery& delivery, const Arguments&... arguments) {
  if constexpr (std::invocable<Function&, const Arguments&..., const Delivery&>) {
    call_void(function, arguments..., delivery);
  } else {
    call_void(function, arguments...);
  }
}

}  // namespace detail

/// A handler `(const Event&)` for a channel or pattern.
template <class Function>
Handler on(std::string_view channel, Function function) {
  return {std::string(channel),
          [function = std::move(function)](const Event& event, const Delivery& delivery) mutable {
            detail::call(function, delivery, event);
          },
          {}};
}

/// A handler `(const Event&, const T&)`. An event whose payload is not a `T` becomes a dead letter.
template <TypedPayload T, class Function>
Handler on(std::string_view channel, Function function) {
  return on(channel,
            [function = std::move(function)](const Event& event, const Delivery& delivery) mutable {
              thread_local T payload;
              try {
                event.decode(payload);
              } catch (const Error& error) {
                throw Reject(error.what());
              }
              detail::call(function, delivery, event, payload);
            });
}

/// The same, for a built-in payload on its own channel.
template <CatalogPayload T, class Function>
Handler on(Function function) {
  static_assert(!T::channel.empty(), "this payload has no channel of its own");
  return on<T>(T::channel, std::move(function));
}

/// A handler `(std::span<const Event>)` for whatever has arrived, in order. It must be its
/// subscriber's only one. When it throws, the events are tried again one by one, so that only the
/// bad ones become dead letters.
template <class Function>
Handler on_batch(Function function) {
  return {{},
          {},
          [function = std::move(function)](std::span<const Event> events,
                                           const Delivery& delivery) mutable {
            detail::call(function, delivery, events);
          }};
}

/// A handler `(const Event&, Completion)` that may return before its work is done, and settle the
/// completion later from any thread. Up to `SubscribeOptions::max_open` events are open at once,
/// and never two of one key.
template <class Function>
Handler on_async(std::string_view channel, Function function) {
  return {std::string(channel), {}, {}, std::move(function)};
}

/// The same, for the subscriber's `channels`.
template <class Function>
Handler on_async(Function function) {
  return on_async({}, std::move(function));
}

}  // namespace busway
