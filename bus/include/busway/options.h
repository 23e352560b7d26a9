#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <busway/credentials.h>
#include <busway/event.h>
#include <busway/hooks.h>

namespace busway {

inline constexpr std::size_t mebibyte = std::size_t{1024} * 1024;

struct RetryPolicy {
  /// 0 tries for ever.
  int max_attempts = 6;
  /// The wait after the first failure. It doubles after each further one.
  std::chrono::milliseconds backoff{100};
  std::chrono::milliseconds max_backoff{30'000};
};

/// Where a new consumer group, or a subscriber without one, begins. A group that exists
/// resumes where it stopped. A time or a sequence that cannot be met is logged as a warning.
/// On `inproc://` there is no history, and every subscriber begins now.
struct Start {
  struct Oldest {};
  struct Now {};
  /// A position in the stream, as `busway status` shows them.
  struct Sequence {
    std::uint64_t value;
  };
  /// Unset means Oldest for a consumer group, and otherwise Now. A Time is the server's time of
  /// storing.
  using Point = std::variant<std::monostate, Oldest, Now, Time, Sequence>;
};

enum class Repeats : std::uint8_t { deliver, drop_by_id, drop_by_natural_key };
enum class WhenFull : std::uint8_t { block, drop };

/// Whether the members of a consumer group keep the order of each key among them.
enum class Order : std::uint8_t { by_key, none };

struct SubscribeOptions {
  /// The consumer group to join, in up to 64 bytes. Its members share its events. On JetStream or
  /// in a folder, a group outlives its processes, and collects a backlog while none of them runs.
  std::string name{};
  /// Channels or patterns, for the handler that names none. Empty means every event.
  std::vector<std::string> channels{};
  /// Only this tenant's events. Empty means every tenant's. The members of a group must agree.
  std::string tenant{};
  Start::Point start{};
  RetryPolicy retry{};

  /// The queue is full when it reaches either bound.
  std::size_t queue_events = 16'384;
  std::size_t queue_bytes = 16 * mebibyte;
  /// `drop` discards and counts what arrives at a full queue, instead of holding anyone back.
  WhenFull when_full = WhenFull::block;

  /// Threads that run the handlers.
  int workers = 1;
  /// The key of an event, which is its subject by default. Events with the same key are handled one
  /// at a time and in order, by all workers and members together. Events with an empty key go to
  /// whoever is free. An event for which this throws becomes a dead letter. It must not call the
  /// bus.
  std::function<std::string(const Event&)> key{};
  /// Only one member of the group works, and a standby takes over in order. Members must agree.
  bool exclusive = false;
  /// With `exclusive`, on JetStream: also joins a group that was created without `exclusive`, and
  /// keeps its backlog. Order holds once every running member is exclusive.
  bool join_if_shared = false;

  /// Drops an event whose ID or natural key is among the last `repeat_window` that this member saw.
  Repeats repeats = Repeats::deliver;
  std::size_t repeat_window = 100'000;

  /// Unsubscribes after this many events, exactly.
  std::optional<std::uint64_t> stop_after{};

  /// Sets the order of the group, for all its members. When unset, a new group is ordered by key
  /// and one that exists stays as it is.
  std::optional<Order> order{};
  /// How many bytes of events the group may park for keys that wait for a retry. Past that, they
  /// stay in the queue, and the group waits when the queue is full.
  std::uint64_t parked_bytes = 128 * mebibyte;
  /// How many completions the handlers made by `on_async` may have open at once.
  std::size_t max_open = 256;
  /// On JetStream, the group is deleted with its backlog once it has had no member for this long,
  /// which is at least a second. When unset, a new group stays for ever, and one that exists keeps
  /// its setting. `milliseconds::max()` removes the setting.
  std::optional<std::chrono::milliseconds> expire_after{};
  /// With several workers: each call of a batch handler gets the events of only one key, so a key
  /// that is slow delays no other. The leader's setting applies.
  bool batch_by_key = false;
};

enum class LogLevel : std::uint8_t { info, warning, error };

/// Called from any of the bus's threads. It must not call the bus.
using Logger = std::function<void(LogLevel, std::string_view message)>;

/// The default Logger: warnings and errors go to standard error.
void log_to_stderr(LogLevel level, std::string_view message);

enum class ConnectionState : std::uint8_t { connected, reconnecting, closed };

/// `inproc://` ignores these. A bus in a folder uses `stream_bytes`, `history`, `buffer_bytes` and
/// `unclaimed_timeout`. Stream settings apply only when a stream or a journal is created.
struct JetStreamOptions {
  Credentials credentials{};
  /// How long `open` waits for a server that is not up yet.
  std::chrono::milliseconds connect_timeout{30'000};
  /// Unset is 3 on a cluster, and otherwise 1.
  std::optional<int> replicas{};
  /// Unset is 4 GiB, or what the server can spare.
  std::optional<std::uint64_t> stream_bytes{};
  /// How long a new namespace keeps events that every group has handled, while there is room.
  /// Admin::set_history changes it for a namespace that exists.
  std::chrono::milliseconds history = std::chrono::days(7);
  /// The most events that travel in one NATS message.
  std::size_t events_per_frame = 1024;
  /// What `publish_async` may hold before it blocks.
  std::size_t buffer_bytes = 8 * mebibyte;
  /// How long a silent member keeps its work. It is fixed when the group is created.
  std::chrono::milliseconds ack_wait{8'000};
  /// How long an event waits for a member that lists its channel, before it is a dead letter.
  std::chrono::milliseconds unclaimed_timeout = std::chrono::minutes(10);
  /// Called from one of the bus's threads after each change. It must not call the bus.
  std::function<void(ConnectionState)> on_state_change{};
};

class SchemaRegistry;

struct BusOptions {
  /// The longest that a publisher waits for room, or for the server.
  std::chrono::milliseconds publish_timeout{30'000};
  /// How long destructors give subscribers to finish.
  std::chrono::milliseconds close_timeout{10'000};
  /// In process: what a handler may add to a full queue that it would otherwise wait on for ever.
  /// On JetStream, the last 1/32 of the stream is kept for handlers' publishes instead.
  std::size_t reserve_bytes = 16 * mebibyte;
  /// The space that each consumer group has for its dead letters. Unset is 64 MiB in process, and
  /// an eighth of the stream's size on JetStream.
  std::optional<std::uint64_t> dead_letter_bytes{};
  /// In process: make room for a dead letter by discarding the group's oldest, instead of stopping.
  bool evict_dead_letters = false;
  /// When set, every publish is checked against it, and so is what plain NATS clients publish.
  std::shared_ptr<const SchemaRegistry> schemas{};
  Logger logger = log_to_stderr;
  JetStreamOptions jetstream{};

  /// Makes a new namespace compress its events. Admin::set_compression changes one that exists.
  bool compress = false;
  /// Keys of 32 bytes, in base64. A new namespace encrypts with the first. One that exists says
  /// which key encrypts, and any of these decrypts. docs/encryption.md has the details.
  std::vector<std::string> encryption_keys{};
  /// A bus that has keys refuses a namespace that is not encrypted, unless this is set. Set it
  /// while you hand out the keys, before Admin::encrypt. A namespace that this bus creates is then
  /// clear.
  bool allow_clear_text = false;

  Hooks hooks{};
};

}  // namespace busway
