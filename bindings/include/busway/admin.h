#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/dead_letter.h>
#include <busway/options.h>
#include <busway/subscription.h>
#include <busway/time.h>

namespace busway {

class AdminBackend;
class Bus;

struct StreamStatus {
  std::string name;
  std::uint64_t bytes;
  std::uint64_t max_bytes;
  std::uint64_t messages;
  std::uint64_t first_sequence;
  std::uint64_t last_sequence;
  int replicas;
};

/// The state of one consumer group.
struct NameStatus {
  std::string name;
  /// A durable consumer that some other NATS client made.
  bool foreign = false;
  std::string tenant{};
  bool exclusive = false;
  std::vector<std::string> channels{};
  /// Events not yet handled, those of every tenant and the parked ones included.
  std::uint64_t backlog = 0;
  /// When the oldest of them was stored.
  Time oldest{};
  /// About how much of the stream's capacity its backlog takes, from 0 to 1.
  double stream_share = 0;
  /// Whether its members keep the order of each key among them.
  bool ordered = false;
  std::uint64_t parked_keys = 0;
  std::uint64_t parked_events = 0;
  /// The most recent failure of a parked event.
  std::string last_error{};
  std::uint64_t dead_letters = 0;
};

/// An event that a bus has stored.
struct StoredEvent {
  Event event;
  /// Its position in the stream, which on JetStream the events of one frame share. It is 0 for an
  /// event that is only parked or a dead letter, and the time is then unset.
  std::uint64_t sequence = 0;
  Time stored{};
};

/// Where an event stands with one consumer group.
struct GroupOutcome {
  /// `done` includes an event that an operator has skipped, or whose dead letter was purged.
  /// `corrected` means that its dead letter was redriven with another payload.
  enum class State : std::uint8_t { done, corrected, waiting, parked, dead };

  std::string group;
  State state = State::done;
  /// These two are known for an event that is parked or dead.
  int attempts = 0;
  std::string last_error{};
  /// The ID of its dead letter, or 0.
  std::uint64_t dead_letter = 0;
};

struct FoundEvent : StoredEvent {
  /// For the event of a corrected dead letter, the only group that gets it.
  std::string corrected_for{};
  /// One for each group that receives the event.
  std::vector<GroupOutcome> groups{};
};

/// Looks at and changes what a bus keeps in JetStream or in a folder. Thread-safe. Every call
/// throws Error. While another process has the folder open, the calls that change it throw
/// `conflict`.
class Admin {
 public:
  enum class Stream : std::uint8_t { events, dead_letters, scheduled, parked };

  /// Takes a `nats://`, `tls://` or `file://` address, as `open` does. It creates no namespace: one
  /// that no bus has opened has no streams and no consumer groups.
  explicit Admin(std::string_view address, BusOptions options = {});
  Admin(const Admin&) = delete;
  Admin& operator=(const Admin&) = delete;
  ~Admin();

  /// Connects to the namespace of a bus, with its credentials. Returns null for `inproc://`.
  static std::unique_ptr<Admin> of(Bus& bus);

  /// The streams of events, dead letters and state, in that order, and then those of scheduled
  /// events and of parked keys once they have been used.
  [[nodiscard]] std::vector<StreamStatus> streams();
  [[nodiscard]] std::vector<NameStatus> names();
  [[nodiscard]] std::uint64_t dead_letter_count();
  /// As in Bus.
  [[nodiscard]] std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query = {});
  /// How many scheduled events are waiting.
  [[nodiscard]] std::uint64_t scheduled_count();

  /// The channels and patterns that a consumer group receives. Empty when the group does not exist.
  [[nodiscard]] std::vector<std::string> channels_of(std::string_view name);
  /// Whether any member of the group is connected now. It can take a third of a second.
  [[nodiscard]] bool is_running(std::string_view name);
  /// How many members each group has now. It takes a third of a second on JetStream. In a folder,
  /// it counts only the members in this process.
  [[nodiscard]] std::map<std::string, std::size_t> members();

  /// Searches the history, the parked events and the dead letters for the events that have this ID
  /// or `unique_id`. Copies that are equal count as one. `on_progress` is told which share of the
  /// history has been read.
  [[nodiscard]] std::vector<FoundEvent> find(std::string_view id,
                                             const std::function<void(double)>& on_progress = {});
  /// The first events that a group has yet to handle, the parked ones first. It changes nothing.
  [[nodiscard]] std::vector<StoredEvent> peek(std::string_view name, std::size_t limit = 100);
  /// Makes a group handle its channels again from a time, a sequence or the oldest event, and
  /// returns how many events that adds to its backlog. It refuses while a member is running, and a
  /// point that has been trimmed. Parked events and dead letters stay.
  std::uint64_t rewind(std::string_view name, const Start::Point& to);
  /// Returns what `rewind` would, and changes nothing. It also works while the group runs.
  [[nodiscard]] std::uint64_t preview_rewind(std::string_view name, const Start::Point& to);

  /// How long the namespace keeps events that are in no group's backlog. Empty when age is no
  /// limit.
  [[nodiscard]] std::optional<std::chrono::milliseconds> history();
  /// Connected buses trim what is older within about a minute.
  void set_history(std::optional<std::chrono::milliseconds> history);

  // Connected buses follow a change of compression or encryption within a few seconds. What is
  // stored already stays as it is.

  [[nodiscard]] bool is_compressed();
  void set_compression(bool compress);
  /// The ID of the key that encrypts new events. Empty when the namespace is not encrypted.
  [[nodiscard]] std::string encryption_key_id();
  /// Makes the first of this Admin's `encryption_keys` the key that encrypts. Give that key to
  /// every program first. Encryption cannot be turned off again.
  void encrypt();

  /// Counts a group's backlog, or with a channel the part that dropping the channel would discard.
  [[nodiscard]] std::uint64_t owed(std::string_view name, std::string_view channel = {});

  /// These three are as in Bus.
  [[nodiscard]] std::vector<ParkedKey> parked_keys(std::string_view group);
  std::uint64_t retry_parked_key(std::string_view group, std::string_view key);
  std::uint64_t dead_letter_parked_key(std::string_view group, std::string_view key);

  // Each of these returns how many events the group will now never get.

  /// Refuses while a member is running. The group's dead letters stay.
  std::uint64_t delete_name(std::string_view name);
  /// Takes a channel or pattern exactly as members listed it. A member that lists it and joins
  /// later brings it back.
  std::uint64_t drop_channel(std::string_view name, std::string_view channel);
  std::uint64_t skip_backlog(std::string_view name);

  /// Refuses a size so small that the server might discard something. The size given for the dead
  /// letters is also what each consumer group may use from then on.
  void resize(std::uint64_t bytes, Stream which = Stream::events);

  /// Deletes the streams, with every event, consumer group, dead letter and scheduled event. A bus
  /// that is still connected creates them again, empty.
  void erase_namespace();

 private:
  std::string first_key_id_;
  std::unique_ptr<AdminBackend> backend_;
};

}  // namespace busway
