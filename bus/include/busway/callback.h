#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace busway {
namespace detail {

/// Calls a function of the user's, which must not return anything.
template <class Function, class... Arguments>
void call_void(Function& function, Arguments&&... arguments) {
  static_assert(std::is_void_v<std::invoke_result_t<Function&, Arguments...>>,
                "A Busway handler, sink or listener must return void. Its event counts as done "
                "when it returns, so a returned error would be ignored, a future would not be "
                "awaited, and a coroutine would never run. Finish the work before returning, and "
                "throw to report a failure.");
  std::invoke(function, std::forward<Arguments>(arguments)...);
}

}  // namespace detail

/// A std::function that returns void. Unlike std::function, it does not compile when it is given a
/// function that returns something, because that result would be discarded.
template <class... Arguments>
class Callback : public std::function<void(Arguments...)> {
  using Base = std::function<void(Arguments...)>;

 public:
  Callback() = default;
  Callback(std::nullptr_t) {}                             // NOLINT(*-explicit-*)
  Callback(Base callable) : Base(std::move(callable)) {}  // NOLINT(*-explicit-*)

  template <class Function>
    requires(!std::derived_from<Function, Base>) && std::invocable<Function&, Arguments...>
  Callback(Function callable)  // NOLINT(*-explicit-*)
      : Base([callable = std::move(callable)](Arguments... arguments) mutable {
          detail::call_void(callable, std::forward<Arguments>(arguments)...);
        }) {}
};

}  // namespace busway
