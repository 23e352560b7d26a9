#include "bindings/nats/namespace/shared_refusals.h"

#include <fmt/format.h>

#include "base/text.h"

namespace busway::nats {
namespace {

// The tenant follows, and the number is the version of the format. The value has one line each for
// the dead letter's ID, its subscriber and the channels.
constexpr std::string_view refusal_prefix = "busway.refused.1.";

}  // namespace

TenantRefusals refusals_in(const jetstream::StreamInfo& events) {
  TenantRefusals refusals;
  for (const auto& [key, value] : events.metadata) {
    if (!key.starts_with(refusal_prefix)) continue;
    const std::vector<std::string_view> lines = split(value, '\n');
    if (lines.size() < 3) continue;
    refusals[key.substr(refusal_prefix.size())] = {
        parse_number<std::uint64_t>(lines[0]).value_or(0), std::string(lines[1]),
        std::vector<std::string>(lines.begin() + 2, lines.end())};
  }
  return refusals;
}

void store_refusal(NamespaceClient& client, std::string_view tenant,
                   const std::optional<TenantRefusal>& refusal) {
  client.api(std::chrono::seconds(5))
      .set_stream_metadata(
          client.layout().events_stream, std::string(refusal_prefix).append(tenant),
          refusal ? fmt::format("{}\n{}\n{}", refusal->dead_letter, refusal->subscriber,
                                fmt::join(refusal->channels, "\n"))
                  : "");
}

}  // namespace busway::nats
