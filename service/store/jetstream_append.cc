// The server decides every race for an ID. Each entry has its ID's hash for a Nats-Msg-Id, which
// holds for two minutes. A durable one also has it for a subject, which must have no message yet.

#include "service/store/jetstream_append.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "service/store/duplicates.h"

namespace busway::service {
namespace {

constexpr std::size_t entries_at_once = 2000;
constexpr std::size_t bytes_at_once = 4 * mebibyte;
// An earlier entry may be far larger than the new one that has its ID.
constexpr std::size_t lookups_at_once = 32;
// Clustered 2.10 can remember the ID of a message that it never stored, and then never decides.
constexpr auto longest_undecided = 4s;

class Appending {
 public:
  Appending(Streams& streams, const Stream& log, std::span<const NewEntry> entries,
            std::span<AppendResult> results)
      : streams_(streams), log_(log) {
    open_.reserve(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      open_.push_back(
          {entries[i].get(), &results[i], hex(sha256(entries[i]->event().id()).substr(0, 16))});
    }
  }

  void run() {
    const CallContext context = streams_.context();
    while (true) {
      publish(context);
      look_up([](const Item& item) { return item.entry->has(Entry::durable); },
              [&](const Item& item) {
                return fmt::format(R"({{"last_by_subj":"{}"}})", subject_of(item));
              });
      look_up([](const Item& item) { return item.said_at != 0; },
              [](const Item& item) { return at_sequence(item.said_at); });
      if (open_.empty()) return;
      for (Item& item : open_) reconsider(item);
      if (!context.pause(2ms))
        fail(ErrorCode::unavailable, "JetStream did not decide whether an event is stored");
    }
  }

 private:
  struct Item {
    const Entry* entry;
    AppendResult* result;
    std::string hash;
    /// Every node tries the same Nats-Msg-Ids in the same order, so races are still decided.
    int spent_ids = 0;
    /// Where the server last said that the Nats-Msg-Id is.
    std::uint64_t said_at = 0;
    std::optional<Clock::time_point> undecided_since{};
  };

  [[nodiscard]] std::string subject_of(const Item& item) const {
    return log_.prefix + (item.entry->has(Entry::durable) ? item.hash : "live");
  }

  void publish(const CallContext& context) {
    const auto make = [&](std::size_t i) {
      const Item& item = open_[i];
      jetstream::Outgoing message{subject_of(item), item.entry->bytes()};
      message.headers.emplace_back("Nats-Msg-Id", item.hash + std::string(item.spent_ids, '+'));
      if (item.entry->has(Entry::durable))
        message.headers.emplace_back("Nats-Expected-Last-Subject-Sequence", "0");
      return message;
    };
    streams_.pipeline.run(
        open_.size(), make,
        [&](std::size_t i, const jetstream::Message& answer) {
          read_answer(open_[i], answer.data());
        },
        context);
    drop_decided();
  }

  static void read_answer(Item& item, std::string_view answer) {
    item.said_at = 0;
    try {
      bool is_repeat = false;
      const std::uint64_t sequence = jetstream::read_publish_ack(answer, &is_repeat);
      (is_repeat ? item.said_at : item.result->seq) = sequence;
    } catch (const jetstream::ApiError& error) {
      const int code = error.api_code();
      if (code != jetstream::wrong_last_sequence &&
          code != jetstream::wrong_last_sequence_in_flight &&
          code != jetstream::duplicate_in_flight) {
        throw;
      }
    }
  }

  template <class Applies, class Request>
  void look_up(Applies applies, Request request) {
    for (auto next = open_.begin(); next != open_.end();) {
      std::vector<Item*> items;
      std::vector<std::string> requests;
      for (; next != open_.end() && items.size() < lookups_at_once; ++next) {
        if (!applies(*next)) continue;
        items.push_back(&*next);
        requests.push_back(request(*next));
      }
      auto found = streams_.get(log_, requests);
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (!found[i]) continue;
        const Entry earlier(found[i]->sequence, std::move(found[i]->data));
        if (earlier.event().id() == items[i]->entry->event().id())
          *items[i]->result = compare_with_earlier(earlier, *items[i]->entry);
      }
    }
    drop_decided();
  }

  // The server also remembers the ID of a message that it had no room for.
  static void reconsider(Item& item) {
    if (!item.undecided_since) item.undecided_since = Clock::now();
    if (item.said_at != 0 || Clock::now() - *item.undecided_since > longest_undecided) {
      ++item.spent_ids;
      item.undecided_since.reset();
    }
  }

  void drop_decided() {
    std::erase_if(open_, [](const Item& item) { return item.result->seq != 0; });
  }

  Streams& streams_;
  const Stream& log_;
  std::vector<Item> open_;
};

}  // namespace

std::vector<AppendResult> append_to_stream(Streams& streams, const Stream& log,
                                           std::span<const NewEntry> entries) {
  std::vector<AppendResult> results(entries.size());
  for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
    for (std::size_t bytes = 0;
         end < entries.size() && end - first < entries_at_once && bytes < bytes_at_once; ++end) {
      bytes += entries[end]->bytes().size();
    }
    Appending(streams, log, entries.subspan(first, end - first), std::span(results).subspan(first))
        .run();
  }
  return results;
}

}  // namespace busway::service
