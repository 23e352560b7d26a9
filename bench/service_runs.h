#pragma once

#include <cstdint>
#include <string>

#include "bench/meter.h"

// Each of these does one run and checks it. `nats` ends in a slash, or is empty for a single node.
// The service is a process of its own, with default settings and an empty store.
namespace busway::bench {

struct Posting {
  enum class Kind : std::uint8_t { mixed, random_ids, cloudevents, durable, orders };

  std::int64_t events = 0;
  int per_request = 500;
  int connections = 4;
  Kind kind = Kind::mixed;
  /// The requests go to each in turn.
  int tenants = 1;
};

Sample run_intake(const std::string& nats, const Posting& posting);
/// From a backlog, or a replay, until the receiver has each event from each subscription.
Sample run_webhooks(const std::string& nats, const Posting& posting, int subscriptions,
                    bool as_replay);
/// From the first publish on the bus until the log has them all.
Sample run_capture(const std::string& nats, std::int64_t events);

/// The same events in a table with unique IDs, a commit each, with WAL and synchronous=FULL.
Sample run_sqlite(const Posting& posting);
/// nats.c, with a subject for each ID that must have no earlier message, and 4,000 in flight.
Sample run_natsc_once_each(const std::string& nats, const Posting& posting);
/// Two threads that each sign, connect, post, read and close, and store nothing.
Sample run_serial_senders(std::int64_t events);

}  // namespace busway::bench
