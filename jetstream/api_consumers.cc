#include "base/fail.h"
#include "base/uuid.h"
#include "jetstream/api_request.h"

namespace busway::jetstream {
namespace {

constexpr std::chrono::seconds ephemeral_consumer_lifetime{30};
constexpr std::string_view temporary_prefix = "~~";

std::vector<json::value> all_pages(const Api& api, const std::string& route) {
  std::vector<json::value> items;
  while (true) {
    const json::value page = call(api, route, {{"offset", items.size()}});
    const json::array& more = list_at(page, "/consumers");
    items.insert(items.end(), more.begin(), more.end());
    if (more.empty() || items.size() >= count_at(page, "/total")) return items;
  }
}

ConsumerInfo read_consumer(const json::value& info) {
  ConsumerConfig config{
      .name = text_at(info, "/name"),
      .durable = !text_at(info, "/config/durable_name").empty(),
      .filters = {},
      .start = std::max<std::uint64_t>(count_at(info, "/config/opt_start_seq"), 1),
      .ack_wait = std::chrono::milliseconds(count_at(info, "/config/ack_wait") / 1'000'000)};
  for (const json::value& filter : list_at(info, "/config/filter_subjects")) {
    config.filters.push_back(text_at(filter, ""));
  }
  if (config.filters.empty()) config.filters = {text_at(info, "/config/filter_subject")};
  if (config.filters.front().empty()) config.filters = {">"};
  const std::uint64_t before_start = config.start - 1;
  return {.config = std::move(config),
          .floor = std::max(count_at(info, "/ack_floor/stream_seq"), before_start),
          .delivered = std::max(count_at(info, "/delivered/stream_seq"), before_start),
          .undelivered = count_at(info, "/num_pending"),
          .unacknowledged = count_at(info, "/num_ack_pending"),
          .open_pulls = count_at(info, "/num_waiting"),
          .consumer_sequence = count_at(info, "/delivered/consumer_seq")};
}

}  // namespace

std::string temporary_consumer_name() { return std::string(temporary_prefix) + random_token(); }

std::optional<ConsumerInfo> Api::find_consumer(const std::string& stream,
                                               const std::string& name) const {
  return unless({consumer_not_found}, [&] {
    // A server of a cluster that has just started answers with no `cluster` and with every count at
    // 0. Taken as true, that would say that no message is missing.
    while (true) {
      const json::value info = ask_leader(*this, fmt::format("CONSUMER.INFO.{}.{}", stream, name));
      const bool is_blank = at(info, "/cluster").is_null() &&
                            count_at(info, "/delivered/consumer_seq") == 0 &&
                            count_at(info, "/num_pending") == 0;
      if (!is_blank || this->stream(stream).replicas == 1) return read_consumer(info);
      if (!context_.pause(std::chrono::milliseconds(50))) {
        fail(ErrorCode::unavailable, "the leader of the consumer {} did not answer", name);
      }
    }
  });
}

std::vector<ConsumerInfo> Api::consumers(const std::string& stream) const {
  // CONSUMER.LIST omits consumers that are offline. CONSUMER.NAMES has them all, because it comes
  // from the cluster's metadata.
  std::vector<ConsumerInfo> found;
  for (const json::value& entry : all_pages(*this, "CONSUMER.NAMES." + stream)) {
    const std::string name = text_at(entry, "");
    if (name.starts_with(temporary_prefix)) continue;
    if (auto info = find_consumer(stream, name)) found.push_back(*std::move(info));
  }
  return found;
}

void Api::put_consumer(const std::string& stream, const ConsumerConfig& config) const {
  json::object settings{{"name", config.name},
                        {"deliver_policy", "by_start_sequence"},
                        {"opt_start_seq", config.start},
                        {"ack_policy", config.acknowledged ? "explicit" : "none"},
                        {"ack_wait", nanos(config.ack_wait)},
                        {"max_deliver", -1},
                        {"max_ack_pending", -1},
                        {"num_replicas", config.replicas},
                        {"headers_only", config.headers_only}};
  if (config.filters.size() == 1) {
    settings["filter_subject"] = config.filters.front();
  } else if (!config.filters.empty()) {
    settings["filter_subjects"] = json::array(config.filters.begin(), config.filters.end());
  }
  if (config.durable) {
    settings["durable_name"] = config.name;
  } else {
    settings["inactive_threshold"] = nanos(ephemeral_consumer_lifetime);
    if (config.name.starts_with(temporary_prefix)) settings["mem_storage"] = true;
  }
  const auto create = [&] {
    return call(*this, fmt::format("CONSUMER.CREATE.{}.{}", stream, config.name),
                {{"stream_name", stream}, {"config", settings}});
  };
  if (unless({too_many_consumers}, create)) return;
  lift_default_consumer_limit(stream);
  if (unless({too_many_consumers}, create)) return;
  fail(ErrorCode::full,
       "the stream {} has as many consumers as max_consumers allows; raise that limit of the "
       "account or the stream, or delete subscribers that are no longer needed",
       stream);
}

void Api::delete_consumer(const std::string& stream, const std::string& name) const {
  unless({consumer_not_found, stream_not_found},
         [&] { return call(*this, fmt::format("CONSUMER.DELETE.{}.{}", stream, name)); });
}

}  // namespace busway::jetstream
