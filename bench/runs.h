#pragma once

#include <string>
#include <vector>

#include <busway/options.h>

#include "bench/load.h"

// Each of these does one run and checks it. Time runs from the first publish to the last handled
// and acknowledged event. An `address` is inproc:// or ends in a slash, and each run on NATS gets
// streams of its own, which it deletes.
namespace busway::bench {

/// Through the public API.
Sample run_busway(const std::string& address, const Load& load, const BusOptions& options = {});
/// A subscriber that lists one of the load's channels. Its figure counts all that is published.
Sample run_narrow_subscriber(const std::string& address, const Load& load);
/// Four workers, with the channel as the key.
Sample run_keyed_workers(const std::string& address, const Load& load);
/// A broker with a trigger and a sink for each of the load's channels.
Sample run_broker(const std::string& address, const Load& load);
/// A subscriber that rejects every event.
Sample run_dead_letters(const std::string& address, const Load& load);
/// Broker::matches against this many triggers, of which each event matches one.
Sample run_matching(int triggers, bool by_subject, std::int64_t events);

/// nats.c, an event a message.
Sample run_natsc(const std::string& address, const Load& load);
/// nats.c on orders, with a subject, a consumer and a thread for each partition of the accounts.
Sample run_natsc_partitioned(const std::string& address, std::int64_t events, int partitions);
/// nats.c, moving the lines of a file to another, unparsed.
Sample run_natsc_on_lines(const std::string& address, const std::string& file, std::int64_t lines);
/// nats.go, an event a message, with one publisher and one subscriber.
Sample run_natsgo(const std::string& address, const Load& load);

enum class Sockets : std::uint8_t { pub_sub, push_pull };
Sample run_zeromq(Sockets sockets, const Load& load);

/// A Go channel for each subscriber. `variant` is how the event travels: value or pointer.
Sample run_go_channels(const std::string& variant, const Load& load);

/// `busway pub` of a file, into `busway sub`.
Sample run_pub_into_sub(const std::string& address, const std::string& file, std::int64_t lines);
/// A program that reads `events` events from a file, and whose output is discarded.
Sample run_on_file(const std::vector<std::string>& command, const std::string& file,
                   std::int64_t events);

/// The path of a program that was built beside this one.
std::string sibling_program(const std::string& name);

}  // namespace busway::bench
