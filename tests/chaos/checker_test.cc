#include "tests/chaos/checker.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <array>

#include "tests/support/scratch.h"

namespace busway::chaos {
namespace {

// One publisher has sent two batches of 200 events, and the events 0 and 200 share a key. Only
// those two were confirmed.
static_assert(keys_per_publisher == 200);

struct Journals {
  void call(std::size_t member, std::int64_t at_ms, std::uint64_t token, std::uint64_t number,
            char outcome = 'R') {
    members.at(member) += fmt::format("B {} {} 1\n{} 0 {} {} {}\n", at_ms * 1'000'000, token,
                                      outcome, number, channel_of(number), checksum_of(0, number));
  }

  void freeze(std::size_t member, std::int64_t from_ms, std::int64_t until_ms) {
    history.freezes.push_back(
        {scratch.path(std::to_string(member)), from_ms * 1'000'000, until_ms * 1'000'000});
  }

  Verdict verdict() {
    history.publisher_files = {scratch.write("publisher", publisher)};
    group.files = {scratch.write("0", members[0]), scratch.write("1", members[1])};
    history.groups = {group};
    return check(history);
  }

  rig::Scratch scratch;
  std::string publisher = "S 0 200\nC 0 1\nS 200 200\nC 200 1\n";
  std::array<std::string, 2> members;
  GroupJournals group{"group"};
  History history;
};

}  // namespace

TEST_CASE_FIXTURE(Journals, "the checker accepts retries, repeats and a takeover") {
  call(0, 10, 1, 0, 'F');
  call(0, 20, 1, 0);
  call(0, 30, 1, 200);
  call(1, 40, 2, 0);
  const Verdict found = verdict();
  CHECK(found.violations() == 0);
  CHECK(found.duplicated == 1);
  CHECK(found.failed_attempts == 1);
}

TEST_CASE_FIXTURE(Journals, "the checker finds lost and invented events") {
  call(0, 10, 1, 0);
  call(0, 20, 1, 200, 'F');
  call(0, 30, 1, 400);
  const Verdict found = verdict();
  CHECK(found.lost == 1);
  CHECK(found.invented == 1);
}

TEST_CASE_FIXTURE(Journals, "the checker finds an event that overtakes an earlier one of its key") {
  call(0, 10, 1, 0, 'F');
  call(1, 20, 1, 200);
  call(0, 30, 1, 0);
  CHECK(verdict().misordered == 1);
  CHECK(verdict().violations() == 1);
  group.dead_letters = {{0, 0}};
  CHECK(verdict().violations() == 0);
}

TEST_CASE_FIXTURE(Journals, "the checker finds a call for work that has been given to another") {
  call(0, 10, 1, 0, 'F');
  call(1, 20, 2, 0);
  call(1, 30, 2, 200);
  call(0, 40, 1, 0);
  CHECK(verdict().unfenced == 1);
  CHECK(verdict().violations() == 1);

  // A freeze excuses the call that it interrupted, but not the next.
  freeze(0, 15, 35);
  CHECK(verdict().overlapping == 1);
  CHECK(verdict().violations() == 0);
  call(0, 41, 1, 200);
  CHECK(verdict().unfenced == 1);
}

TEST_CASE_FIXTURE(Journals, "the checker finds a scheduled event that is early") {
  publisher = "L 0 2 500\nC 0 2\n";
  call(0, 499, 1, 0);
  call(0, 500, 1, 1);
  CHECK(verdict().early == 1);
  CHECK(verdict().violations() == 1);
}

}  // namespace busway::chaos
