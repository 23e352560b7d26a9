#include <fmt/format.h>

#include <random>

#include <busway/broker.h>
#include <busway/busway.h>

#include "bench/runs.h"

namespace busway::bench {

Sample run_matching(int triggers, bool by_subject, std::int64_t events) {
  const auto bus = open("inproc://");
  Broker broker(*bus);
  for (int i = 0; i < triggers; ++i) {
    Filter filter{.type = fmt::format("order.kind{:05}", by_subject ? 0 : i)};
    if (by_subject) filter.pattern = fmt::format("shop.s{:05}.*", i);
    broker.add({fmt::format("t{}", i), filter, failing_sink()});
  }
  // As many different events for few triggers as for many, spread over all of them.
  std::mt19937 random(1);  // NOLINT(cert-msc*): every run is the same
  std::vector<Event> samples;
  samples.reserve(10'000);
  while (samples.size() < 10'000) {
    const std::size_t i = random() % triggers;
    samples.emplace_back(Envelope{.type = fmt::format("order.kind{:05}", by_subject ? 0 : i),
                                  .subject = fmt::format("shop.s{:05}.till", i)});
  }
  std::size_t matched = 0;
  const Meter meter;
  for (std::int64_t i = 0; i < events; ++i)
    matched += broker.matches(samples[i % samples.size()]).size();
  Sample sample = meter.finish(events);
  require_valid_run(std::cmp_equal(matched, events), "events were matched wrongly");
  return sample;
}

}  // namespace busway::bench
