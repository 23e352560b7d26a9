// A tenant has two streams. In that of its log, the sequence is Seq. In that of its letters it is
// the position, and a subject is <subscription>.<shelf>.<bucket>.

#include <fmt/format.h>

#include "service/store/codec.h"
#include "service/store/jetstream_append.h"
#include "service/store/log_scans.h"

namespace busway::service {
namespace {

using jetstream::StoredMessage;

// Letters of one event are searched for in one bucket. A subject each would cost the server memory.
constexpr std::uint64_t letter_buckets = 16;
// A message's subject, headers and framing.
constexpr std::uint64_t message_overhead = 170;

// The same share of a limit as the stream got of its size.
std::uint64_t granted(std::uint64_t limit, const jetstream::StreamInfo& info,
                      std::uint64_t wanted) {
  const double share =
      static_cast<double>(info.max_bytes.value_or(wanted)) / static_cast<double>(wanted);
  return share >= 1 ? limit : static_cast<std::uint64_t>(static_cast<double>(limit) * share);
}

class JetStreamTenant final : public TenantStore {
 public:
  JetStreamTenant(Streams& streams, const std::string& tenant, std::uint64_t limit)
      : streams_(streams),
        tenant_(tenant),
        log_(streams.locate("log", tenant)),
        letters_(streams.locate("letters", tenant)),
        limit_(limit) {}

  std::vector<AppendResult> append(std::span<const NewEntry> entries) override {
    std::vector<AppendResult> results = append_to_stream(streams_, log_, entries);
    const std::uint64_t last = std::ranges::max(results, {}, &AppendResult::seq).seq;
    streams_.connection.publish({streams_.news_subject, fmt::format("{} {}", tenant_, last)});
    return results;
  }

  std::vector<EntryPtr> read(std::uint64_t from, PageSize size) override {
    std::vector<EntryPtr> entries = scans_.read(from, size);
    if (!entries.empty()) return entries;
    for (std::size_t bytes = 0, width = 8; entries.size() < size.items && bytes < size.bytes;) {
      const std::uint64_t first = from + entries.size();
      for (EntryPtr& entry :
           read_from_any_replica(first, std::min(width, size.items - entries.size()))) {
        if (!entry) entry = read_from_leader(from + entries.size());
        if (!entry) return entries;
        bytes += entry->bytes().size();
        entries.push_back(std::move(entry));
      }
      width = std::clamp<std::size_t>(size.bytes / (bytes / entries.size()), 1,
                                      jetstream::most_replies);
    }
    return entries;
  }

  LogStats stats() override {
    const jetstream::Api api = streams_.api();
    const jetstream::StreamInfo log = api.stream(log_.name);
    const jetstream::StreamInfo letters = api.stream(letters_.name);
    return {.first = std::max<std::uint64_t>(log.first, 1),
            .last = log.last,
            // The other events share one subject. Whether there are any would take another call.
            .durable_events = log.subjects == log.messages ? log.subjects : log.subjects - 1,
            .bytes = log.bytes,
            .delivery_bytes = letters.bytes,
            .limit = granted(limit_, log, log_stream_bytes(limit_)),
            .delivery_limit = granted(limit_ / 2, letters, letter_stream_bytes(limit_)),
            .entry_overhead = message_overhead};
  }

  void trim(std::uint64_t before) override {
    streams_.api().discard_through(log_.name, before - 1);
  }

  // Without a Nats-Msg-Id, a lost answer can store a letter twice, and never takes a refused one
  // for stored.
  void update_deliveries(const std::string& subscription, std::span<const DeliveryRecord> added,
                         std::span<const std::uint64_t> removed) override {
    streams_.pipeline.run(
        added.size(),
        [&](std::size_t i) {
          return jetstream::Outgoing{letter_subject(subscription, added[i].state, added[i].seq),
                                     added[i].data};
        },
        [](std::size_t, const jetstream::Message& answer) {
          if (jetstream::read_publish_ack(answer.data()) == 0)
            fail(ErrorCode::unavailable, "JetStream did not store a letter");
        },
        streams_.context());
    streams_.remove(letters_, removed);
  }

  std::vector<DeliveryRecord> deliveries(const DeliveryRecordQuery& query, PageSize size) override {
    const std::string filter = letter_subject(query.subscription, query.state, query.seq);
    std::vector<DeliveryRecord> found;
    for (std::uint64_t after = query.after; found.empty();) {
      std::vector<StoredMessage> page = streams_.scan(letters_, filter, after, size);
      if (page.empty()) break;
      after = page.back().sequence;
      for (StoredMessage& message : page) {
        DeliveryRecord letter = letter_of(std::move(message));
        if (query.seq == 0 || letter.seq == query.seq) found.push_back(std::move(letter));
      }
    }
    return found;
  }

  std::vector<DeliveryRecord> deliveries_at(std::span<const std::uint64_t> positions) override {
    std::vector<std::string> requests(positions.size());
    std::ranges::transform(positions, requests.begin(), at_sequence);
    std::vector<DeliveryRecord> found;
    for (auto& message : streams_.get(letters_, requests)) {
      if (message) found.push_back(letter_of(*std::move(message)));
    }
    return found;
  }

  DeliveryRecordCounts count_deliveries() override {
    DeliveryRecordCounts counts;
    for (const auto& [subject, count] : streams_.api().count_by_subject(letters_.name, ">")) {
      const auto [subscription, shelf] = place_of(subject);
      counts[subscription].at(static_cast<std::size_t>(shelf)) += count;
    }
    return counts;
  }

 private:
  // An entry never changes, so one that any replica has is right. Null for one that it lacks.
  std::vector<EntryPtr> read_from_any_replica(std::uint64_t first, std::size_t count) {
    std::vector<EntryPtr> entries(count);
    const std::string subject = streams_.connection.api_subject("DIRECT.GET." + log_.name);
    std::string body;
    streams_.pipeline.run(
        count,
        [&](std::size_t i) { return jetstream::Outgoing{subject, body = at_sequence(first + i)}; },
        [&](std::size_t i, const jetstream::Message& answer) {
          if (!answer.data().empty())
            entries[i] = std::make_shared<Entry>(first + i, std::string(answer.data()));
        },
        streams_.context());
    return entries;
  }

  EntryPtr read_from_leader(std::uint64_t seq) {
    auto message = std::move(streams_.get(log_, std::array{at_sequence(seq)}).front());
    return message ? std::make_shared<Entry>(seq, std::move(message->data)) : nullptr;
  }

  // A filter when `seq` is 0.
  [[nodiscard]] std::string letter_subject(const std::string& subscription, DeliveryState shelf,
                                           std::uint64_t seq) const {
    return fmt::format("{}{}.{}.{}", letters_.prefix, subscription, static_cast<int>(shelf),
                       seq == 0 ? "*" : std::to_string(seq % letter_buckets));
  }

  [[nodiscard]] std::pair<std::string, DeliveryState> place_of(std::string_view subject) const {
    subject.remove_prefix(letters_.prefix.size());
    std::string subscription(take_until(subject, '.'));
    return {
        std::move(subscription),
        all_delivery_states.at(parse_number<std::size_t>(take_until(subject, '.')).value_or(0))};
  }

  [[nodiscard]] DeliveryRecord letter_of(StoredMessage message) const {
    const std::uint64_t seq = decode<stored::DeliveryRecord>(message.data).delivery().seq();
    return {place_of(message.subject).second, seq, std::move(message.data), message.sequence};
  }

  Streams& streams_;
  const std::string tenant_;
  const Stream log_;
  const Stream letters_;
  const std::uint64_t limit_;
  LogScans scans_{streams_, log_.name};
};

}  // namespace

std::unique_ptr<TenantStore> open_jetstream_tenant(Streams& streams, const std::string& tenant,
                                                   std::uint64_t limit) {
  return std::make_unique<JetStreamTenant>(streams, tenant, limit);
}

}  // namespace busway::service
