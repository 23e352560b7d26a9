// Which node owns a job, tested directly with a clock that the test moves.

#include "service/jobs/job_ownership.h"

#include "tests/common/world.h"
#include "tests/support/scratch.h"

namespace busway::test {

namespace {

/// SQLite in the role of a store that several nodes share, with a clock that the test moves.
struct SharedStore {
  /// Each reading is a little later than the one before, as on a real clock.
  ClockFunction clock() {
    return [this] { return now += 1ns; };
  }

  rig::Scratch scratch;
  const std::unique_ptr<service::Store> store =
      service::open_sqlite_store({.data = scratch.path("data"), .logger = {}});
  const service::SecretCipher cipher{std::vector<std::string>()};
  const Logger logger{};
  Clock::time_point now{1h};
};

struct JobNode {
  explicit JobNode(SharedStore& shared)
      : config(*shared.store, shared.cipher, shared.clock()),
        membership(config, /*clustered=*/true, shared.logger, shared.clock()),
        job(shared.store->progress(), "tenant.job", membership, shared.clock()) {
    membership.update();
  }

  service::ConfigCache config;
  service::ClusterMembership membership;
  service::JobOwnership job;
};

/// Lets time pass, during which only these nodes store their heartbeats.
void pass_seconds(SharedStore& shared, int seconds, std::initializer_list<JobNode*> living) {
  for (int i = 0; i < seconds; ++i) {
    shared.now += 1s;
    for (JobNode* node : living) node->membership.update();
  }
}

service::stored::Progress claim_and_save(JobNode& node, std::uint64_t next) {
  service::stored::Progress progress = node.job.try_claim().value();
  progress.set_next(next);
  node.job.save(progress);
  return progress;
}

}  // namespace

TEST_CASE("job ownership: a released job is claimed at once, with its progress") {
  SharedStore shared;
  JobNode first(shared);
  JobNode second(shared);
  const auto progress = claim_and_save(first, 7);
  CHECK_FALSE(second.job.try_claim().has_value());
  first.job.release(progress);
  CHECK(second.job.try_claim().value().next() == 7);
}

TEST_CASE("job ownership: a silent node's term ends before another node takes its job") {
  SharedStore shared;
  JobNode first(shared);
  auto progress = claim_and_save(first, 7);
  const std::uint64_t term = first.membership.term();
  JobNode second(shared);
  pass_seconds(shared, 3, {&second});
  CHECK(first.membership.is_in_term(term));
  pass_seconds(shared, 1, {&second});
  CHECK_FALSE(first.membership.is_in_term(term));
  CHECK_FALSE(second.job.try_claim().has_value());
  pass_seconds(shared, 1, {&second});
  CHECK(second.job.try_claim().value().next() == 7);

  progress.set_next(8);
  CHECK(thrown_by<Error>([&] { first.job.save(progress); }).code() == ErrorCode::conflict);
  CHECK(first.job.is_lost());
  first.membership.update();
  CHECK(first.membership.term() == term + 1);
}

TEST_CASE("job ownership: a living node has 13 seconds to hand a job over") {
  SharedStore shared;
  JobNode first(shared);
  JobNode second(shared);
  claim_and_save(first, 7);
  CHECK_FALSE(second.job.try_claim().has_value());
  pass_seconds(shared, 12, {&first, &second});
  CHECK_FALSE(second.job.try_claim().has_value());
  pass_seconds(shared, 1, {&first, &second});
  CHECK(second.job.try_claim().has_value());
}

TEST_CASE("job ownership: progress is saved at most once in an interval") {
  SharedStore shared;
  JobNode node(shared);
  auto progress = claim_and_save(node, 7);
  const auto stored_next = [&] {
    return service::progress_of(shared.store->progress(), {"tenant"}, "job").next();
  };
  progress.set_next(8);
  const Deadline due = node.job.save(progress, 200ms);
  CHECK(stored_next() == 7);
  REQUIRE(due <= shared.now + 200ms);
  shared.now = due;
  CHECK(node.job.save(progress, 200ms) == no_deadline);
  CHECK(stored_next() == 8);
}

TEST_CASE(
    "job ownership: nodes agree on whose each job is, and take those of a node that resigns") {
  SharedStore shared;
  JobNode first(shared);
  JobNode second(shared);
  pass_seconds(shared, 1, {&first, &second});
  for (int job = 0; job < 20; ++job)
    CHECK(first.membership.is_ours(std::to_string(job)) !=
          second.membership.is_ours(std::to_string(job)));
  second.membership.resign();
  pass_seconds(shared, 1, {&first});
  for (int job = 0; job < 20; ++job) CHECK(first.membership.is_ours(std::to_string(job)));
}

}  // namespace busway::test
