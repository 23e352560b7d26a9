#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <busway/time.h>

#include "cli/common/bus_or_service.h"

namespace busway::cli {

/// The flags of `dlq` that choose dead letters.
struct DlqArguments {
  /// A subscriber of the bus, or the ID or name of a webhook subscription.
  std::string subscriber;
  std::string id;
  std::optional<std::size_t> limit;
  bool denied = false;
  /// For a redrive: a file that has the corrected payload.
  std::string payload_file;
};

/// What the table of `dlq` shows of a dead letter.
struct DeadLetterSummary {
  std::string id;
  std::string subscriber;
  std::string channel;
  std::string event_id;
  std::uint64_t attempts = 0;
  Time last_failure;
  std::string reason;
};

/// The dead letters that `dlq` has chosen, of a bus or a service.
class DeadLetters {
 public:
  virtual ~DeadLetters() = default;

  virtual std::vector<DeadLetterSummary> summaries() = 0;
  /// Prints them as a JSON array. A bus and a service each have their own JSON form.
  virtual void print_as_json() = 0;

  /// Counts them, and limits a later `purge` to the ones that were counted.
  virtual std::uint64_t count_and_pin() = 0;
  /// Each returns how many dead letters it acted on.
  virtual std::uint64_t purge() = 0;
  virtual std::uint64_t redrive() = 0;
};

/// Throws UsageError on arguments that the target does not support.
std::unique_ptr<DeadLetters> open_dead_letters(const Target& target, const DlqArguments& arguments);

}  // namespace busway::cli
