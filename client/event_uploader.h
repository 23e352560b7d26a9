#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/service_client.h"

namespace busway::client {

struct PublishCounts {
  std::uint64_t stored = 0;
  /// How many of the stored events were there already.
  std::uint64_t duplicates = 0;
  /// Events that were sent but not confirmed, so they may or may not be stored.
  std::uint64_t unconfirmed = 0;
};

/// Publishes any number of events in order, in requests of about 1 MiB, and retries temporary
/// errors. Each event must have an ID, so that sending it again is safe.
///
/// A failure is a std::runtime_error, which begins with the event's label if one event caused it.
/// The events before a refused one are stored.
class EventUploader {
 public:
  /// `timeout` limits the retries of each request.
  EventUploader(ServiceClient& service, std::chrono::milliseconds timeout)
      : service_(service), timeout_(timeout) {}

  /// Makes the client act as this tenant. If that is a change, it sends the queued events first.
  void switch_tenant(std::string_view tenant);
  /// Queues one line of JSON. `label` names the event in errors, as "orders.jsonl:3" does.
  void add(std::string_view line, std::string label);
  void flush();

  [[nodiscard]] const PublishCounts& counts() const { return counts_; }

 private:
  struct QueuedEvent {
    /// Where the event begins in `lines_`.
    std::size_t offset;
    std::string label;
  };

  void upload(const std::string& lines, std::span<const QueuedEvent> events);
  std::vector<Receipt> publish_with_retries(const std::string& lines);

  ServiceClient& service_;
  const std::chrono::milliseconds timeout_;
  bool has_reached_service_ = false;
  std::string lines_;
  std::vector<QueuedEvent> queued_;
  PublishCounts counts_;
};

}  // namespace busway::client
