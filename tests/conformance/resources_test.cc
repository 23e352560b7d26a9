// What happens when the room for dead letters, or the system's threads, run out.

#include <pthread.h>

#include "tests/common/world.h"

namespace busway::test {
namespace {

/// While it lives, no thread can be started: the stack that each would get is too large.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 50U);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  NoMoreThreads(const NoMoreThreads&) = delete;
  NoMoreThreads& operator=(const NoMoreThreads&) = delete;
  ~NoMoreThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

}  // namespace

CONFORMANCE(
    "a dead letter that is larger than the whole store is kept, and the subscriber goes on") {
  const auto bus = world.open({.dead_letter_bytes = 100'000});
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, [&](const Event& event) {
    if (event.id() == "0") throw Reject("too much");
    seen.add(event.id());
  });
  const Event large = numbered(0, "test.event", 600'000);
  bus->publish(large);
  bus->publish(numbered(1));
  bus->wait_idle();
  CHECK(seen.entries() == ids_of(1, 2));
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK(letters[0].event->protobuf() == large.protobuf());
}

CONFORMANCE("subscribe fails clearly when no thread can be started, and the others go on") {
  const auto bus = world.open();
  Record seen;
  const auto running = bus->subscribe({.name = "running", .workers = 4}, seen.ids());
  {
    const NoMoreThreads refusal;
    for (const SubscribeOptions& options : std::vector<SubscribeOptions>{
             {}, {.name = "a", .workers = 2}, {.name = "b", .exclusive = true}}) {
      check_mentions(refusal_of([&] { std::ignore = bus->subscribe(options, seen.ids()); }),
                     {"refused to start the thread"});
    }
    bus->publish(numbered_range(0, 100));
    bus->wait_idle();
  }
  CHECK(seen.sorted() == ids_of(0, 100));
}

}  // namespace busway::test
