// The cases that have a speed target, and their close variants.

#include <fmt/format.h>

#include <array>
#include <span>

#include <busway/schemas.h>

#include "bench/contenders.h"

namespace busway::bench {
namespace {

const std::vector<std::string> percentiles{"/p50", "/p99", "/p99.9"};
constexpr Load mixed{.kind = Load::Kind::mixed};

std::string name_of(const Load& shape) {
  if (shape.kind == Load::Kind::mixed) return "mixed";
  return fmt::format("{}-to-{}", shape.publishers, shape.subscribers);
}

BusOptions with_schemas() {
  auto schemas = std::make_shared<SchemaRegistry>();
  for (int i = 0; i < 100; ++i) {
    schemas->add({.type = "order." + std::to_string(i), .required = {"id"}});
  }
  return {.schemas = schemas};
}

void add_deployments(const Settings& settings, Cases& cases) {
  const auto add = [&](const char* name, const Address& address, double events, double target,
                       std::vector<Contender> baselines) {
    cases.push_back({fmt::format("jetstream/{}", name), "events/s",
                     busway_on(address, settings.sized({}, events)), std::move(baselines), target});
  };
  const auto both_clients = [&](const Address& address, double events, const char* note) {
    const Load load = settings.sized({}, events);
    return std::vector<Contender>{
        natsc_on(address, load, fmt::format("nats.c{}", note)),
        {fmt::format("nats.go{}", note), [=] { return run_natsgo(address(), load); }}};
  };
  const Address cluster = own_servers({.three_replicas = true});
  add("3-replicas", cluster, 1e6, 6, both_clients(cluster, 5e4, ""));
  add("fsync", own_servers({.sync_always = true}), 1.5e6, 8,
      both_clients(own_servers({}), 8e4, ", no fsync"));
  const Address safest =
      own_servers({.minor_version = 15, .three_replicas = true, .sync_always = true});
  add("3-replicas-fsync", safest, 1e6, 8, {natsc_on(safest, settings.sized({}, 4e4))});
}

}  // namespace

void add_inproc_cases(const Settings& settings, Cases& cases) {
  constexpr std::array shapes{Load{}, Load{.subscribers = 4}, Load{.publishers = 4},
                              Load{.publishers = 4, .subscribers = 4}, mixed};
  const auto busway = [&](const Load& shape, const BusOptions& options = {}) {
    return busway_on(in_process, settings.sized(shape, shape.kind == mixed.kind ? 3e6 : 6e6),
                     options);
  };
  for (const Load& shape : shapes) {
    cases.push_back({"inproc/go/" + name_of(shape), "events/s", busway(shape),
                     go_channels(settings.sized(shape, 1.5e6)), 1});
  }
  for (const Load& shape : shapes) {
    cases.push_back({"inproc/zeromq/" + name_of(shape), "events/s", busway(shape),
                     zeromq(settings.sized(shape, 8e5 / shape.subscribers)), 4});
  }
  for (const Load& shape : std::span(shapes).first(3)) {
    cases.push_back({"inproc/schemas/" + name_of(shape), "events/s", busway(shape, with_schemas()),
                     go_channels(settings.sized(shape, 1.5e6)), 1});
  }
  const Load paced = settings.sized({.rate = 10'000}, 5000);
  cases.push_back(
      {"inproc/latency", "µs", busway_on(in_process, paced), zeromq(paced), {}, percentiles});
  cases.push_back(
      {"inproc/vs-jetstream",
       "events/s",
       busway({}),
       {{"Busway on JetStream", busway_on(settings.server(), settings.sized({}, 1e6))}}});
}

void add_jetstream_cases(const Settings& settings, Cases& cases) {
  const Address address = settings.server();
  for (const auto& [name, shape, target] :
       {std::tuple("one-channel", Load{}, 10), {"mixed", mixed, 6}}) {
    const Load ours = settings.sized(shape, 2e6);
    const Load theirs = settings.sized(shape, 8e4);
    const Contender natsgo{"nats.go", [=] { return run_natsgo(address(), theirs); }};
    cases.push_back({fmt::format("jetstream/{}", name),
                     "events/s",
                     busway_on(address, ours),
                     {natsc_on(address, theirs), natsgo},
                     target});
    cases.push_back({fmt::format("jetstream/schemas/{}", name),
                     "events/s",
                     busway_on(address, ours, with_schemas()),
                     {natsc_on(address, theirs)},
                     target});
  }
  const auto add = [&](const char* name, const Load& shape, double ours, double theirs,
                       double target) {
    cases.push_back({fmt::format("jetstream/{}", name),
                     "events/s",
                     busway_on(address, settings.sized(shape, ours)),
                     {natsc_on(address, settings.sized(shape, theirs))},
                     target});
  };
  add("confirmed/64-threads", {.publishers = 64, .confirmed = true}, 1e5, 3e4, 2);
  add("confirmed/1-thread", {.confirmed = true}, 8000, 8000, 0.95);
  add("256-KiB", {.kind = Load::Kind::bytes, .payload_bytes = 256 * 1024}, 1000, 1000, 0.9);
  const Load paced = settings.sized({.rate = 1000}, 2000);
  cases.push_back({"jetstream/latency",
                   "µs",
                   busway_on(address, paced),
                   {natsc_on(address, paced, "nats.c, SetSendAsap")},
                   0.95,
                   percentiles});
  // The settings of a user's own server cannot be varied.
  if (settings.nats.empty()) add_deployments(settings, cases);
}

void add_cli_cases(const Settings& settings, Cases& cases) {
  // The file is written when a run first needs it.
  const auto on_file = [&, scratch = std::make_shared<rig::Scratch>()](double events,
                                                                       const auto& run) {
    return [scratch, run, lines = settings.sized({}, events).events] {
      const std::string name = fmt::format("{}.jsonl", lines);
      if (!std::filesystem::exists(scratch->path(name))) {
        scratch->write(name, rig::sample_lines(lines));
      }
      return run(scratch->path(name), lines);
    };
  };
  const auto through = [address = settings.server()](auto run) {
    return [=](const std::string& file, std::int64_t lines) { return run(address(), file, lines); };
  };
  cases.push_back({"cli/pub-into-sub",
                   "events/s",
                   on_file(5e5, through(run_pub_into_sub)),
                   {{"nats.c, unparsed", on_file(8e4, through(run_natsc_on_lines))}},
                   3});
  const auto against_jq = [&](const std::string& name, std::vector<std::string> words) {
    words.insert(words.begin(), sibling_program("busway"));
    const auto jq = std::bind_front(run_on_file, std::vector<std::string>{"jq", "-c", "."});
    cases.push_back({"cli/" + name,
                     "events/s",
                     on_file(5e5, std::bind_front(run_on_file, words)),
                     {{"jq -c .", on_file(8e4, jq)}}});
  };
  against_jq("validate", {"validate"});
  for (const char* format : {"cloudevents", "a3s", "envelope"}) {
    against_jq(fmt::format("convert-to-{}", format), {"convert", "--to", format});
  }
}

}  // namespace busway::bench
