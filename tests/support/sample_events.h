#pragma once

#include <cstdint>
#include <string>

#include <busway/event.h>
#include <busway/payloads.h>

namespace busway::rig {

inline constexpr unsigned live_channels = 9;
inline constexpr Time sample_time{1'780'000'000, 123'456'789};

// Flattened, or the benchmark would count a strlen for each literal.
[[gnu::flatten]] inline CostSample sample_cost(std::int64_t number, std::int64_t publisher = 0) {
  return {.provider_ref = "north",
          .model_ref = "large-4",
          .input_tokens = number,
          .output_tokens = publisher,
          .cost_micro_usd = number * 3,
          .occurred_at = sample_time};
}

/// Which of the live channels event `number` is on. The choice is repeatable, and has no short
/// cycle.
constexpr unsigned channel_of_sample(std::uint64_t number) {
  std::uint64_t mixed = (number + 1) * 0x9E3779B97F4A7C15U;
  mixed = (mixed ^ mixed >> 31U) * 0xBF58476D1CE4E5B9U;
  return static_cast<unsigned>(mixed >> 32U) % live_channels;
}

/// Calls `use` with a valid payload of that channel, built afresh, that carries the number.
template <class Function>
[[gnu::flatten]] void with_sample(unsigned channel, std::int64_t number, Function use) {
  const auto text = [&] { return std::to_string(number); };
  switch (channel) {
    case 0: return use(sample_cost(number));
    case 1:
      return use(EdgeObservation{"agent",
                                 text(),
                                 "postgres.table",
                                 "public.orders",
                                 "read",
                                 "pg_audit",
                                 "attributed",
                                 {},
                                 sample_time});
    case 2:
      return use(FindingReport{"guardrail",
                               "high",
                               "agent",
                               text(),
                               "Tool call outside its scope",
                               {},
                               sample_time,
                               {"LLM01:2025"}});
    case 3:
      return use(MetricSample{"editor.lines",
                              number,
                              true,
                              "lines",
                              "team",
                              "team-12",
                              sample_time,
                              {{"change", "added"}}});
    case 4: return use(ObservedText{"input", "send [redacted] to \"ops\"", text()});
    case 5: return use(ApprovalRequest{text(), "deploy", "service", "critical", 2});
    case 6: return use(ApprovalResolution{text(), "deploy", {}, {}, "approved"});
    case 7: return use(PolicyChange{text(), "abac", "updated", true});
    default: return use(WorkflowSignal{"flow-1", text(), "step-3", "built"});
  }
}

/// Decodes such a payload, and returns its number.
std::int64_t number_in_sample(const Event& event, unsigned channel);

/// JSON Lines of `count` such events, with IDs e0, e1 and so on.
std::string sample_lines(std::int64_t count);

}  // namespace busway::rig
