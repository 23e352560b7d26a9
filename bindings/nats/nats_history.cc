#include "bindings/nats/nats_history.h"

#include "bindings/nats/consume/received_frame.h"
#include "bindings/nats/group_state/checkpoints.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/group_state/history_start.h"
#include "bindings/nats/group_state/parked_keys.h"
#include "bindings/nats/retention/trimming.h"
#include "jetstream/scan.h"
#include "jetstream/stream_search.h"

namespace busway::nats {
namespace {

class NatsPosition final : public GroupPosition {
 public:
  NatsPosition(NamespaceClient& client, const jetstream::StreamInfo& stream,
               jetstream::ConsumerInfo consumer, records::ConsumerGroup record)
      : client_(client),
        consumer_(std::move(consumer)),
        record_(std::move(record)),
        first_owed_(sequence_after(record_.began_after(), stream)),
        checkpoints_(client, consumer_.config.name, record_.incarnation()),
        checkpointed_(checkpoints_.frames_with_one(client.api())) {
    tenant = record_.tenant();
    for (const auto& listed : record_.channels()) channels.push_back(listed.pattern());
    first_pending = (consumer_.unacknowledged == 0 ? consumer_.delivered : consumer_.floor) + 1;
    first_pending = std::max(first_pending, sequence_after(record_.resume_after(), stream));
  }

  [[nodiscard]] bool was_owed(const HistoryEntry& entry) const override {
    return entry.sequence >= first_owed_ && owes(record_, entry.event.type(), stamp_of(entry));
  }

  // The server does not say which frames above the floor are acknowledged, so they all count.
  bool is_pending(const HistoryEntry& entry) override {
    if (entry.sequence < first_pending || !was_owed(entry)) return false;
    if (checkpointed_.erase(entry.sequence) > 0) {
      loaded_[entry.sequence] =
          checkpoints_.load(client_.api(), stamp_of(entry)).value_or(records::Checkpoint());
    }
    const auto checkpoint = loaded_.find(entry.sequence);
    return checkpoint == loaded_.end() || !is_settled(checkpoint->second, entry.index);
  }

  void for_each_parked(const std::function<void(ParkedEvent)>& visit) override {
    ParkedKeys(client_, consumer_.config.name).scan(visit);
  }

  // A consumer has one position, so it must go back as far as its oldest pending frame.
  [[nodiscard]] std::optional<std::uint64_t> rewind_start(std::uint64_t sequence) const override {
    if (sequence >= std::max(consumer_.delivered + 1, first_pending)) return {};
    return std::min(sequence, first_pending);
  }

  void rewind(std::uint64_t sequence) override {
    ConsumerGroups(client_, client_.api()).rewind_to(consumer_.config.name, sequence);
  }

 private:
  static jetstream::MessageId stamp_of(const HistoryEntry& entry) {
    return {entry.sequence, entry.stored};
  }

  NamespaceClient& client_;
  const jetstream::ConsumerInfo consumer_;
  const records::ConsumerGroup record_;
  const std::uint64_t first_owed_;
  const Checkpoints checkpoints_;
  std::set<std::uint64_t> checkpointed_;
  std::map<std::uint64_t, records::Checkpoint> loaded_;
};

/// Puts the events of a frame set back into the order in which they were published. The frames of
/// a set that another publisher's frames came between are visited as they are stored.
class FrameSetReader {
 public:
  explicit FrameSetReader(const std::function<bool(const HistoryEntry&)>& visit) : visit_(visit) {}

  /// Each returns false once the visitor has.
  bool add(ReceivedFrame frame) {
    const bool continues_set = !frames_.empty() && !frame.content.positions.empty() &&
                               frames_.back().content.publisher == frame.content.publisher &&
                               frames_.back().content.group == frame.content.group;
    if (!continues_set && !finish()) return false;
    frames_.push_back(std::move(frame));
    return true;
  }

  bool finish() {
    const std::deque<ReceivedFrame> frames = std::exchange(frames_, {});
    std::vector<std::tuple<std::size_t, const ReceivedFrame*, std::size_t>> order;
    for (const ReceivedFrame& frame : frames) {
      const FrameContent& content = frame.content;
      for (std::size_t i = 0; i < content.events.size(); ++i)
        order.emplace_back(content.positions.empty() ? i : content.positions[i], &frame, i);
    }
    if (frames.size() > 1) std::ranges::sort(order);
    return std::ranges::all_of(order, [&](const auto& next) {
      const auto [position, frame, index] = next;
      return visit_({frame->content.events[index], frame->stamp().sequence, index,
                     frame->stamp().time, unescape_group_name(frame->recipient)});
    });
  }

 private:
  const std::function<bool(const HistoryEntry&)>& visit_;
  std::deque<ReceivedFrame> frames_;
};

class NatsHistory final : public StoredHistory {
 public:
  NatsHistory(NamespaceClient& client, jetstream::StreamInfo stream)
      : client_(client),
        stream_(std::move(stream)),
        consumers_(all_consumers(client, client.api(), stream_)) {}

  void scan(std::uint64_t from, const std::vector<std::string>& channels,
            const std::function<bool(const HistoryEntry&)>& visit) override {
    if (from > stream_.last) return;
    records::ConsumerGroup reader;
    for (const std::string& channel : channels) reader.add_channels()->set_pattern(channel);
    const jetstream::Api api =
        client_.api(std::chrono::hours(24)).with_timeout_per_call(api_timeout);
    FrameSetReader sets(visit);
    jetstream::scan_messages(api, client_.layout().events_stream,
                             ConsumerGroups(client_, api).filters_for(reader), from,
                             [&](jetstream::Delivered message) {
                               return message.stamp.sequence <= stream_.last &&
                                      sets.add({std::move(message), client_.layout(),
                                                client_.options(), client_.codec()});
                             });
    sets.finish();
  }

  [[nodiscard]] std::uint64_t last() const override { return stream_.last; }

  std::uint64_t first_untrimmed() override {
    const jetstream::Api api = client_.api();
    return nats::first_untrimmed(client_, api, api.stream(client_.layout().events_stream));
  }

  std::uint64_t sequence_at(Time time) override {
    return jetstream::sequence_at(client_.api(), client_.layout().events_stream, stream_, time);
  }

  // The first frame of a set has the event at position 0. Others' frames may lie in between.
  std::uint64_t first_published_with(std::uint64_t sequence) override {
    constexpr std::uint64_t most_frames_back = 4096;
    const std::optional<FramePlace> own = place_of(sequence);
    std::uint64_t first = sequence;
    const std::uint64_t lowest =
        std::max({first_untrimmed(), sequence - std::min(sequence, most_frames_back), 1UL});
    for (auto frame = own;
         own && !(frame && frame->set == own->set && frame->begins_set) && sequence > lowest;) {
      frame = place_of(--sequence);
      if (frame && frame->set == own->set) first = sequence;
    }
    return first;
  }

  std::vector<std::string> groups() override {
    std::vector<std::string> names;
    for (const auto& [consumer, record] : ConsumerGroups(client_, client_.api()).all())
      names.push_back(unescape_group_name(consumer));
    return names;
  }

  std::unique_ptr<GroupPosition> position_of(std::string_view group) override {
    const std::string name = escape_group_name(group);
    auto record = ConsumerGroups(client_, client_.api()).find(name);
    const auto consumer = std::ranges::find_if(
        consumers_, [&](const jetstream::ConsumerInfo& any) { return any.config.name == name; });
    if (!record || consumer == consumers_.end()) refuse_unknown(name);
    return std::make_unique<NatsPosition>(client_, stream_, *consumer, *std::move(record));
  }

 private:
  struct FramePlace {
    /// The publisher and its number for the frame set.
    std::pair<std::string, std::uint64_t> set;
    bool begins_set;
  };

  /// Empty if there is no such message, or if it is no frame.
  std::optional<FramePlace> place_of(std::uint64_t sequence) {
    if (sequence > stream_.last) return {};
    auto message = client_.api().get_message(client_.layout().events_stream,
                                             jetstream::MessageQuery::at(sequence));
    if (!message) return {};
    try {
      const std::string bytes = client_.codec().decode(std::move(message->data), message->subject);
      const FrameContent frame = read_frame(bytes);
      return FramePlace{{std::string(frame.publisher), frame.group},
                        frame.positions.empty() || frame.positions[0] == 0};
    } catch (const Error&) {
      return {};
    }
  }

  NamespaceClient& client_;
  const jetstream::StreamInfo stream_;
  const std::vector<jetstream::ConsumerInfo> consumers_;
};

}  // namespace

std::unique_ptr<StoredHistory> open_history(NamespaceClient& client) {
  auto stream = client.api().find_stream(client.layout().events_stream);
  if (!stream) fail(ErrorCode::not_found, "no bus has opened this namespace yet");
  return std::make_unique<NatsHistory>(client, *std::move(stream));
}

}  // namespace busway::nats
