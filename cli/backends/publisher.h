#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <busway/event.h>

#include "cli/common/bus_or_service.h"
#include "cli/common/input.h"
#include "client/event_uploader.h"

namespace busway::cli {

/// What `pub` fills in where its input leaves it out.
struct EventDefaults {
  /// If this is set, the input holds bare payloads for this channel.
  std::string type;
  std::string tenant;
  std::string source;
};

/// Where `pub` sends events: a bus or a service.
class Publisher {
 public:
  virtual ~Publisher() = default;

  /// Reads one JSON value. The event is valid until the next call. Throws Error.
  virtual Event parse(std::string_view text) = 0;
  /// Queues the event that `parse` returned last. Throws std::runtime_error.
  virtual void publish(const Event& event, const InputLocation& location) = 0;
  /// Makes sure that no queued event waits for more input. Throws std::runtime_error.
  virtual void before_waiting() {}
  /// Waits for the outcome of every queued event, and returns the error if any failed.
  virtual std::optional<std::string> finish() = 0;

  [[nodiscard]] virtual client::PublishCounts counts() const = 0;
};

std::unique_ptr<Publisher> open_publisher(const Target& target, const EventDefaults& defaults);

/// The time at which events are due, or their delay.
using Due = std::variant<Time, std::chrono::milliseconds>;

/// Schedules events on a bus, and prints the ID of each once it is stored.
std::unique_ptr<Publisher> open_scheduling_publisher(const Target& target,
                                                     const EventDefaults& defaults, const Due& due);

}  // namespace busway::cli
