#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/time.h>

#include "jetstream/api_error.h"
#include "jetstream/connection.h"

namespace busway::jetstream {

/// Returns the sequence in the server's answer to a publish, or 0 if the outcome is not decided
/// yet. Sets `is_duplicate` to whether the server already knew the Nats-Msg-Id. Throws ApiError.
std::uint64_t read_publish_ack(std::string_view json, bool* is_duplicate = nullptr);

/// The server's JSON gives durations in nanoseconds.
inline std::int64_t nanos(std::chrono::nanoseconds time) { return time.count(); }

struct StreamConfig {
  std::string name;
  std::string subjects;
  std::string description;
  std::uint64_t max_bytes;
  int replicas;
  /// Only a subject's newest message is kept.
  bool newest_only = false;
  /// How long a Nats-Msg-Id is remembered. 0 means the server's default.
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
  /// The server's clock when it answered.
  Time server_time{};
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
  /// 0 means as many as the stream has for a durable consumer, and one for any other.
  int replicas = 0;
};

/// A name for a consumer that lives for one call. Api::consumers leaves such consumers out.
std::string temporary_consumer_name();

struct ConsumerInfo {
  ConsumerConfig config;
  /// The acknowledgement floor: no message at or below this stream sequence is pending. Some above
  /// it may be acknowledged too.
  std::uint64_t floor = 0;
  /// The highest stream sequence that was delivered.
  std::uint64_t delivered = 0;
  std::uint64_t undelivered = 0;
  std::uint64_t unacknowledged = 0;
  /// Pull requests that clients have open.
  std::uint64_t open_pulls = 0;
  /// The consumer sequence of the latest delivery.
  std::uint64_t consumer_sequence = 0;
};

struct StoredMessage {
  std::string subject;
  std::uint64_t sequence = 0;
  Time time;
  std::string data;
};

/// Selects one message of a stream.
class MessageQuery {
 public:
  static MessageQuery at(std::uint64_t sequence);
  /// The first message at or after the sequence whose subject matches the filter.
  static MessageQuery next(std::uint64_t sequence, std::string_view filter);
  static MessageQuery last_on(std::string_view subject);

  [[nodiscard]] const std::string& request_body() const { return request_body_; }

 private:
  explicit MessageQuery(std::string request_body) : request_body_(std::move(request_body)) {}

  std::string request_body_;
};

/// The JetStream API. A call is retried through elections and reconnections until its deadline, and
/// then throws Error. An error from the server is an ApiError. Cheap to copy; thread-safe. It is
/// implemented in api_account.cc, api_streams.cc, api_messages.cc and api_consumers.cc.
class Api {
 public:
  Api(Connection& connection, CallContext context)
      : connection_(&connection), context_(std::move(context)) {}

  /// For long work: returns a copy whose calls each have this timeout, within the overall deadline.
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
  /// How many messages each subject that matches the filter has.
  [[nodiscard]] std::map<std::string, std::uint64_t> count_by_subject(
      const std::string& stream, const std::string& filter) const;
  /// Creates a stream in file storage that refuses new messages when full, and discards nothing by
  /// itself.
  void create_stream(const StreamConfig& config) const;
  void resize_stream(const std::string& stream, std::uint64_t max_bytes) const;
  /// Leaves a stream that is larger already as it is.
  void enlarge_stream(const std::string& stream, std::uint64_t max_bytes) const;
  /// An empty value removes the key.
  void set_stream_metadata(const std::string& stream, const std::string& key,
                           const std::string& value) const;
  void allow_direct_gets(const std::string& stream) const;
  void delete_stream(const std::string& stream) const;
  /// Discards every message up to and including the sequence, which the stream must have reached.
  /// The purge is not retried, because the reasons for it may no longer hold by then.
  void discard_through(const std::string& stream, std::uint64_t sequence) const;
  /// The same, but only for the messages whose subjects match the filter. `sequence` is at least 1.
  /// Returns how many there were. The server also moves each consumer that has a filter within this
  /// one to the first match that is left, past messages that its other filters still owe it.
  // NOLINTNEXTLINE(*-nodiscard)
  std::uint64_t discard_matching(const std::string& stream, std::uint64_t sequence,
                                 const std::string& filter) const;

  /// Stores a message, and returns its sequence. Give it a Nats-Msg-Id, or a retry may store two.
  [[nodiscard]] std::uint64_t publish(const Outgoing& outgoing) const;
  /// The first message at or after the sequence whose subject matches the filter.
  [[nodiscard]] std::optional<StoredMessage> next_message(const std::string& stream,
                                                          std::uint64_t sequence,
                                                          const std::string& filter) const;
  /// The same, but any replica may answer when JetStream is behind a leaf node. A replica can lack
  /// the newest messages.
  [[nodiscard]] std::optional<StoredMessage> next_message_from_any_replica(
      const std::string& stream, std::uint64_t sequence, const std::string& filter) const;

  [[nodiscard]] std::optional<StoredMessage> get_message(const std::string& stream,
                                                         const MessageQuery& query) const;
  [[nodiscard]] std::optional<StoredMessage> last_message(const std::string& stream,
                                                          const std::string& subject) const;
  /// Returns false if there was no such message.
  [[nodiscard]] bool delete_message(const std::string& stream, std::uint64_t sequence) const;

  [[nodiscard]] std::optional<ConsumerInfo> find_consumer(const std::string& stream,
                                                          const std::string& name) const;
  /// Returns every consumer, or throws Error. It never returns a partial list, because trimming
  /// would then discard the messages of the consumer that was left out.
  [[nodiscard]] std::vector<ConsumerInfo> consumers(const std::string& stream) const;
  /// Creates or updates a pull consumer that redelivers a message until it is acknowledged.
  void put_consumer(const std::string& stream, const ConsumerConfig& config) const;
  void delete_consumer(const std::string& stream, const std::string& name) const;

 private:
  // NOLINTNEXTLINE(*-nodiscard)
  std::uint64_t purge(const std::string& stream, const std::string& request) const;
  /// The limit on consumers to give a stream.
  [[nodiscard]] std::uint64_t max_consumers() const;
  void lift_default_consumer_limit(const std::string& stream) const;

  Connection* connection_;
  CallContext context_;
  std::chrono::milliseconds per_call_ = std::chrono::milliseconds::max();
};

}  // namespace busway::jetstream
