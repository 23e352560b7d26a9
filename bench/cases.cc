#include <fmt/format.h>

#include <memory>
#include <optional>

#include "bench/harness.h"
#include "bench/runs.h"
#include "tests/support/nats_server.h"

namespace busway::bench {
namespace {

class Catalog {
 public:
  explicit Catalog(Settings settings) : settings_(std::move(settings)) {}

  std::vector<Case> all() {
    for (const bool with_schemas : {false, true}) {
      with_schemas_ = with_schemas;
      for (const auto& [publishers, subscribers] : {std::pair(1, 1), {1, 4}, {4, 1}}) {
        against_go({.publishers = publishers, .subscribers = subscribers});
      }
      against_natsc("one-channel", {});
      against_natsc("mixed", {.mixed = true});
    }
    against_jq("validate", {"validate"});
    for (const char* format : {"cloudevents", "a3s", "envelope"}) {
      against_jq(std::string("convert-to-") + format, {"convert", "--to", format});
    }
    for (const bool by_subject : {false, true}) {
      const auto matching = [by_subject, load = sized({}, 2e6)](int triggers) {
        return [=] { return run_matching(triggers, by_subject, load.events); };
      };
      cases_.push_back({fmt::format("inproc/10000-triggers/by-{}", by_subject ? "subject" : "type"),
                        "events/s",
                        matching(10'000),
                        {{"10 triggers", matching(10)}}});
    }
    cases_.push_back({"inproc/vs-jetstream",
                      "events/s",
                      [load = sized({}, 5e6)] { return run_busway("inproc://", load); },
                      {{"Busway on JetStream", [address = server(), load = sized({}, 2e6)] {
                          return run_busway(address(), load);
                        }}}});
    return std::move(cases_);
  }

 private:
  // The faster side gets more events, so that each run lasts long enough to time.
  [[nodiscard]] Load sized(Load load, double events) const {
    load.events = std::max<std::int64_t>(std::int64_t(events * settings_.scale), load.publishers);
    return load;
  }

  // The server starts when a case first needs it.
  [[nodiscard]] std::function<std::string()> server() const {
    return [given = settings_.nats, own = server_] {
      if (!given.empty()) return given.ends_with('/') ? given : given + '/';
      return (*own ? **own : own->emplace()).address();
    };
  }

  void against_go(const Load& shape) {
    Case benchmark{fmt::format("inproc/{}/{}-to-{}", with_schemas_ ? "schemas" : "go",
                               shape.publishers, shape.subscribers),
                   "events/s",
                   [load = sized(shape, 5e6), schemas = with_schemas_] {
                     return run_busway("inproc://", load, schemas);
                   },
                   {}};
    for (const char* variant : {"value", "pointer"}) {
      benchmark.baselines.push_back(
          {fmt::format("Go channels by {}", variant),
           [variant, load = sized(shape, 1.5e6)] { return run_go_channels(variant, load); }});
    }
    cases_.push_back(std::move(benchmark));
  }

  void against_natsc(const std::string& name, const Load& shape) {
    const auto address = server();
    cases_.push_back(
        {fmt::format("jetstream/{}{}", with_schemas_ ? "schemas/" : "", name),
         "events/s",
         [address, load = sized(shape, 3e6), schemas = with_schemas_] {
           return run_busway(address(), load, schemas);
         },
         {{"nats.c", [address, load = sized(shape, 3e5)] { return run_natsc(address(), load); }}}});
  }

  void against_jq(const std::string& name, std::vector<std::string> words) {
    words.insert(words.begin(), sibling_program("busway"));
    const auto on_file = [scratch = scratch_,
                          events = sized({}, 1e6).events](const std::vector<std::string>& command) {
      return [=] {
        const std::string file = scratch->path("events.jsonl");
        if (!std::filesystem::exists(file))
          scratch->write("events.jsonl", rig::sample_lines(events));
        return run_on_file(command, file, events);
      };
    };
    cases_.push_back(
        {"cli/" + name, "events/s", on_file(words), {{"jq -c .", on_file({"jq", "-c", "."})}}});
  }

  Settings settings_;
  bool with_schemas_ = false;
  std::shared_ptr<rig::Scratch> scratch_ = std::make_shared<rig::Scratch>();
  std::shared_ptr<std::optional<rig::NatsServer>> server_ =
      std::make_shared<std::optional<rig::NatsServer>>();
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> all_cases(const Settings& settings) { return Catalog(settings).all(); }

}  // namespace busway::bench
