// A member of a consumer group in a process of its own, for tests that kill or freeze it.
// Arguments: ADDRESS GROUP MILLISECONDS_PER_EVENT ACK_WAIT_MS [OPTION...]
//
// It prints each handled ID. An event whose subject is "poison" kills it, and SIGTERM stops it
// cleanly. The options:
//   exclusive  joins as an exclusive member
//   keyed      sets `key`, so that it parks even when it is alone
//   failing    fails every subject that begins with "bad", and waits an hour for the retry
//   journal    prints "start" and "done" lines with the ID, attempt, fencing token and process ID

#include <unistd.h>

#include <csignal>
#include <set>
#include <span>
#include <thread>

#include <busway/busway.h>

namespace {

void print_line(std::string line) {
  line += '\n';
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::abort();
}

std::string describe(const busway::Event& event, const busway::Delivery& delivery) {
  return std::string(event.id()) + ' ' + std::to_string(delivery.attempt) + ' ' +
         std::to_string(delivery.fencing_token) + ' ' + std::to_string(getpid());
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using std::chrono::milliseconds;
  const std::span arguments(argv, argc);
  const milliseconds pace(std::stoi(arguments[3]));
  const std::set<std::string> flags(arguments.begin() + 5, arguments.end());
  const bool keeps_journal = flags.contains("journal");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto bus = busway::open(arguments[1],
                                {.jetstream = {.ack_wait = milliseconds(std::stoi(arguments[4]))}});
  busway::SubscribeOptions options{.name = arguments[2], .exclusive = flags.contains("exclusive")};
  if (flags.contains("keyed")) {
    options.key = [](const busway::Event& event) { return std::string(event.subject()); };
  }
  const auto subscription =
      bus->subscribe(options, [&](const busway::Event& event, const busway::Delivery& delivery) {
        if (keeps_journal) print_line("start " + describe(event, delivery));
        if (event.subject() == "poison") std::ignore = std::raise(SIGKILL);
        if (event.subject().starts_with("bad") && flags.contains("failing")) {
          throw busway::RetryAfter(std::chrono::hours(1), "the account is locked");
        }
        std::this_thread::sleep_for(pace);
        print_line(keeps_journal ? "done " + describe(event, delivery) : std::string(event.id()));
      });
  std::ignore = std::fputs("subscribed\n", stderr);
  int signal = 0;
  sigwait(&signals, &signal);
}
