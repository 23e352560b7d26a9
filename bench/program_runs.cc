#include <fmt/format.h>

#include <busway/busway.h>

#include "bench/own_event_runs.h"
#include "bench/own_namespace.h"
#include "bench/runs.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::bench {
namespace {

// The program times itself, which leaves its start-up out.
Sample run_go(const Load& load, std::vector<std::string> arguments,
              const std::string& input_file = "/dev/null") {
  arguments.insert(arguments.begin(), {sibling_program("busway-bench-go"),
                                       fmt::format("-events={}", load.events_per_publisher()),
                                       fmt::format("-publishers={}", load.publishers),
                                       fmt::format("-subscribers={}", load.subscribers)});
  Meter meter;
  rig::Process process({.arguments = arguments, .input_file = input_file});
  meter.await({&process});
  Sample sample = meter.finish(load.total());
  sample.figures = {std::stod(process.output())};
  return sample;
}

}  // namespace

std::string sibling_program(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / name;
}

Sample run_go_channels(const std::string& variant, const Load& load) {
  return run_go(load,
                {"-run=" + variant, fmt::format("-mixed={}", load.kind == Load::Kind::mixed)});
}

Sample run_go_json(const OrderBook& book, std::int64_t events) {
  std::string lines;
  for (const OrderBook::Entry& entry : book.entries()) (lines += entry.json) += '\n';
  const rig::Scratch scratch;
  return run_go({.events = events}, {"-run=json"}, scratch.write("orders", lines));
}

Sample run_natsgo(const std::string& address, const Load& load) {
  Load cycle = load;
  cycle.events = std::min<std::int64_t>(load.events, 4096);
  std::string messages;
  Traffic(cycle).produce(0, [&](const Envelope& envelope, const Payload& payload) {
    const Event event = encode_event(envelope, payload, Destination::bus);
    messages += fmt::format("{} {}\n{}", event.type(), event.protobuf().size(), event.protobuf());
  });
  const rig::Scratch scratch;
  return run_go(load, {"-run=nats", "-server=" + address.substr(0, address.rfind('/'))},
                scratch.write("messages", messages));
}

Sample run_pub_into_sub(const std::string& address, const std::string& file, std::int64_t lines) {
  return in_own_namespace(address, [&](const std::string& own) {
    // As for the baseline, the stream and the consumer are there before the clock starts.
    open(own)->subscribe({.name = "bench"}, [](const Event&) {}).unsubscribe();
    const std::string program = sibling_program("busway");
    Meter meter;
    rig::Process sub(
        {{program, "sub", "--nats", own, "--name", "bench", "--count", std::to_string(lines)}});
    rig::Process pub({{program, "pub", "--nats", own, file}});
    meter.await({&pub, &sub});
    Sample sample = meter.finish(lines);
    require_valid_run(sub.output() == rig::read_file(file), "other lines came out than went in");
    return sample;
  });
}

Sample run_on_file(const std::vector<std::string>& command, const std::string& file,
                   std::int64_t events) {
  Meter meter;
  rig::Process process({.arguments = command, .input_file = file, .output_file = "/dev/null"});
  meter.await({&process});
  return meter.finish(events);
}

}  // namespace busway::bench
