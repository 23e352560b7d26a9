#include <random>

#include "tests/common/keyed_events.h"
#include "tests/support/scratch.h"

namespace busway::test {
namespace {

/// A group whose members join and leave at random, while some of its events fail a few times.
class RandomGroup {
 public:
  static constexpr int steps = 60;

  RandomGroup(Bus& bus, unsigned seed)
      : bus_(bus), name_("n" + std::to_string(seed)), random_(seed) {
    join();
  }

  void step() {
    switch (below(6)) {
      case 0: join(); break;
      case 1: leave(); break;
      case 2: retry_parked_keys(); break;
      default: publish(); break;
    }
  }

  void finish() {
    CHECK(eventually([&] {
      retry_parked_keys();
      return order_.handled.size() >= static_cast<std::size_t>(published_);
    }));
    bus_.wait_idle();
    order_.check(published_);
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  // Both kinds of handler fail by throwing.
  void handle(const Event& event) {
    order_.begin(event);
    const int number = std::stoi(std::string(event.id()));
    if (number % 16 == 0) std::this_thread::sleep_for(1ms);
    const bool fails = number % 37 == 0 && failures_.at(number)++ < number % 3;
    order_.end(event, !fails);
    if (fails) throw RetryAfter(number % 2 == 0 ? 3ms : 1h);
  }

  void join() {
    if (members_.size() == 4) return;
    // With a key function, a member that is left alone does not wait behind a retry.
    const SubscribeOptions options{.name = name_,
                                   .start = Start::Now(),
                                   .retry = {.max_attempts = 0},
                                   .workers = 1 + below(3),
                                   .key = subject_key};
    const auto asynchronous = [this](const Event& event, Completion completion) {
      handle(event);
      completion.succeed();
    };
    members_.push_back(bus_.subscribe(
        options, below(4) == 0 ? on_async(asynchronous)
                               : on({}, [this](const Event& event) { handle(event); })));
  }

  void leave() {
    if (members_.size() == 1) return;
    const auto member = members_.begin() + below(static_cast<int>(members_.size()));
    member->unsubscribe();
    members_.erase(member);
  }

  void retry_parked_keys() {
    for (const ParkedKey& parked : bus_.parked_keys(name_))
      bus_.retry_parked_key(name_, parked.key);
  }

  void publish() {
    const int first = std::exchange(published_, published_ + 1 + below(most_per_step));
    bus_.publish(keyed_range(first, published_, 23));
  }

  static constexpr int most_per_step = 100;

  Bus& bus_;
  const std::string name_;
  std::mt19937 random_;
  KeyOrder order_;
  std::array<std::atomic<int>, std::size_t{steps} * most_per_step> failures_{};
  int published_ = 0;
  std::vector<Subscription> members_;
};

}  // namespace

CONFORMANCE("random joins and leaves and failures repeat nothing and keep each key in order") {
  // BUSWAY_TEST_SEED chooses other runs.
  const std::string chosen = rig::environment("BUSWAY_TEST_SEED");
  const unsigned first = chosen.empty() ? 1 : std::stoul(chosen);
  const auto bus = world.open();
  for (unsigned seed = first; seed < first + 2; ++seed) {
    CAPTURE(seed);
    RandomGroup group(*bus, seed);
    for (int i = 0; i < RandomGroup::steps; ++i) group.step();
    group.finish();
  }
}

}  // namespace busway::test
