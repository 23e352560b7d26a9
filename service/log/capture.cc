#include "service/log/capture.h"

#include "base/thread.h"
#include "bus/delivery/log.h"
#include "service/config/captured_channels.h"

namespace busway::service {
namespace {

std::unique_ptr<CaptureGroup> make_group(Bus& bus, Admin* admin, Store& store, ConfigCache& config,
                                         CaptureHandler& handler, const ServiceOptions& options) {
  const auto find_needed = [&] { return channels_to_capture(*config.refresh(), options.capture); };
  return admin == nullptr ? capture_group_in_process(bus, std::ref(handler), find_needed)
                          : capture_group_on_jetstream(bus, *admin, store.progress(),
                                                       std::ref(handler), find_needed);
}

}  // namespace

Capture::Capture(Bus& bus, Admin* admin, Store& store, ConfigCache& config, CaptureHandler& handler,
                 const ServiceOptions& options)
    : config_(config),
      options_(options),
      group_(make_group(bus, admin, store, config, handler, options)) {
  // A node whose store cannot be written must still start, to serve reads. Its thread tries again.
  try {
    group_->reconcile(channels_to_capture(*config.current(), options.capture));
  } catch (const Error& error) {
    if (store.is_writable()) throw;
    report(options.logger, LogLevel::warning, "capture has not started: {}", error.what());
  }
  thread_ = start_thread("busway-capture", [this](const std::stop_token& stop) { run(stop); });
}

void Capture::include(const Filter& filter) {
  const CaptureGroup::Channels channels = bus_channels_of(filter);
  if (channels.empty()) return;
  const MutexLock lock(mutex_);
  if (is_stopped_) fail(ErrorCode::closed, "the service is stopping");
  group_->include(channels);
}

void Capture::stop(std::chrono::milliseconds timeout) {
  thread_.request_stop();
  const MutexLock lock(mutex_);
  is_stopped_ = true;
  group_->leave(timeout);
}

void Capture::run(const std::stop_token& stop) {
  ConfigSnapshotPtr seen;
  CaptureGroup::Channels needed;
  std::string last_failure;
  while (sleep_until(deadline_after(500ms), stop)) {
    try {
      // During an outage this waits here, where closing the store ends the wait.
      if (const ConfigSnapshotPtr snapshot = config_.refresh(); snapshot != seen) {
        needed = channels_to_capture(*snapshot, options_.capture);
        seen = snapshot;
      }
      const MutexLock lock(mutex_);
      if (!is_stopped_) group_->reconcile(needed);
      last_failure.clear();
    } catch (const Error& error) {
      if (config_.is_reachable() && std::exchange(last_failure, error.what()) != error.what())
        report(options_.logger, LogLevel::warning, "capture's channels were not updated: {}",
               error.what());
    }
  }
}

}  // namespace busway::service
