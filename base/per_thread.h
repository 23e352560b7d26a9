#pragma once

#include <pthread.h>

#include <system_error>

namespace busway {

namespace detail {

template <class T, class Use>
struct PerThread {
  static inline constinit thread_local T* object = nullptr;

  [[gnu::noinline]] static T& make() {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      const int error = pthread_key_create(&made, [](void* own) {
        object = nullptr;
        delete static_cast<T*>(own);
      });
      if (error != 0) throw std::system_error(error, std::generic_category());
      return made;
    }();
    object = new T;
    pthread_setspecific(key, object);
    return *object;
  }
};

}  // namespace detail

/// Returns this thread's instance of `T`. `Use` is a tag type: each tag gets its own instance.
/// Unlike a thread_local, the instance still exists while static destructors run, which may publish
/// events.
template <class T, class Use = T>
T& per_thread() {
  T* object = detail::PerThread<T, Use>::object;
  return object != nullptr ? *object : detail::PerThread<T, Use>::make();
}

}  // namespace busway
