#include "tests/support/sample_events.h"

#include "base/text.h"

namespace busway::rig {
namespace {

template <class T>
const T& decoded(const Event& event) {
  thread_local T payload;
  event.decode(payload);
  return payload;
}

std::int64_t number_of(const std::string& text) {
  return parse_number<std::int64_t>(text).value_or(-1);
}

}  // namespace

std::int64_t number_in_sample(const Event& event, unsigned channel) {
  switch (channel) {
    case 0: return decoded<CostSample>(event).input_tokens;
    case 1: return number_of(decoded<EdgeObservation>(event).origin_ref);
    case 2: return number_of(decoded<FindingReport>(event).subject_ref);
    case 3: return decoded<MetricSample>(event).value;
    case 4: return number_of(decoded<ObservedText>(event).agent_ref);
    case 5: return number_of(decoded<ApprovalRequest>(event).approval_id);
    case 6: return number_of(decoded<ApprovalResolution>(event).approval_id);
    case 7: return number_of(decoded<PolicyChange>(event).policy_id);
    default: return number_of(decoded<WorkflowSignal>(event).run_ref);
  }
}

std::string sample_lines(std::int64_t count) {
  std::string lines;
  for (std::int64_t i = 0; i < count; ++i) {
    with_sample(channel_of_sample(i), i, [&](const Payload& payload) {
      const std::string id = "e" + std::to_string(i);
      lines += Event({.id = id, .tenant = "acme", .source = "gateway"}, payload).to_json() + '\n';
    });
  }
  return lines;
}

}  // namespace busway::rig
