// Consumer groups whose members are processes that are killed, frozen and stopped.

#include <csignal>
#include <latch>
#include <list>
#include <random>

#include "tests/common/keyed_events.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

/// One line of the journal that all members append to.
struct JournalEntry {
  bool is_done = false;
  int id = 0;
  int attempt = 0;
  std::uint64_t fencing_token = 0;
  pid_t process = 0;
};

struct ProcessGroup : JetStreamWorld {
  static constexpr int keys = 12;

  /// The first member to be started leads.
  rig::Process& start(std::chrono::milliseconds pace = 5ms, const Strings& options = {}) {
    rig::Process& member = members.emplace_back(rig::Command{
        .arguments =
            joined({built("busway_test_member"), address(), "worker", std::to_string(pace.count()),
                    std::to_string(ack_wait.count()), "journal"},
                   options),
        .output_file = scratch.path("journal")});
    REQUIRE(
        eventually([&] { return contains(member.errors(), "subscribed") || !member.running(); }));
    return member;
  }

  [[nodiscard]] std::vector<JournalEntry> journal() const {
    std::istringstream lines(rig::read_file(scratch.path("journal")));
    std::vector<JournalEntry> entries;
    std::string kind;
    for (JournalEntry entry;
         lines >> kind >> entry.id >> entry.attempt >> entry.fencing_token >> entry.process;) {
      entry.is_done = kind == "done";
      entries.push_back(entry);
    }
    return entries;
  }

  /// How many events the member has finished, or all members, with repeats counted.
  [[nodiscard]] std::ptrdiff_t finished(const rig::Process* member = nullptr) const {
    return std::ranges::count_if(journal(), [&](const JournalEntry& entry) {
      return entry.is_done && (member == nullptr || entry.process == member->id());
    });
  }

  void wait_for_work(const rig::Process& member) const {
    const auto before = finished(&member);
    REQUIRE(eventually([&] { return finished(&member) >= before + 5; }));
  }

  void publish(int count) {
    const int first = std::exchange(published, published + count);
    bus->publish(keyed_range(first, published, keys));
  }

  /// Waits for the backlog to go. Then checks that nothing is lost, and that no event was started
  /// before the previous one of its key had been finished.
  void check_complete_and_in_order(std::chrono::milliseconds timeout = 30s) {
    REQUIRE(eventually([&] { return admin.owed("worker") == 0; }, timeout));
    std::set<int> done;
    std::vector<int> too_early;
    for (const JournalEntry& entry : journal()) {
      if (entry.is_done) done.insert(entry.id);
      if (entry.id >= keys && !done.contains(entry.id - keys)) too_early.push_back(entry.id);
    }
    CHECK(too_early == std::vector<int>());
    CHECK(std::ssize(done) == published);
    CHECK(bus->dead_letter_count() == 0);
  }

  /// Counts the calls that began after another member had been given their key with a higher token.
  [[nodiscard]] int stale_starts() const {
    std::map<int, std::uint64_t> highest;
    int count = 0;
    for (const JournalEntry& entry : journal()) {
      std::uint64_t& token = highest[entry.id % keys];
      count += !entry.is_done && entry.fencing_token < token ? 1 : 0;
      token = std::max(token, entry.fencing_token);
    }
    return count;
  }

  /// Starts a leader and two followers, and returns when each has finished some of the events.
  void start_three(int events) {
    start();
    publish(keys);
    wait_for_work(members.front());
    start();
    start();
    publish(events);
    for (const rig::Process& member : members) wait_for_work(member);
  }

  void check_survives_kill(rig::Process& member) {
    member.kill();
    check_complete_and_in_order();
    CHECK(stale_starts() == 0);
  }

  void check_survives_freeze(const rig::Process& member) {
    member.signal(SIGSTOP);
    check_complete_and_in_order();
    const std::vector<JournalEntry> before = journal();
    const int old_events = published;
    member.signal(SIGCONT);
    const auto has_rejoined = [&] {
      return std::ranges::any_of(journal(), [&](const JournalEntry& entry) {
        return entry.process == member.id() && entry.id >= old_events;
      });
    };
    REQUIRE(eventually([&] {
      if (admin.owed("worker") == 0) publish(keys);
      return has_rejoined();
    }));
    check_complete_and_in_order();

    // Only the call that had begun goes on, and its token shows that it has been replaced.
    const std::vector<JournalEntry> after = journal();
    std::set<int> late;
    for (const JournalEntry& entry : std::span(after).subspan(before.size())) {
      if (entry.id >= old_events) continue;
      late.insert(entry.id);
      CHECK(entry.process == member.id());
      CHECK(std::ranges::any_of(before, [&](const JournalEntry& other) {
        return other.id == entry.id && other.fencing_token > entry.fencing_token;
      }));
    }
    CHECK(late.size() <= 1);
  }

  std::chrono::milliseconds ack_wait = short_ack_wait;
  rig::Scratch scratch;
  std::unique_ptr<Bus> bus = open();
  Admin admin{address()};
  std::list<rig::Process> members;
  int published = 0;
};

}  // namespace

TEST_CASE_FIXTURE(ProcessGroup, "delivery goes on in order after kill -9 of the leader") {
  start_three(600);
  check_survives_kill(members.front());
}

TEST_CASE_FIXTURE(ProcessGroup, "delivery goes on in order after kill -9 of a follower") {
  start_three(600);
  check_survives_kill(members.back());
  // The leader knows what the follower had finished, apart from its last assignments.
  CHECK(finished() <= published + 10);
}

TEST_CASE_FIXTURE(ProcessGroup, "a leader that thaws starts no work that was given to another") {
  start_three(600);
  check_survives_freeze(members.front());
}

TEST_CASE_FIXTURE(ProcessGroup, "a follower that thaws starts no work that was given to another") {
  start_three(600);
  check_survives_freeze(members.back());
}

TEST_CASE_FIXTURE(ProcessGroup,
                  "a follower that thaws after its leader's death starts no old work") {
  start_three(600);
  members.back().signal(SIGSTOP);
  members.front().kill();
  check_survives_freeze(members.back());
}

TEST_CASE_FIXTURE(ProcessGroup,
                  "with default settings a frozen leader is replaced within 15 seconds") {
  ack_wait = JetStreamOptions().ack_wait;
  start_three(300);
  members.front().signal(SIGSTOP);
  check_complete_and_in_order(15s);
}

TEST_CASE_FIXTURE(ProcessGroup,
                  "processes that stop cleanly repeat nothing and hand over at once") {
  // Nothing here may depend on a lease that runs out.
  ack_wait = 10min;
  start_three(1200);
  for (int i = 0; i < 4; ++i) {
    const auto leaver = i % 2 == 0 ? members.begin() : std::prev(members.end());
    leaver->signal(SIGTERM);
    CHECK(leaver->wait() == 0);
    members.erase(leaver);
    wait_for_work(members.front());
    publish(200);
    wait_for_work(start());
  }
  check_complete_and_in_order();
  CHECK(finished() == published);
  CHECK(stale_starts() == 0);
}

TEST_CASE_FIXTURE(ProcessGroup, "a follower's handler that outlasts ack_wait runs once") {
  start(2500ms);
  start(2500ms);
  publish(2);
  check_complete_and_in_order();
  CHECK(journal().size() == 4);
  CHECK(finished(&members.back()) == 1);
}

TEST_CASE_FIXTURE(ProcessGroup, "a group of processes goes on in order after its server restarts") {
  start_three(600);
  server().kill();
  server().start();
  REQUIRE(eventually([&] { return finished() >= published; }, 1min));
  check_complete_and_in_order();
}

TEST_CASE_FIXTURE(ProcessGroup, "parked events and their attempt counts survive kill -9") {
  rig::Process& doomed = start(0ms, {"keyed", "failing"});
  bus->publish(std::vector{keyed(0, "bad"), keyed(1, "bad", "b"), keyed(2, "bad")});
  REQUIRE(comes_to_park(admin, "worker", 3));
  admin.retry_parked_key("worker", "bad");
  REQUIRE(eventually([&] { return admin.parked_keys("worker").at(0).attempts == 2; }));
  REQUIRE(
      eventually([&] { return plain.api().consumers(events_stream).at(0).unacknowledged == 0; }));
  doomed.kill();
  bus->publish(keyed(3, "bad"));

  BadKeys bad_keys;
  bad_keys.is_repaired = true;
  const auto heir = bus->subscribe({.name = "worker"}, bad_keys.handler());
  REQUIRE(comes_to_park(admin, "worker", 4));
  CHECK(bad_keys.attempts.size() == 0);
  CHECK(admin.retry_parked_key("worker", "bad") == 4);
  bus->wait_idle();
  CHECK(bad_keys.attempts.entries() == Strings{"0#3", "1#1", "2#1", "3#1"});
}

TEST_CASE_FIXTURE(ProcessGroup,
                  "an event that kills members of a group becomes a dead letter alone") {
  for (int i = 0; i < 3; ++i) start(0ms);
  std::vector<Event> events = keyed_range(0, 200, keys);
  events.insert(events.begin() + 120, keyed(-1, "poison"));
  bus->publish(events);
  int deaths = 0;
  REQUIRE(eventually(
      [&] {
        deaths +=
            static_cast<int>(members.remove_if([](rig::Process& any) { return !any.running(); }));
        while (members.size() < 3) start(0ms);
        return admin.owed("worker") == 0;
      },
      1min));
  // At most four leaders, and two followers under each.
  CHECK(deaths <= 12);
  const auto letters = bus->dead_letters();
  REQUIRE(letters.size() == 1);
  CHECK((letters[0].event == events[120]));
  check_mentions(letters[0].reason, {"process died"});
  std::set<int> done;
  for (const JournalEntry& entry : journal()) {
    if (entry.is_done) done.insert(entry.id);
  }
  CHECK(done.size() == 200);
}

TEST_CASE_FIXTURE(ProcessGroup,
                  "a stopping member that is stuck in a handler does not keep the lease") {
  rig::Process& leader = start(1h);
  const auto own_bus = open({.jetstream = {.ack_wait = ack_wait}});
  std::atomic<bool> is_in_handler = false;
  std::latch released(1);
  auto stuck = own_bus->subscribe({.name = "worker"}, [&](const Event&) {
    is_in_handler = true;
    released.wait();
  });
  publish(2);
  CHECK(eventually([&] { return is_in_handler.load(); }));
  stuck.unsubscribe(0ms);
  leader.kill();
  const auto has_lease_changed_hands = [&, first = plain.api().stream("busway_state").last] {
    return plain.api().stream("busway_state").last > first + 2;
  };
  CHECK_FALSE(eventually(has_lease_changed_hands, 2 * ack_wait));
  start();
  CHECK(eventually([&] { return finished() >= 2; }));
  released.count_down();
}

TEST_CASE_FIXTURE(ProcessGroup, "a parked event that kills its process becomes a dead letter") {
  const auto own_bus = open({.jetstream = {.ack_wait = ack_wait}});
  auto parker = own_bus->subscribe({.name = "worker", .key = subject_key},
                                   [](const Event&) { throw RetryAfter(1s); });
  bus->publish(keyed(0, "poison"));
  REQUIRE(comes_to_park(admin, "worker", 1));
  parker.unsubscribe(0ms);
  for (int deaths = 0; bus->dead_letter_count() == 0; ++deaths) {
    REQUIRE(deaths <= 5);
    rig::Process& member = start(0ms);
    REQUIRE(eventually([&] { return !member.running() || bus->dead_letter_count() > 0; }));
  }
  check_mentions(bus->dead_letters().at(0).reason, {"process died"});
}

TEST_CASE_FIXTURE(ProcessGroup, "random kills and freezes and stops lose and misorder nothing") {
  // BUSWAY_TEST_SEED chooses another run.
  const std::string seed = rig::environment("BUSWAY_TEST_SEED");
  std::mt19937 random(seed.empty() ? 1 : std::stoul(seed));
  start_three(200);
  int freezes = 0;
  for (int round = 0; round < 6; ++round) {
    publish(200);
    const auto victim = std::next(members.begin(), static_cast<int>(random() % members.size()));
    const int signal = std::array{SIGKILL, SIGSTOP, SIGTERM}.at(random() % 3);
    victim->signal(signal);
    if (signal == SIGSTOP) {
      ++freezes;
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % 2000));
      victim->signal(SIGCONT);
    } else {
      victim->wait();
      members.erase(victim);
      start();
    }
    // Progress between faults, so that no event is in hand at three deaths and taken for poison.
    REQUIRE(eventually([&] { return admin.owed("worker") <= 100; }));
  }
  check_complete_and_in_order();
  // A freeze can come between a handler's start and its line in the journal.
  CHECK(stale_starts() <= freezes);
}

}  // namespace busway::test
