#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

namespace busway::test {

/// Ends this process as `kill -9` does.
inline void crash() { std::ignore = std::raise(SIGKILL); }

/// Runs the function in a child process, and returns whether it called `crash`. The caller must
/// have no other threads.
inline bool crashes(const std::function<void()>& program) {
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept { program(); }();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

}  // namespace busway::test
