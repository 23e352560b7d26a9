#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/error.h>
#include <busway/time.h>

#include "jetstream/connection.h"

namespace busway::jetstream {

/// JetStream's `err_code`s, as in the server's errors.json.
enum ApiCode : std::uint16_t {
  cluster_incomplete = 10004,
  no_suitable_peers = 10005,
  cluster_not_available = 10008,
  not_cluster_leader = 10009,
  consumer_not_found = 10014,
  insufficient_resources = 10023,
  too_many_consumers = 10026,
  message_not_found = 10037,
  not_enabled_for_account = 10039,
  sequence_not_found = 10043,
  insufficient_storage = 10047,
  invalid_stream_config = 10052,
  message_too_large = 10054,
  delete_failed = 10057,
  stream_name_in_use = 10058,
  stream_not_found = 10059,
  wrong_last_sequence = 10071,
  replicas_need_cluster = 10074,
  jetstream_not_enabled = 10076,
  store_failed = 10077,
  stream_offline = 10118,
  consumer_offline = 10119,
  stream_too_large = 10122,
  duplicate_in_flight = 10158,
  wrong_last_sequence_in_flight = 10164,
  too_many_requests = 10167,
};

/// A refusal by the server.
class ApiError : public Error {
 public:
  ApiError(int api_code, const std::string& description);

  [[nodiscard]] int api_code() const { return api_code_; }
  /// Whether the same request may succeed shortly.
  [[nodiscard]] bool is_temporary() const;

 private:
  int api_code_;
};

/// The sequence in the server's answer to a publish; 0 when that says nothing definite yet.
/// `is_repeat` is told whether its Nats-Msg-Id was known. Throws ApiError.
std::uint64_t read_publish_ack(std::string_view json, bool* is_repeat = nullptr);

/// A duration, as the server's JSON has it.
inline std::int64_t nanos(std::chrono::nanoseconds time) { return time.count(); }

struct StreamConfig {
  std::string name;
  std::string subjects;
  std::string description;
  std::uint64_t max_bytes;
  int replicas;
  /// Only a subject's newest message is kept.
  bool newest_only = false;
  /// How long a Nats-Msg-Id is remembered. 0 leaves it to the server.
  std::chrono::seconds duplicate_window{};
  /// Settings of Busway's own, which the server stores with the stream.
  std::map<std::string, std::string> metadata{};
};

struct StreamInfo {
  std::string description;
  /// Empty when the stream is unbounded.
  std::optional<std::uint64_t> max_bytes;
  int replicas = 1;
  /// A setting under which the server discards messages by itself, if there is one.
  std::string lossy_setting;
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  Time created;
  Time first_time;
  Time last_time;
  std::uint64_t subjects = 0;
  /// The stream's own `max_msg_size`. 0 when it has none.
  std::uint64_t max_message_bytes = 0;
  /// Whether any replica answers direct gets.
  bool allows_direct_gets = false;
  /// False when the server that has the stream is older than 2.10.
  bool has_supported_server = true;
  std::map<std::string, std::string> metadata{};
};

struct ConsumerConfig {
  std::string name;
  bool durable = false;
  /// They must not overlap. With none, the consumer takes every message.
  std::vector<std::string> filters;
  std::uint64_t start = 1;
  std::chrono::milliseconds ack_wait{30'000};
  bool headers_only = false;
  bool acknowledged = true;
  /// 0 is the stream's for a durable consumer, and otherwise one.
  int replicas = 0;
};

/// A name for a consumer that lives for one call. Api::consumers leaves such consumers out.
std::string temporary_consumer_name();

struct ConsumerInfo {
  ConsumerConfig config;
  /// Nothing at or below this stream sequence is owed. What is above may not be owed either.
  std::uint64_t floor = 0;
  /// The highest stream sequence given out.
  std::uint64_t delivered = 0;
  std::uint64_t undelivered = 0;
  std::uint64_t unacknowledged = 0;
  /// Pull requests that clients have open.
  std::uint64_t open_pulls = 0;
};

struct StoredMessage {
  std::string subject;
  std::uint64_t sequence = 0;
  Time time;
  std::string data;
};

// The answers to STREAM.MSG.GET and STREAM.MSG.DELETE: empty or false when there is no such
// message. They throw ApiError.
std::optional<StoredMessage> read_stored_message(std::string_view json);
bool read_deletion(std::string_view json);

/// The JetStream API. A call tries again through elections and reconnections for as long as its
/// patience lasts, and then throws Error. A refusal is an ApiError. Cheap to copy; thread-safe.
class Api {
 public:
  Api(Connection& connection, CallContext context)
      : connection_(&connection), context_(std::move(context)) {}

  /// For long work: each call gives up after this, within the same overall patience.
  [[nodiscard]] Api with_timeout_per_call(std::chrono::milliseconds timeout) const {
    Api copy = *this;
    copy.per_call_ = timeout;
    return copy;
  }
  [[nodiscard]] CallContext context_for_call() const {
    return {std::min(context_.deadline, deadline_after(per_call_)), context_.stop};
  }

  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] const CallContext& context() const { return context_; }

  /// Throws unless the server offers JetStream to this account.
  void require_jetstream() const;

  [[nodiscard]] std::optional<StreamInfo> find_stream(const std::string& name) const;
  [[nodiscard]] StreamInfo stream(const std::string& stream) const;
  /// How many messages each subject that fits the filter has.
  [[nodiscard]] std::map<std::string, std::uint64_t> count_by_subject(
      const std::string& stream, const std::string& filter) const;
  /// File storage that refuses new messages when full, and discards nothing by itself.
  void create_stream(const StreamConfig& config) const;
  void resize_stream(const std::string& stream, std::uint64_t max_bytes) const;
  /// An empty value removes the key.
  void set_stream_metadata(const std::string& stream, const std::string& key,
                           const std::string& value) const;
  void allow_direct_gets(const std::string& stream) const;
  void delete_stream(const std::string& stream) const;
  /// Discards every message up to the sequence, which the stream has reached. The purge is tried
  /// once only, since the answer may be stale later.
  void discard_through(const std::string& stream, std::uint64_t sequence) const;

  /// Stores a message, and returns its sequence. Give it a Nats-Msg-Id, or a retry may store two.
  [[nodiscard]] std::uint64_t publish(const Outgoing& outgoing) const;
  /// The first message at or after the sequence whose subject fits the filter.
  [[nodiscard]] std::optional<StoredMessage> next_message(const std::string& stream,
                                                          std::uint64_t sequence,
                                                          const std::string& filter) const;
  /// The same, but any replica may answer when JetStream is behind a leaf node. A replica can lack
  /// the newest messages.
  [[nodiscard]] std::optional<StoredMessage> next_message_from_any_replica(
      const std::string& stream, std::uint64_t sequence, const std::string& filter) const;
  /// `request` is the body of a STREAM.MSG.GET.
  [[nodiscard]] std::optional<StoredMessage> get_message(const std::string& stream,
                                                         const std::string& request) const;
  [[nodiscard]] std::optional<StoredMessage> last_message(const std::string& stream,
                                                          const std::string& subject) const;
  /// False when it was not there.
  [[nodiscard]] bool delete_message(const std::string& stream, std::uint64_t sequence) const;

  [[nodiscard]] std::optional<ConsumerInfo> find_consumer(const std::string& stream,
                                                          const std::string& name) const;
  /// Every consumer, or an Error: a list with one missing could lose its messages.
  [[nodiscard]] std::vector<ConsumerInfo> consumers(const std::string& stream) const;
  /// Creates or updates a pull consumer that redelivers without end what is not acknowledged.
  void put_consumer(const std::string& stream, const ConsumerConfig& config) const;
  void delete_consumer(const std::string& stream, const std::string& name) const;

 private:
  Connection* connection_;
  CallContext context_;
  std::chrono::milliseconds per_call_ = std::chrono::milliseconds::max();
};

}  // namespace busway::jetstream
