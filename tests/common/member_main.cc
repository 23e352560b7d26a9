// A subscriber in a process of its own, for tests that kill it. It prints each handled ID.
// Arguments: ADDRESS GROUP MILLISECONDS_PER_EVENT ACK_WAIT_MS [exclusive]
// An event whose subject is "poison" kills the process.

#include <unistd.h>

#include <csignal>
#include <span>
#include <thread>

#include <busway/busway.h>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using std::chrono::milliseconds;
  const std::span arguments(argv, argc);
  const milliseconds pace(std::stoi(arguments[3]));
  const auto bus = busway::open(arguments[1],
                                {.jetstream = {.ack_wait = milliseconds(std::stoi(arguments[4]))}});
  const auto subscription = bus->subscribe(
      {.name = arguments[2], .exclusive = arguments.size() > 5}, [&](const busway::Event& event) {
        if (event.subject() == "poison") std::ignore = std::raise(SIGKILL);
        std::this_thread::sleep_for(pace);
        const std::string line = std::string(event.id()) + '\n';
        if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::abort();
      });
  std::ignore = std::fputs("subscribed\n", stderr);
  std::this_thread::sleep_for(std::chrono::minutes(5));
}
