#include "jetstream/api.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/time_text.h"
#include "base/uuid.h"
#include "jetstream/request_retry.h"

namespace busway::jetstream {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr auto unnamed_consumer_lifetime = 30s;
constexpr std::string_view temporary_prefix = "~~";

// The server leaves out what is zero or empty.
const json::value& at(const json::value& value, std::string_view pointer) {
  static const json::value nothing;
  boost::system::error_code error;
  const json::value* found = value.find_pointer(pointer, error);
  return found == nullptr ? nothing : *found;
}

std::uint64_t count_at(const json::value& value, std::string_view pointer) {
  boost::system::error_code negative_or_absent;
  const auto count = at(value, pointer).to_number<std::uint64_t>(negative_or_absent);
  return negative_or_absent ? 0 : count;
}

std::string text_at(const json::value& value, std::string_view pointer) {
  const json::string* text = at(value, pointer).if_string();
  return text == nullptr ? "" : std::string(*text);
}

Time time_at(const json::value& value, std::string_view pointer) {
  return try_parse_time(text_at(value, pointer)).value_or(Time());
}

const json::array& list_at(const json::value& value, std::string_view pointer) {
  static const json::array none;
  const json::array* list = at(value, pointer).if_array();
  return list == nullptr ? none : *list;
}

json::value read_answer(std::string_view text) {
  boost::system::error_code error;
  json::value answer = json::parse(text, error);
  if (error || !answer.is_object()) {
    throw ApiError(cluster_not_available, "the answer was not JetStream's");
  }
  if (at(answer, "/error").is_object()) {
    throw ApiError(static_cast<int>(count_at(answer, "/error/err_code")),
                   text_at(answer, "/error/description"));
  }
  return answer;
}

// During an election, a server without the answer may still give one.
json::value from_leader(json::value answer) {
  if (at(answer, "/cluster").is_object() && text_at(answer, "/cluster/leader").empty()) {
    throw ApiError(cluster_not_available, "there is no leader");
  }
  return answer;
}

/// Sends until `read` accepts an answer, or throws something that will not pass.
template <class Read>
auto exchange_message(const Api& api, const Outgoing& outgoing, Read read) {
  RequestRetry retry(api.connection(), api.context_for_call());
  while (true) {
    const Reply reply = api.connection().request(outgoing, retry.timeout());
    std::string reason;
    try {
      if (reply.message) return read(*reply.message);
    } catch (const ApiError& error) {
      if (!error.is_temporary()) throw;
      reason = error.what();
    }
    retry.prepare_next_try(reason);
  }
}

template <class Read>
auto exchange(const Api& api, const Outgoing& outgoing, Read read) {
  return exchange_message(api, outgoing,
                          [&](const Message& answer) { return read(answer.data()); });
}

json::value call(const Api& api, const std::string& route, const json::object& request = {}) {
  const std::string body = request.empty() ? "" : json::serialize(request);
  return exchange(api, {api.connection().api_subject(route), body}, read_answer);
}

json::value ask_leader(const Api& api, const std::string& route) {
  return exchange(api, {api.connection().api_subject(route)},
                  [](std::string_view text) { return from_leader(read_answer(text)); });
}

// An update replaces every setting, those that this version does not know included.
template <class Edit>
void update_stream(const Api& api, const std::string& stream, Edit edit) {
  json::object config = at(ask_leader(api, "STREAM.INFO." + stream), "/config").as_object();
  edit(config);
  call(api, "STREAM.UPDATE." + stream, config);
}

// From 2.15, a stream takes only 1,000 consumers unless it has a limit of its own. That limit must
// not be above the account's.
std::uint64_t most_consumers(const Api& api) {
  const json::value account = call(api, "INFO");
  std::uint64_t most = 1'000'000;
  const auto lower_to = [&](const json::value& tier) {
    if (const auto limit = count_at(tier, "/limits/max_consumers")) most = std::min(most, limit);
  };
  lower_to(account);
  if (const json::object* tiers = at(account, "/tiers").if_object()) {
    for (const auto& tier : *tiers) lower_to(tier.value());
  }
  return most;
}

template <class Function>
auto unless(std::initializer_list<int> absences, Function function)
    -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const ApiError& error) {
    if (std::ranges::count(absences, error.api_code()) == 0) throw;
    return {};
  }
}

std::vector<json::value> all_pages(const Api& api, const std::string& route) {
  std::vector<json::value> items;
  while (true) {
    const json::value page = call(api, route, {{"offset", items.size()}});
    const json::array& more = list_at(page, "/consumers");
    items.insert(items.end(), more.begin(), more.end());
    if (more.empty() || items.size() >= count_at(page, "/total")) return items;
  }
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
          .open_pulls = count_at(info, "/num_waiting")};
}

std::string next_message_request(std::uint64_t sequence, const std::string& filter) {
  return json::serialize(
      json::object{{"seq", std::max<std::uint64_t>(sequence, 1)}, {"next_by_subj", filter}});
}

std::optional<StoredMessage> get_directly(const Api& api, const std::string& stream,
                                          const std::string& request) {
  return exchange_message(
      api, {api.connection().api_subject("DIRECT.GET." + stream), request},
      [](const Message& answer) -> std::optional<StoredMessage> {
        const auto sequence = parse_number<std::uint64_t>(answer.header("Nats-Sequence"));
        if (!sequence) return {};
        return StoredMessage{std::string(answer.header("Nats-Subject")), *sequence,
                             try_parse_time(answer.header("Nats-Time-Stamp")).value_or(Time()),
                             std::string(answer.data())};
      });
}

}  // namespace

ApiError::ApiError(int api_code, const std::string& description)
    : Error(api_code == message_too_large ? ErrorCode::too_large : ErrorCode::unavailable,
            fmt::format("JetStream says: {} (error {})", printable(description), api_code)),
      api_code_(api_code) {}

bool ApiError::is_temporary() const {
  return std::ranges::count(
             std::array{cluster_incomplete, cluster_not_available, not_cluster_leader,
                        stream_offline, consumer_offline, duplicate_in_flight, too_many_requests},
             api_code_) > 0;
}

std::string temporary_consumer_name() { return std::string(temporary_prefix) + random_token(); }

std::uint64_t read_publish_ack(std::string_view json, bool* is_repeat) {
  const json::value answer = read_answer(json);
  if (is_repeat != nullptr) *is_repeat = at(answer, "/duplicate") == true;
  // Clustered 2.10 answers a repeat with sequence 0 before it knows the first one's fate.
  return count_at(answer, "/seq");
}

std::optional<StoredMessage> read_stored_message(std::string_view json) {
  return unless({message_not_found}, [&] {
    const json::value answer = read_answer(json);
    return StoredMessage{text_at(answer, "/message/subject"), count_at(answer, "/message/seq"),
                         time_at(answer, "/message/time"),
                         base64_decode(text_at(answer, "/message/data")).value_or("")};
  });
}

bool read_deletion(std::string_view json) {
  try {
    return unless({message_not_found, sequence_not_found}, [&] { return read_answer(json); })
        .has_value();
  } catch (const ApiError& error) {
    // One code stands for every failure of the store, a missing message among them.
    const std::string_view text = error.what();
    const bool is_missing = text.find("no message found") != std::string_view::npos ||
                            text.find("EOF") != std::string_view::npos;
    if (error.api_code() != delete_failed || !is_missing) throw;
    return false;
  }
}

void Api::require_jetstream() const {
  // A server that is starting has no responders for a moment too.
  const CallContext briefly{std::min(context_.deadline, Clock::now() + 2s), context_.stop};
  bool absent = false;
  while (!absent && connection_->request({connection_->api_subject("INFO")}, 1s).no_responders) {
    absent = !briefly.pause(100ms);
  }
  if (absent || !unless({not_enabled_for_account, jetstream_not_enabled},
                        [&] { return call(*this, "INFO"); })) {
    fail(
        ErrorCode::unavailable,
        "the NATS server has no JetStream; start it with -js, or enable JetStream for the account. "
        "On a leaf node, end the address with ?domain= and the JetStream domain of the hub");
  }
}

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
          std::move(metadata)};
}

std::map<std::string, std::uint64_t> Api::count_by_subject(const std::string& stream,
                                                           const std::string& filter) const {
  std::map<std::string, std::uint64_t> counts;
  while (true) {
    const json::value page = from_leader(call(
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
                              {"max_consumers", most_consumers(*this)},
                              {"metadata", json::value_from(config.metadata)},
                              {"num_replicas", config.replicas}};
  unless({stream_name_in_use},
         [&] { return call(*this, "STREAM.CREATE." + config.name, settings); });
}

void Api::resize_stream(const std::string& stream, std::uint64_t max_bytes) const {
  update_stream(*this, stream, [&](json::object& config) { config["max_bytes"] = max_bytes; });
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

// A purge stops short of its sequence. Given 0, 1 or one past the last message, it empties the
// stream, along with whatever is being stored at that moment.
void Api::discard_through(const std::string& stream, std::uint64_t sequence) const {
  if (sequence > 1) {
    const std::string body = json::serialize(json::object{{"seq", sequence}});
    const Reply reply =
        connection_->request({connection_->api_subject("STREAM.PURGE." + stream), body}, 5s);
    if (!reply.message) fail(ErrorCode::unavailable, "{}", connection_->explain_silence());
    read_answer(reply.message->data());
  }
  if (sequence > 0) std::ignore = delete_message(stream, sequence);
}

std::uint64_t Api::publish(const Outgoing& outgoing) const {
  return exchange(*this, outgoing, [](std::string_view answer) {
    const std::uint64_t sequence = read_publish_ack(answer);
    if (sequence == 0) throw ApiError(duplicate_in_flight, "an earlier try is still undecided");
    return sequence;
  });
}

std::optional<StoredMessage> Api::next_message(const std::string& stream, std::uint64_t sequence,
                                               const std::string& filter) const {
  return get_message(stream, next_message_request(sequence, filter));
}

std::optional<StoredMessage> Api::next_message_from_any_replica(const std::string& stream,
                                                                std::uint64_t sequence,
                                                                const std::string& filter) const {
  const std::string request = next_message_request(sequence, filter);
  return connection_->is_through_leaf() ? get_directly(*this, stream, request)
                                        : get_message(stream, request);
}

std::optional<StoredMessage> Api::last_message(const std::string& stream,
                                               const std::string& subject) const {
  return get_message(stream, json::serialize(json::object{{"last_by_subj", subject}}));
}

// The leader's answer holds the message in base64, so it can be larger than max_payload. A client
// accepts that, but a leaf node drops its link to the hub. A direct get returns the bytes as they
// are, though from a replica that may be behind, so it settles only the large messages.
std::optional<StoredMessage> Api::get_message(const std::string& stream,
                                              const std::string& request) const {
  if (connection_->is_through_leaf()) {
    std::optional<StoredMessage> message = get_directly(*this, stream, request);
    if (message && message->data.size() > connection_->max_payload() / 2) return message;
  }
  return exchange(*this, {connection_->api_subject("STREAM.MSG.GET." + stream), request},
                  read_stored_message);
}

bool Api::delete_message(const std::string& stream, std::uint64_t sequence) const {
  const std::string body = json::serialize(json::object{{"seq", sequence}, {"no_erase", true}});
  return exchange(*this, {connection_->api_subject("STREAM.MSG.DELETE." + stream), body},
                  read_deletion);
}

std::optional<ConsumerInfo> Api::find_consumer(const std::string& stream,
                                               const std::string& name) const {
  return unless({consumer_not_found}, [&] {
    return read_consumer(ask_leader(*this, fmt::format("CONSUMER.INFO.{}.{}", stream, name)));
  });
}

std::vector<ConsumerInfo> Api::consumers(const std::string& stream) const {
  // The names come from the cluster's own records. CONSUMER.LIST leaves out those that are offline.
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
    settings["inactive_threshold"] = nanos(unnamed_consumer_lifetime);
    if (config.name.starts_with(temporary_prefix)) settings["mem_storage"] = true;
  }
  const auto create = [&] {
    return call(*this, fmt::format("CONSUMER.CREATE.{}.{}", stream, config.name),
                {{"stream_name", stream}, {"config", settings}});
  };
  if (unless({too_many_consumers}, create)) return;
  // A stream that has no limit of its own has met the server's default, which a limit lifts.
  if (count_at(ask_leader(*this, "STREAM.INFO." + stream), "/config/max_consumers") == 0) {
    const std::uint64_t most = most_consumers(*this);
    unless({invalid_stream_config}, [&] {
      update_stream(*this, stream, [&](json::object& edited) { edited["max_consumers"] = most; });
      return true;
    });
  }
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
