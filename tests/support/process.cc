#include "tests/support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <system_error>

#include "tests/support/waiting.h"

namespace busway::rig {
namespace {

void redirect(int descriptor, const std::string& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (file < 0 || dup2(file, descriptor) < 0) _exit(126);
}

}  // namespace

Process::Process(const Command& command)
    : output_file_(command.output_file.empty() ? scratch_.path("output") : command.output_file) {
  // The command runs under env, which prints a clear message if the program is missing.
  std::vector<std::string> words{"env"};
  words.insert(words.end(), command.environment.begin(), command.environment.end());
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const std::string errors_file = scratch_.path("errors");
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ignore = std::signal(SIGPIPE, SIG_DFL);
  redirect(STDIN_FILENO, command.input_file, O_RDONLY);
  redirect(STDOUT_FILENO, output_file_, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, errors_file, O_WRONLY | O_CREAT | O_APPEND);
  close_range(3, ~0U, 0);
  execv("/usr/bin/env", arguments.data());
  _exit(127);
}

Process::~Process() { kill(); }

void Process::signal(int number) const {
  if (status_) return;
  ::kill(id_, number);
  // Until every thread has stopped, the process can still answer.
  siginfo_t stopped{};
  if (number == SIGSTOP) waitid(P_PID, id_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::kill() {
  if (status_) return;
  signal(SIGKILL);
  waitpid(id_, nullptr, 0);
  status_ = 128 + SIGKILL;
}

bool Process::running() {
  int status = 0;
  if (!status_ && waitpid(id_, &status, WNOHANG) == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

int Process::wait(std::chrono::milliseconds timeout) {
  if (!eventually([&] { return !running(); }, timeout)) {
    throw std::runtime_error("a process did not end in time; it said: " + errors());
  }
  return status_.value_or(-1);
}

Outcome run(Command command, std::string_view input, std::chrono::milliseconds timeout) {
  const Scratch scratch;
  if (!input.empty()) command.input_file = scratch.write("input", input);
  Process process(command);
  const int status = process.wait(timeout);
  return {status, command.output_file.empty() ? process.output() : "", process.errors()};
}

Usage usage_of(pid_t process) {
  clockid_t clock = 0;
  timespec cpu{};
  const std::string status = read_file(fmt::format("/proc/{}/status", process));
  const std::size_t peak = status.find("VmHWM:");
  if (peak == std::string::npos || clock_getcpuclockid(process, &clock) != 0 ||
      clock_gettime(clock, &cpu) != 0) {
    throw std::runtime_error("the process is not running");
  }
  return {std::chrono::seconds(cpu.tv_sec) + std::chrono::nanoseconds(cpu.tv_nsec),
          std::stoull(status.substr(peak + 6)) * 1024};
}

}  // namespace busway::rig
