// A tenant has two streams. One is its event log, where a message's sequence is the event's Seq.
// The other holds its delivery records. There, the sequence is the record's position, and the
// subject ends in <subscription>.<state>.<bucket>.

#include <fmt/format.h>

#include <deque>
#include <ranges>

#include "service/store/codec.h"
#include "service/store/jetstream_append.h"
#include "service/store/log_scans.h"
#include "service/store/log_subjects.h"

namespace busway::service {
namespace {

using jetstream::StoredMessage;

// The delivery records of one event are all in one bucket, so a search reads only that bucket. A
// subject for each event would cost the server too much memory.
constexpr std::uint64_t delivery_buckets = 16;

class JetStreamTenant final : public TenantStore {
 public:
  JetStreamTenant(Streams& streams, const std::string& tenant, std::uint64_t limit)
      : streams_(streams),
        tenant_(tenant),
        log_(streams, "log", tenant, log_stream_bytes(limit)),
        deliveries_(streams, "letters", tenant, delivery_stream_bytes(limit)),
        limit_(limit) {}

  std::vector<AppendResult> append(std::span<const NewEntry> entries) override {
    std::vector<AppendResult> results = append_to_stream(streams_, log_, entries);
    const std::uint64_t last = std::ranges::max(results, {}, &AppendResult::seq).seq;
    streams_.connection.publish({streams_.append_subject, fmt::format("{} {}", tenant_, last)});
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

  // Each subject gets a scan of its own. With several filters, nats-server 2.10 is many times
  // slower.
  IdSearch find(std::string_view id, std::uint64_t from, Deadline deadline) override {
    const std::string hash = hash_of_id(id);
    IdSearch search;
    for (const std::string& subject :
         {hash, shared_subject_of(hash), std::string(oldest_shared_subject)}) {
      search_subject(log_.prefix + subject, id, from, deadline, search);
    }
    std::erase_if(search.entries, [&](const EntryPtr& entry) {
      return search.next != 0 && entry->seq >= search.next;
    });
    std::ranges::sort(search.entries, {}, &Entry::seq);
    return search;
  }

  LogStats stats() override {
    const jetstream::Api api = streams_.api();
    const jetstream::StreamInfo log = api.stream(log_.name);
    const jetstream::StreamInfo deliveries = api.stream(deliveries_.name);
    return {.first = std::max<std::uint64_t>(log.first, 1),
            .last = log.last,
            .durable_events = count_durable(api, log),
            .bytes = log.bytes,
            .delivery_bytes = deliveries.bytes,
            .limit = limit_,
            .delivery_limit = limit_ / 2,
            .entry_overhead = message_overhead,
            .reserved = log.max_bytes.value_or(log.bytes) +
                        deliveries.max_bytes.value_or(deliveries.bytes)};
  }

  void trim(std::uint64_t before) override {
    streams_.api().discard_through(log_.name, before - 1);
  }

  // These messages have no Nats-Msg-Id. So a lost answer can store a record twice, but a record
  // that the server refused is never reported as stored.
  void update_deliveries(const std::string& subscription, std::span<const DeliveryRecord> added,
                         std::span<const std::uint64_t> removed) override {
    std::vector<jetstream::Outgoing> messages;
    messages.reserve(added.size());
    std::deque<std::string> stored;
    for (const DeliveryRecord& record : added) {
      std::string subject = delivery_subject(subscription, record.state, record.seq);
      stored.push_back(streams_.codec->encrypt(record.data, subject));
      messages.push_back({std::move(subject), stored.back()});
    }
    store_records(std::move(messages));
    streams_.batch.delete_messages(deliveries_.name, removed);
  }

  std::vector<DeliveryRecord> deliveries(const DeliveryRecordQuery& query, PageSize size) override {
    const std::string filter = delivery_subject(query.subscription, query.state, query.seq);
    std::vector<DeliveryRecord> found;
    for (std::uint64_t after = query.after; found.empty();) {
      std::vector<StoredMessage> page = streams_.scan(deliveries_, filter, after, size);
      if (page.empty()) break;
      after = page.back().sequence;
      for (StoredMessage& message : page) {
        DeliveryRecord record = to_delivery_record(std::move(message));
        if (query.seq == 0 || record.seq == query.seq) found.push_back(std::move(record));
      }
    }
    return found;
  }

  std::vector<DeliveryRecord> deliveries_at(std::span<const std::uint64_t> positions) override {
    std::vector<jetstream::MessageQuery> queries;
    std::ranges::transform(positions, std::back_inserter(queries), jetstream::MessageQuery::at);
    std::vector<DeliveryRecord> found;
    for (auto& message : streams_.batch.get_messages(deliveries_.name, queries)) {
      if (message) found.push_back(to_delivery_record(*std::move(message)));
    }
    return found;
  }

  DeliveryRecordCounts count_deliveries() override {
    DeliveryRecordCounts counts;
    for (const auto& [subject, count] : streams_.api().count_by_subject(deliveries_.name, ">")) {
      const auto [subscription, state] = parse_delivery_subject(subject);
      counts[subscription].at(static_cast<std::size_t>(state)) += count;
    }
    return counts;
  }

 private:
  // Adds to the search, and lowers its `next` if it stops early.
  void search_subject(const std::string& subject, std::string_view id, std::uint64_t from,
                      Deadline deadline, IdSearch& search) {
    // Creating the consumer may take long, so a search that is late still reads some messages.
    constexpr int least_messages = 20'000;
    const jetstream::Api api = streams_.api();
    const auto newest = api.last_message(log_.name, subject);
    if (!newest || newest->sequence < from) return;
    int messages = 0;
    jetstream::scan_messages(
        api, log_.name, {subject}, from, [&](const jetstream::Delivered& next) {
          const std::uint64_t seq = next.stamp.sequence;
          if (search.next != 0 && seq >= search.next) return false;
          if (++messages > least_messages && Clock::now() >= deadline) {
            search.next = seq;
            return false;
          }
          EntryPtr entry = streams_.read_entry(log_.name, seq, std::string(next.message.data()));
          if (entry->event().id() == id) search.entries.push_back(std::move(entry));
          return seq < newest->sequence;
        });
  }

  // Each durable event has its own subject, so the others' subjects are subtracted. Those are
  // counted again only when they may have changed.
  std::uint64_t count_durable(const jetstream::Api& api, const jetstream::StreamInfo& log) {
    const std::pair state(log.first, log.subjects);
    if (const MutexLock lock(counted_mutex_); counted_for_ == state) return durable_events_;
    const auto shared =
        api.count_by_subject(log_.name, log_.prefix + std::string(all_shared_subjects));
    const std::uint64_t shared_messages =
        std::ranges::fold_left(shared | std::views::values, 0UL, std::plus());
    std::uint64_t durable = log.subjects - std::min(log.subjects, shared.size());
    // Any messages that are left over are on the one subject of version 0.1.
    if (durable > 0 && log.messages > shared_messages + durable) --durable;
    const MutexLock lock(counted_mutex_);
    counted_for_ = state;
    return durable_events_ = durable;
  }

  void store_records(std::vector<jetstream::Outgoing> unstored) {
    for (const CallContext context = streams_.context(); !unstored.empty();) {
      if (context.spent())
        fail(ErrorCode::unavailable, "the stream {} stayed full", deliveries_.name);
      const std::vector<jetstream::Outgoing> sent = std::exchange(unstored, {});
      std::uint64_t bytes = 0;
      for (const jetstream::Outgoing& message : sent) bytes += message.data.size();
      deliveries_.reserve(sent.size(), bytes);
      const auto read = [&](std::size_t i, const jetstream::Message& answer) {
        try {
          if (jetstream::read_publish_ack(answer.data()) == 0) unstored.push_back(sent[i]);
        } catch (const jetstream::ApiError& error) {
          if (!deliveries_.was_outgrown(error)) throw;
          unstored.push_back(sent[i]);
        }
      };
      streams_.pipeline.run(sent.size(), [&](std::size_t i) { return sent[i]; }, read, context);
    }
  }

  // An entry never changes, so any replica that has it can answer. An entry that the replica lacks
  // is null.
  std::vector<EntryPtr> read_from_any_replica(std::uint64_t first, std::size_t count) {
    std::vector<EntryPtr> entries(count);
    std::vector<std::string> found = streams_.batch.read_from_any_replica(log_.name, first, count);
    for (std::size_t i = 0; i < count; ++i) {
      if (!found[i].empty())
        entries[i] = streams_.read_entry(log_.name, first + i, std::move(found[i]));
    }
    return entries;
  }

  EntryPtr read_from_leader(std::uint64_t seq) {
    const std::array query{jetstream::MessageQuery::at(seq)};
    auto message = std::move(streams_.batch.get_messages(log_.name, query).front());
    return message ? streams_.read_entry(log_.name, seq, std::move(message->data)) : nullptr;
  }

  // When `seq` is 0, this returns a filter that matches every bucket.
  [[nodiscard]] std::string delivery_subject(const std::string& subscription, DeliveryState state,
                                             std::uint64_t seq) const {
    return fmt::format("{}{}.{}.{}", deliveries_.prefix, subscription, static_cast<int>(state),
                       seq == 0 ? "*" : std::to_string(seq % delivery_buckets));
  }

  [[nodiscard]] std::pair<std::string, DeliveryState> parse_delivery_subject(
      std::string_view subject) const {
    subject.remove_prefix(deliveries_.prefix.size());
    std::string subscription(take_until(subject, '.'));
    return {
        std::move(subscription),
        all_delivery_states.at(parse_number<std::size_t>(take_until(subject, '.')).value_or(0))};
  }

  [[nodiscard]] DeliveryRecord to_delivery_record(StoredMessage message) const {
    message.data = streams_.codec->decode(std::move(message.data), message.subject);
    const std::uint64_t seq = decode<stored::DeliveryRecord>(message.data).delivery().seq();
    return {parse_delivery_subject(message.subject).second, seq, std::move(message.data),
            message.sequence};
  }

  Streams& streams_;
  const std::string tenant_;
  GrowingStream log_;
  GrowingStream deliveries_;
  const std::uint64_t limit_;
  LogScans scans_{streams_, log_.name};
  Mutex counted_mutex_;
  /// The log's first sequence and its number of subjects when its durable events were counted.
  std::pair<std::uint64_t, std::uint64_t> counted_for_ GUARDED_BY(counted_mutex_);
  std::uint64_t durable_events_ GUARDED_BY(counted_mutex_) = 0;
};

}  // namespace

std::unique_ptr<TenantStore> open_jetstream_tenant(Streams& streams, const std::string& tenant,
                                                   std::uint64_t limit) {
  return std::make_unique<JetStreamTenant>(streams, tenant, limit);
}

}  // namespace busway::service
