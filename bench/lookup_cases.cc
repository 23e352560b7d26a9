// How long it takes to find one event in a large log.

#include "bench/cases.h"
#include "bench/own_service.h"

namespace busway::bench {
namespace {

/// A service whose log is filled once, for all the runs of a case.
class LargeLog {
 public:
  LargeLog(Address address, std::int64_t events) : address_(std::move(address)), events_(events) {}

  /// Follows a search to the end of the log, and returns the milliseconds that this took.
  Sample search(const std::string& query, std::size_t expected) {
    if (!service_) fill();
    const rig::Stopwatch stopwatch;
    std::size_t found = 0;
    std::string cursor;
    do {
      const json::value page = service_->call(
          "GET", fmt::format("{}/events?{}&cursor={}", rig::module_path, query, cursor));
      found += page.at("items").as_array().size();
      cursor = page.at("cursor").as_string();
    } while (!cursor.empty());
    if (found != expected)
      throw std::runtime_error("a run is void: the search found another number");
    return {1000 * stopwatch.seconds()};
  }

  static constexpr std::string_view newest_id = "the-newest";

 private:
  void fill() {
    constexpr std::int64_t events_at_once = 100'000;
    service_.emplace(address_());
    for (std::int64_t left = events_; left > 0; left -= events_at_once) {
      const Posting posting{.events = std::min(left, events_at_once),
                            .kind = Posting::Kind::orders};
      service_->post(service_->requests_for(posting), posting);
    }
    service_->call("POST", "/v1/events", {{"ID", newest_id}, {"Type", "order.paid"}});
  }

  const Address address_;
  const std::int64_t events_;
  std::optional<OwnService> service_;
};

}  // namespace

void add_lookup_cases(const Settings& settings, Cases& cases) {
  const Address single_node = [] { return ""; };
  for (const auto& [mode, address] :
       {std::pair(std::string("single-node"), single_node), {"nats", settings.server()}}) {
    const auto log = std::make_shared<LargeLog>(address, settings.sized({}, 2'000'000).events);
    cases.push_back(
        {"service/lookup/" + mode,
         "ms",
         [log] { return log->search(fmt::format("id={}", LargeLog::newest_id), 1); },
         {{"a search by subject", [log] { return log->search("subject=nobody", 0); }}}});
  }
}

}  // namespace busway::bench
