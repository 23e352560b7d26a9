// The nats.c baseline, tuned for each load. For throughput it has asynchronous publishes with 4,000
// in flight and message IDs, and pulls of 1,000 with one acknowledgement for each pull. For latency
// it has SetSendAsap and a push consumer. It borrows Busway's encoder, which is faster than
// generated Protocol Buffers code, so that only the transport is compared.

#include <deque>
#include <fstream>
#include <span>

#include "base/text.h"
#include "base/uuid.h"
#include "bench/fleet.h"
#include "bench/natsc_client.h"
#include "bench/orders.h"
#include "bench/own_event_runs.h"
#include "bench/runs.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::bench {
namespace {

/// A stream, with one connection for all publishers and one for each subscriber.
struct Clients {
  Clients(const std::string& address, const Load& load) : publisher(address, stream, load) {
    publisher.create_stream();
    for (int i = 0; i < load.subscribers; ++i) {
      subscribers.emplace_back(address, stream, load).subscribe("s" + std::to_string(i));
    }
  }

  const std::string stream = "natsc-" + random_token();
  Client publisher;
  std::deque<Client> subscribers;
};

}  // namespace

Sample run_natsc(const std::string& address, const Load& load) {
  Clients clients(address, load);
  Traffic traffic(load);
  traffic.start();
  in_parallel(load.subscribers + load.publishers, [&](int i) {
    if (i < load.subscribers) {
      clients.subscribers[i].consume(
          [&](std::string_view data) { traffic.checker(i).take(EventAccess::view(data)); });
      return;
    }
    traffic.produce(i - load.subscribers, [&](const Envelope& envelope, const Payload& payload) {
      const Event event = encode_event(envelope, payload, Destination::bus);
      clients.publisher.publish(event.type(), event.id(), event.protobuf());
    });
    clients.publisher.flush();
  });
  Sample sample = traffic.finish();
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_partitioned(const std::string& address, std::int64_t events, int partitions) {
  const Load load{.events = events, .subscribers = 0};
  Clients clients(address, load);
  for (int i = 0; i < partitions; ++i) {
    clients.subscribers.emplace_back(address, clients.stream, load)
        .subscribe("s" + std::to_string(i), std::to_string(i));
  }
  const auto produce = [&](Orders& orders, const auto& use) {
    for (std::int64_t i = 0; i < events; ++i) {
      orders.next([&](const Envelope& envelope, const Payload& payload) {
        const Event event = encode_event(envelope, payload, Destination::bus);
        use(event, Orders::account_of(event) % partitions);
      });
    }
  };
  std::vector<std::int64_t> expected(partitions);
  Orders rehearsal;
  produce(rehearsal, [&](const Event&, std::size_t partition) { ++expected[partition]; });
  Orders orders;
  const Meter meter;
  in_parallel(partitions + 1, [&](int i) {
    if (i == partitions) {
      produce(orders, [&](const Event& event, std::size_t partition) {
        clients.publisher.publish(std::to_string(partition), event.id(), event.protobuf());
      });
      clients.publisher.flush();
      return;
    }
    std::vector<std::uint32_t> counts(10'000);
    const auto check = [&](std::string_view data) {
      const Event event = EventAccess::view(data);
      require_valid_run(Orders::count_in(event) == ++counts.at(Orders::account_of(event)),
                        "out of order");
    };
    clients.subscribers[i].consume(check, expected[i]);
  });
  Sample sample = meter.finish(events);
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_joined(const std::string& address, const OrderBook& book, std::int64_t events) {
  const std::int64_t joined = std::clamp(256 * 1024 / std::int64_t(book.json_bytes()), 1L, 512L);
  const std::int64_t messages = std::max<std::int64_t>(events / joined, 1);
  Clients clients(address, {.events = messages, .payload_bytes = joined * book.json_bytes()});
  OrderChecker checker(book);
  const Meter meter;
  in_parallel(2, [&](int i) {
    if (i == 0) {
      clients.subscribers[0].consume([&](std::string_view data) {
        while (!data.empty()) checker.take_text(take_until(data, '\0'));
      });
      return;
    }
    std::string data;
    for (std::int64_t message = 0; message < messages; ++message) {
      data.clear();
      for (std::int64_t k = 0; k < joined; ++k)
        (data += book.at(message * joined + k).json) += '\0';
      clients.publisher.publish("orders", std::to_string(message), data);
    }
    clients.publisher.flush();
  });
  Sample sample = meter.finish(messages * joined);
  checker.require(messages * joined);
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_fleet(const std::string& address, int processes, std::int64_t events_each) {
  Clients clients(address, {.events = processes * events_each});
  Fleet fleet({"nats.c", address, clients.stream}, processes, events_each);
  clients.subscribers[0].consume(
      [&](std::string_view data) { fleet.take(EventAccess::view(data)); });
  Sample sample = fleet.finish();
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_on_lines(const std::string& address, const std::string& file, std::int64_t lines) {
  Clients clients(address, {.events = lines});
  const rig::Scratch scratch;
  const Meter meter;
  in_parallel(2, [&](int i) {
    if (i == 0) {
      std::ofstream output(scratch.path("output"));
      clients.subscribers[0].consume([&](std::string_view line) { output << line << '\n'; });
      return;
    }
    std::ifstream input(file);
    std::int64_t number = 0;
    for (std::string line; std::getline(input, line);) {
      clients.publisher.publish("lines", std::to_string(++number), line);
    }
    clients.publisher.flush();
  });
  Sample sample = meter.finish(lines);
  clients.publisher.delete_stream();
  require_valid_run(rig::read_file(scratch.path("output")) == rig::read_file(file),
                    "other lines came out than went in");
  return sample;
}

}  // namespace busway::bench
