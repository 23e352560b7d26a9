#pragma once

#include <pthread.h>

#include <stop_token>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>

#include "base/fail.h"

namespace busway {

/// The name that `top -H` and debuggers show for a thread.
struct ThreadName {
  template <std::size_t Size>
  constexpr ThreadName(const char (&literal)[Size])  // NOLINT(*-c-arrays,*-explicit-*)
      : text(&literal[0]) {
    static_assert(Size <= 16, "Linux limits the name of a thread to 15 bytes");
  }

  const char* text;
};

/// The function may take a `std::stop_token`. Throws Error when the system refuses a new thread.
template <class Function>
std::jthread start_thread(ThreadName name, Function function) {
  try {
    return std::jthread(
        [name, function = std::move(function)](const std::stop_token& stop) mutable {
          pthread_setname_np(pthread_self(), name.text);
          if constexpr (std::is_invocable_v<Function&, const std::stop_token&>) {
            function(stop);
          } else {
            function();
          }
        });
  } catch (const std::system_error& error) {
    fail(ErrorCode::unavailable, "the system refused to start the thread {}: {}", name.text,
         error.code().message());
  }
}

}  // namespace busway
