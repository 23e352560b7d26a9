// A user's own events: orders on 20 channels with 10,000 subjects, as JSON, as a struct and as a
// Protocol Buffers message.

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/text.h"
#include "bench/contenders.h"
#include "bench/own_event_runs.h"

namespace busway::bench {
namespace {

/// Makes the contenders for one shape of orders. Each takes a number of events of the usual size,
/// and runs fewer if they are larger.
class OrderRuns {
 public:
  OrderRuns(const Settings& settings, const OrderShape& shape)
      : shape_(shape), scale_(settings.scale / std::max(1.0, double(shape.bytes) / 400)) {}

  template <class Function>
  [[nodiscard]] Run of(double events, const Function& run) const {
    return [shape = shape_, count = std::max<std::int64_t>(std::int64_t(events * scale_), 1), run] {
      return run(OrderBook(shape), count);
    };
  }

  [[nodiscard]] Run busway(const Address& address, double events, OrderForm form = OrderForm::json,
                           const BusOptions& options = {}) const {
    return of(events, [=](const OrderBook& book, std::int64_t count) {
      return run_orders(address(), book, form, count, options);
    });
  }
  [[nodiscard]] Contender valkey() const { return {"Valkey streams", of(2e5, run_valkey)}; }
  [[nodiscard]] Contender simdjson() const { return {"simdjson alone", of(2e6, run_simdjson)}; }

 private:
  OrderShape shape_;
  double scale_;
};

// Four threads for each core keep the scheduler busy while `run` runs.
Run beside_busy_threads(const Run& run) {
  return [run] {
    std::vector<std::jthread> threads(std::size_t{4} * std::thread::hardware_concurrency());
    for (std::jthread& thread : threads) {
      thread = start_thread("bench-busy", [](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
    }
    return run().figures[0];
  };
}

void add_inproc_orders(const OrderRuns& runs, Cases& cases) {
  cases.push_back(
      {"inproc/own/json", "events/s", runs.busway(in_process, 2e6), {runs.simdjson()}, 0.6});
  cases.push_back({"inproc/own/struct",
                   "events/s",
                   runs.busway(in_process, 1e6, OrderForm::described_struct),
                   {{"Go, encoding/json", runs.of(1e5, run_go_json)}},
                   5});
  cases.push_back({"inproc/own/protobuf",
                   "events/s",
                   runs.busway(in_process, 1e6, OrderForm::protobuf),
                   {{"parsing alone", runs.of(1e6, run_protobuf_parser)}},
                   0.85});
  cases.push_back({"inproc/own/schemas",
                   "events/s",
                   runs.busway(in_process, 1e6, OrderForm::json, with_order_schemas()),
                   {{"no schemas", runs.busway(in_process, 1e6)}},
                   0.5});
}

void add_jetstream_orders(const Settings& settings, const OrderRuns& runs, Cases& cases) {
  const Address address = settings.server();
  const Run plain = runs.busway(address, 1e6);
  const auto add = [&](std::string_view name, Run busway, Contender baseline,
                       std::optional<double> target = {}) {
    cases.push_back({fmt::format("jetstream/own/{}", name),
                     "events/s",
                     std::move(busway),
                     {std::move(baseline)},
                     target});
  };
  add("json", plain, runs.valkey(), 5);
  add("struct", runs.busway(address, 5e5, OrderForm::described_struct), runs.valkey());
  add("protobuf", runs.busway(address, 5e5, OrderForm::protobuf), runs.valkey());
  const auto joined = [address](const OrderBook& book, std::int64_t count) {
    return run_natsc_joined(address(), book, count);
  };
  add("vs-joined", plain, {"nats.c, joined by hand", runs.of(1e6, joined)}, 0.75);
  add("schemas", runs.busway(address, 1e6, OrderForm::json, with_order_schemas()),
      {"no schemas", plain}, 0.5);
  const BusOptions encrypted{.encryption_keys = {base64_encode(random_bytes(aes_key_bytes))}};
  add("encrypted", runs.busway(address, 1e6, OrderForm::json, encrypted), {"not encrypted", plain},
      0.85);
  add("compressed", runs.busway(address, 1e6, OrderForm::json, {.compress = true}),
      {"not compressed", plain});
  add("busy-host", beside_busy_threads(runs.busway(address, 3e5)),
      {"Valkey streams", beside_busy_threads(runs.of(5e4, run_valkey))});
  const std::int64_t each = settings.sized({}, 400).events;
  add(
      "50-publishers", [=] { return run_fleet(address(), 50, each); },
      {"nats.c", [=] { return run_natsc_fleet(address(), 50, each); }}, 0.95);
  if (!settings.nats.empty()) return;
  const Address cluster = own_servers({.three_replicas = true});
  add("3-replicas-compressed", runs.busway(cluster, 6e5, OrderForm::json, {.compress = true}),
      {"not compressed", runs.busway(cluster, 3e5)}, 1.8);
}

}  // namespace

void add_own_event_cases(const Settings& settings, Cases& cases) {
  const OrderRuns usual(settings, {});
  add_inproc_orders(usual, cases);
  add_jetstream_orders(settings, usual, cases);
  const Address address = settings.server();
  for (const auto& [size, bytes] : {std::pair("100-B", 100U), {"2-KB", 2000}, {"50-KB", 50'000}}) {
    for (const bool is_indented : {false, true}) {
      const OrderRuns runs(settings, {bytes, is_indented});
      const std::string name = fmt::format("sizes/{}{}", size, is_indented ? "-indented" : "");
      cases.push_back(
          {"inproc/" + name, "events/s", runs.busway(in_process, 1e6), {runs.simdjson()}});
      cases.push_back(
          {"jetstream/" + name, "events/s", runs.busway(address, 5e5), {runs.valkey()}});
    }
  }
}

}  // namespace busway::bench
