#include "base/fail.h"
#include "jetstream/api_request.h"

namespace busway::jetstream {
namespace {

// An update replaces every setting, including those that this version does not know. So it starts
// from the current settings.
template <class Edit>
void update_stream(const Api& api, const std::string& stream, Edit edit) {
  json::object config = at(ask_leader(api, "STREAM.INFO." + stream), "/config").as_object();
  edit(config);
  // Settings that were read long ago could undo another's larger size, and so discard messages.
  if (api.context().spent())
    fail(ErrorCode::unavailable, "the stream {} was not changed in time", stream);
  call(api, "STREAM.UPDATE." + stream, config);
}

std::string lossy_setting_of(const json::value& config) {
  if (text_at(config, "/retention") != "limits") return "a retention other than limits";
  if (text_at(config, "/discard") != "new") return "discard: old";
  if (text_at(config, "/storage") != "file") return "memory storage";
  if (count_at(config, "/max_age") > 0) return "a max_age";
  if (count_at(config, "/max_msgs_per_subject") > 0) return "a max_msgs_per_subject";
  if (count_at(config, "/consumer_limits/inactive_threshold") > 0) {
    return "an inactive_threshold for its consumers";
  }
  return {};
}

}  // namespace

std::optional<StreamInfo> Api::find_stream(const std::string& name) const {
  return unless({stream_not_found}, [&] { return stream(name); });
}

StreamInfo Api::stream(const std::string& stream) const {
  const json::value info = ask_leader(*this, "STREAM.INFO." + stream);
  const std::uint64_t max_bytes = count_at(info, "/config/max_bytes");
  std::map<std::string, std::string> metadata;
  if (const json::object* pairs = at(info, "/config/metadata").if_object()) {
    for (const auto& [key, value] : *pairs) metadata[key] = text_at(value, "");
  }
  return {text_at(info, "/config/description"),
          max_bytes == 0 ? std::nullopt : std::optional(max_bytes),
          static_cast<int>(count_at(info, "/config/num_replicas")),
          lossy_setting_of(at(info, "/config")),
          count_at(info, "/state/bytes"),
          count_at(info, "/state/messages"),
          count_at(info, "/state/first_seq"),
          count_at(info, "/state/last_seq"),
          time_at(info, "/created"),
          time_at(info, "/state/first_ts"),
          time_at(info, "/state/last_ts"),
          count_at(info, "/state/num_subjects"),
          count_at(info, "/config/max_msg_size"),
          at(info, "/config/allow_direct") == true,
          !at(info, "/ts").is_null(),
          std::move(metadata),
          time_at(info, "/ts")};
}

std::map<std::string, std::uint64_t> Api::count_by_subject(const std::string& stream,
                                                           const std::string& filter) const {
  std::map<std::string, std::uint64_t> counts;
  while (true) {
    const json::value page = require_leader(call(
        *this, "STREAM.INFO." + stream, {{"subjects_filter", filter}, {"offset", counts.size()}}));
    const std::size_t before = counts.size();
    if (const json::object* subjects = at(page, "/state/subjects").if_object()) {
      for (const auto& [subject, count] : *subjects) counts[subject] = count_at(count, "");
    }
    if (counts.size() == before || counts.size() >= count_at(page, "/total")) return counts;
  }
}

void Api::create_stream(const StreamConfig& config) const {
  const json::object settings{{"name", config.name},
                              {"description", config.description},
                              {"subjects", json::array{config.subjects}},
                              {"retention", "limits"},
                              {"storage", "file"},
                              {"discard", "new"},
                              {"max_bytes", config.max_bytes},
                              {"max_msgs_per_subject", config.newest_only ? 1 : -1},
                              {"duplicate_window", nanos(config.duplicate_window)},
                              {"allow_direct", true},
                              {"max_consumers", max_consumers()},
                              {"metadata", json::value_from(config.metadata)},
                              {"num_replicas", config.replicas}};
  unless({stream_name_in_use},
         [&] { return call(*this, "STREAM.CREATE." + config.name, settings); });
}

void Api::resize_stream(const std::string& stream, std::uint64_t max_bytes) const {
  update_stream(*this, stream, [&](json::object& config) { config["max_bytes"] = max_bytes; });
}

void Api::enlarge_stream(const std::string& stream, std::uint64_t max_bytes) const {
  update_stream(*this, stream, [&](json::object& config) {
    config["max_bytes"] = std::max(max_bytes, count_at(config["max_bytes"], ""));
  });
}

void Api::set_stream_metadata(const std::string& stream, const std::string& key,
                              const std::string& value) const {
  update_stream(*this, stream, [&](json::object& config) {
    json::object& metadata = config.emplace("metadata", json::object()).first->value().as_object();
    metadata[key] = value;
    if (value.empty()) metadata.erase(key);
  });
}

void Api::allow_direct_gets(const std::string& stream) const {
  update_stream(*this, stream, [](json::object& config) { config["allow_direct"] = true; });
}

void Api::delete_stream(const std::string& stream) const {
  unless({stream_not_found}, [&] { return call(*this, "STREAM.DELETE." + stream); });
}

// A stream without a limit of its own is held to the server's default, which setting a limit lifts.
void Api::lift_default_consumer_limit(const std::string& stream) const {
  if (count_at(ask_leader(*this, "STREAM.INFO." + stream), "/config/max_consumers") != 0) return;
  const std::uint64_t limit = max_consumers();
  unless({invalid_stream_config}, [&] {
    update_stream(*this, stream, [&](json::object& config) { config["max_consumers"] = limit; });
    return true;
  });
}

}  // namespace busway::jetstream
