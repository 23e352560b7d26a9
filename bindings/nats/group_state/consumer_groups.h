#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bindings/nats/namespace/namespace_client.h"
#include "bindings/nats/namespace/records.pb.h"
#include "bus/delivery/subscriber_config.h"
#include "jetstream/puller.h"

namespace busway::nats {

[[noreturn]] void refuse_unknown(const std::string& consumer);

/// Whether the group is owed a message of the channel. Without a stamp: whether a new one would be.
bool owes(const records::ConsumerGroup& group, std::string_view channel,
          const std::optional<jetstream::MessageId>& stamp = {});

records::StreamPosition position_at(std::uint64_t sequence, const jetstream::StreamInfo& stream);
/// The first sequence after a position: the very first, when the stream is newer than the position.
std::uint64_t sequence_after(const records::StreamPosition& position,
                             const jetstream::StreamInfo& stream);

/// Filters that take at least these patterns, and that one consumer can have together: any two
/// first differ in a token that is literal in both.
std::vector<std::string> disjoint_cover(std::vector<std::string> patterns);

struct JoinedGroup {
  records::ConsumerGroup group;
  std::chrono::milliseconds ack_wait;
};

/// Keeps each group's record and its consumer in step. Every call throws Error.
class ConsumerGroups {
 public:
  ConsumerGroups(NamespaceClient& client, jetstream::Api api);

  /// Creates or widens the group, and makes its consumer if that is missing. Such a consumer starts
  /// after `known_floor`, when that is later than the record says.
  JoinedGroup join(const SubscriberConfig& config, const records::StreamPosition& known_floor = {});

  [[nodiscard]] std::optional<records::ConsumerGroup> find(const std::string& consumer) const;
  /// By consumer.
  [[nodiscard]] std::vector<std::pair<std::string, records::ConsumerGroup>> all() const;

  /// The filters of the group's consumer.
  [[nodiscard]] std::vector<std::string> filters_for(const records::ConsumerGroup& group) const;

  void drop_channel(const std::string& consumer, std::string_view pattern);
  /// Moves the group past everything up to the sequence.
  void skip_through(const std::string& consumer, std::uint64_t sequence);
  /// Makes the group owed every event of its channels from the sequence on, and none before it.
  void rewind_to(const std::string& consumer, std::uint64_t sequence);
  void set_has_parked_events(const std::string& consumer, bool has_some);
  void remove(const std::string& consumer);

 private:
  struct State {
    std::optional<records::ConsumerGroup> group{};
    std::uint64_t revision = 0;
    std::optional<jetstream::ConsumerInfo> consumer{};
    std::chrono::milliseconds ack_wait{};
    jetstream::StreamInfo stream;
  };
  enum class Change : std::uint8_t { none, filters, restart };
  /// Edits the record, and says what the consumer needs.
  using Edit = std::function<Change(State&)>;

  JoinedGroup join_unnamed(const SubscriberConfig& config,
                           const records::StreamPosition& known_floor);
  JoinedGroup change(const std::string& consumer, const Edit& edit);
  static Change needed_for(const std::vector<std::string>& filters, const State& state);
  State read_unlocked(const std::string& consumer);
  std::optional<std::uint64_t> write(const std::string& consumer, std::uint64_t revision,
                                     const records::ConsumerGroup& group);
  [[nodiscard]] records::ConsumerGroup new_group(const SubscriberConfig& config,
                                                 const State& state) const;
  [[nodiscard]] records::StreamPosition start_of(const SubscriberConfig& config,
                                                 const jetstream::StreamInfo& stream) const;
  void warn_of_unmet_start(const SubscriberConfig& config, const jetstream::StreamInfo& stream,
                           bool group_exists) const;
  [[nodiscard]] bool consumer_takes_all(const State& state) const;

  NamespaceClient& client_;
  const Layout& layout_;
  const jetstream::Api api_;
  const jetstream::Records records_;
  const std::string token_;
};

}  // namespace busway::nats
