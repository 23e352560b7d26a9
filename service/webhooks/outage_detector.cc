#include "service/webhooks/outage_detector.h"

#include "base/jitter.h"

namespace busway::service {
namespace {

using RunFailure = stored::EndpointHealth::Failure;

constexpr int events_for_outage = 5;
// Events that fail again after their outage has ended are probably at fault themselves. If they
// counted like the others, they would begin one outage after another and never become dead letters.
constexpr int events_for_repeated_outage = 100;

}  // namespace

bool concerns_endpoint(const AttemptResult& outcome) {
  const int status = outcome.status;
  if (status == 0) return !outcome.blocked;
  return status == 401 || status == 403 || status == 404 || status == 405 || status == 408 ||
         status / 100 == 5;
}

void OutageDetector::note_start() {
  if (is_failing()) wait_ = std::max(first_wait, std::min(2 * wait_, longest_wait_));
}

void OutageDetector::note_success() {
  health_.clear_failing_since();
  health_.clear_run();
  reset_backoff();
}

void OutageDetector::note_failure(const stored::Delivery& delivery, bool is_dead, Deadline now) {
  if (!is_failing()) extend_run(delivery, is_dead);
  if (!is_failing()) return;
  last_failure_ = delivery.last_attempt();
  next_probe_ = now + jittered(wait_, 0.8, 1.2);
}

void OutageDetector::extend_run(const stored::Delivery& delivery, bool is_dead) {
  auto& run = *health_.mutable_run();
  const auto known = std::ranges::find_if(run, [&](const RunFailure& failure) {
    return failure.seq() == delivery.seq() && failure.replay() == delivery.replay();
  });
  RunFailure& failure = known == run.end() ? *run.Add() : *known;
  failure.set_seq(delivery.seq());
  failure.set_replay(delivery.replay());
  failure.set_met_outage(delivery.met_outage());
  const bool is_outage =
      std::ranges::count(run, false, &RunFailure::met_outage) >= events_for_outage ||
      run.size() >= events_for_repeated_outage;
  failure.set_is_dead(is_dead && !is_outage);
  if (!is_outage) return;
  health_.set_failing_since(delivery.last_attempt());
  for (const RunFailure& earlier : run) {
    if (earlier.is_dead()) *health_.add_to_requeue() = earlier;
  }
  run.Clear();
}

void OutageDetector::reset_backoff() {
  wait_ = first_wait;
  next_probe_ = {};
  last_failure_ = 0;
}

}  // namespace busway::service
