// The server detects duplicate event IDs, even when several nodes append the same ID at once. Each
// entry uses the hash of its ID as its Nats-Msg-Id, which the server remembers for two minutes. A
// durable entry also uses the hash as its subject, and is stored only if that subject is empty.

#include "service/store/jetstream_append.h"

#include "service/store/duplicates.h"
#include "service/store/log_subjects.h"

namespace busway::service {
namespace {

constexpr std::size_t entries_at_once = 2000;
constexpr std::size_t bytes_at_once = 4 * mebibyte;
// This is small, because an earlier entry may be far larger than the new one with the same ID.
constexpr std::size_t lookups_at_once = 32;
// A 2.10 cluster can remember the ID of a message that it never stored, and then never decides.
constexpr auto longest_undecided = 4s;

class AppendBatch {
 public:
  AppendBatch(Streams& streams, GrowingStream& log, std::span<const NewEntry> entries,
              std::span<AppendResult> results)
      : streams_(streams), log_(log) {
    const bool encrypts = streams.codec->encrypts();
    undecided_.reserve(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      undecided_.push_back({entries[i].get(), &results[i], hash_of_id(entries[i]->event().id())});
      if (encrypts)
        undecided_.back().encrypted =
            streams.codec->encrypt(std::string(entries[i]->bytes()), log.name);
    }
  }

  void run() {
    // The first wait for space may be long, so it does not count toward the deadline.
    reserve();
    const CallContext context = streams_.context();
    for (;; reserve()) {
      publish(context);
      find_earlier_entries(
          [](const Item& item) { return item.entry->has(Entry::durable); },
          [&](const Item& item) { return jetstream::MessageQuery::last_on(subject_of(item)); });
      find_earlier_entries(
          [](const Item& item) { return item.duplicate_of != 0; },
          [](const Item& item) { return jetstream::MessageQuery::at(item.duplicate_of); });
      if (undecided_.empty()) return;
      for (Item& item : undecided_) change_id_if_stuck(item);
      if (!context.pause(2ms))
        fail(ErrorCode::unavailable, "JetStream did not decide whether an event is stored");
    }
  }

 private:
  struct Item {
    const Entry* entry;
    AppendResult* result;
    std::string hash;
    /// Empty if the entry is stored as it is.
    std::string encrypted{};
    /// How often the Nats-Msg-Id was changed. Every node changes it in the same way, so the server
    /// still detects duplicates.
    int id_changes = 0;
    /// The sequence of the earlier message with this Nats-Msg-Id, according to the server's last
    /// answer.
    std::uint64_t duplicate_of = 0;
    std::optional<Clock::time_point> undecided_since{};

    [[nodiscard]] std::string_view stored() const {
      return encrypted.empty() ? entry->bytes() : encrypted;
    }
  };

  [[nodiscard]] std::string subject_of(const Item& item) const {
    return log_.prefix +
           (item.entry->has(Entry::durable) ? item.hash : shared_subject_of(item.hash));
  }

  void reserve() {
    std::uint64_t bytes = 0;
    for (const Item& item : undecided_) bytes += item.stored().size();
    log_.reserve(undecided_.size(), bytes);
  }

  void publish(const CallContext& context) {
    const auto make = [&](std::size_t i) {
      const Item& item = undecided_[i];
      jetstream::Outgoing message{subject_of(item), item.stored()};
      message.headers.emplace_back("Nats-Msg-Id", item.hash + std::string(item.id_changes, '+'));
      if (item.entry->has(Entry::durable))
        message.headers.emplace_back("Nats-Expected-Last-Subject-Sequence", "0");
      return message;
    };
    streams_.pipeline.run(
        undecided_.size(), make,
        [&](std::size_t i, const jetstream::Message& answer) {
          read_answer(undecided_[i], answer.data());
        },
        context);
    drop_decided();
  }

  void read_answer(Item& item, std::string_view answer) {
    item.duplicate_of = 0;
    try {
      bool is_duplicate = false;
      const std::uint64_t sequence = jetstream::read_publish_ack(answer, &is_duplicate);
      (is_duplicate ? item.duplicate_of : item.result->seq) = sequence;
    } catch (const jetstream::ApiError& error) {
      const int code = error.api_code();
      if (code != jetstream::wrong_last_sequence &&
          code != jetstream::wrong_last_sequence_in_flight &&
          code != jetstream::duplicate_in_flight && !log_.was_outgrown(error)) {
        throw;
      }
    }
  }

  template <class Applies, class MakeQuery>
  void find_earlier_entries(Applies applies, MakeQuery make_query) {
    for (auto next = undecided_.begin(); next != undecided_.end();) {
      std::vector<Item*> items;
      std::vector<jetstream::MessageQuery> queries;
      for (; next != undecided_.end() && items.size() < lookups_at_once; ++next) {
        if (!applies(*next)) continue;
        items.push_back(&*next);
        queries.push_back(make_query(*next));
      }
      auto found = streams_.batch.get_messages(log_.name, queries);
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (!found[i]) continue;
        const EntryPtr earlier =
            streams_.read_entry(log_.name, found[i]->sequence, std::move(found[i]->data));
        if (earlier->event().id() == items[i]->entry->event().id())
          *items[i]->result = compare_with_earlier(*earlier, *items[i]->entry);
      }
    }
    drop_decided();
  }

  // The server also remembers the ID of a message that it had no space for. So if the duplicate
  // that it reported does not exist, or it never decides, the next try needs a new Nats-Msg-Id.
  static void change_id_if_stuck(Item& item) {
    if (!item.undecided_since) item.undecided_since = Clock::now();
    if (item.duplicate_of != 0 || Clock::now() - *item.undecided_since > longest_undecided) {
      ++item.id_changes;
      item.undecided_since.reset();
    }
  }

  void drop_decided() {
    std::erase_if(undecided_, [](const Item& item) { return item.result->seq != 0; });
  }

  Streams& streams_;
  GrowingStream& log_;
  std::vector<Item> undecided_;
};

}  // namespace

std::vector<AppendResult> append_to_stream(Streams& streams, GrowingStream& log,
                                           std::span<const NewEntry> entries) {
  std::vector<AppendResult> results(entries.size());
  for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
    for (std::size_t bytes = 0;
         end < entries.size() && end - first < entries_at_once && bytes < bytes_at_once; ++end) {
      bytes += entries[end]->bytes().size();
    }
    AppendBatch(streams, log, entries.subspan(first, end - first),
                std::span(results).subspan(first))
        .run();
  }
  return results;
}

}  // namespace busway::service
