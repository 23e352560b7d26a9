#pragma once

#include <busway/options.h>

#include "bench/order_book.h"

// Runs on a user's own events. Each has one subscriber, and is checked and timed as in runs.h.
namespace busway::bench {

enum class OrderForm : std::uint8_t { json, described_struct, protobuf };

/// The subscriber decodes a struct or a message whole, and reads the first member of JSON.
Sample run_orders(const std::string& address, const OrderBook& book, OrderForm form,
                  std::int64_t events, const BusOptions& options = {});
/// Options with a JSON Schema for each of the orders' channels.
BusOptions with_order_schemas();
/// Each process publishes one confirmed event at a time.
Sample run_fleet(const std::string& address, int processes, std::int64_t events_each);

/// One thread that only parses.
Sample run_simdjson(const OrderBook& book, std::int64_t events);
Sample run_protobuf_parser(const OrderBook& book, std::int64_t events);
/// A Go channel of structs that encoding/json has written and then reads.
Sample run_go_json(const OrderBook& book, std::int64_t events);

/// A Valkey server of its own, with an append-only file that is synced each second, or always.
Sample run_valkey(const OrderBook& book, std::int64_t events);
Sample run_synced_valkey(const OrderBook& book, std::int64_t events);
/// nats.c, with up to 512 payloads joined in each message, and nothing checked or encoded.
Sample run_natsc_joined(const std::string& address, const OrderBook& book, std::int64_t events);
Sample run_natsc_fleet(const std::string& address, int processes, std::int64_t events_each);

}  // namespace busway::bench
