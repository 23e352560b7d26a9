#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/scratch.h"

namespace busway::rig {

struct Command {
  std::vector<std::string> arguments;
  /// Each is NAME=value.
  std::vector<std::string> environment{};
  std::string input_file = "/dev/null";
  /// A file to append to, instead of one of the process's own.
  std::string output_file{};
};

/// A child process. It is killed with this object, or with the thread that started it.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  /// Sends SIGKILL, and waits for the process to end.
  void kill();
  /// The exit status, or 128 plus the signal. Throws when the process is still running by then.
  int wait(std::chrono::milliseconds timeout = std::chrono::seconds(60));
  [[nodiscard]] bool running();

  [[nodiscard]] std::string output() const { return read_file(output_file_); }
  [[nodiscard]] std::string errors() const { return read_file(scratch_.path("errors")); }
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  Scratch scratch_;
  std::string output_file_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

/// Runs a command, and waits for it to exit.
Outcome run(Command command, std::string_view input = {},
            std::chrono::milliseconds timeout = std::chrono::seconds(120));

/// What a running process has used so far.
struct Usage {
  std::chrono::nanoseconds cpu;
  std::uint64_t peak_bytes;
};
Usage usage_of(pid_t process);

}  // namespace busway::rig
