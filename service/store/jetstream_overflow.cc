// A tenant's overflow is one stream, which keeps the newest message of each subject. A subject ends
// in <kind>.<key>.

#include "service/store/jetstream_overflow.h"

#include <fmt/format.h>

#include <deque>

#include "service/store/growing_stream.h"

namespace busway::service {
namespace {

class JetStreamOverflow final : public OverflowStore {
 public:
  JetStreamOverflow(Streams& streams, const std::string& tenant)
      : streams_(streams),
        stream_(streams, "overflow", tenant, std::numeric_limits<std::int64_t>::max()) {}

  void create() override { stream_.create(); }

  void put(Kind kind, std::span<const Record> records) override {
    std::vector<jetstream::Outgoing> messages;
    std::uint64_t bytes = 0;
    std::deque<std::string> stored;
    for (const Record& record : records) {
      std::string subject = subject_of(kind, record.key);
      bytes += stored.emplace_back(streams_.codec->encrypt(record.value, subject)).size();
      messages.push_back({std::move(subject), stored.back()});
    }
    stream_.reserve(messages.size(), bytes);
    std::ignore = streams_.batch.publish(messages);
  }

  std::string get(Kind kind, const std::string& key) override {
    auto message = streams_.api().last_message(stream_.name, subject_of(kind, key));
    return message ? streams_.codec->decode(std::move(message->data), message->subject)
                   : std::string();
  }

  std::vector<Record> put_since(Kind kind, std::uint64_t revision) override {
    std::vector<Record> records;
    for (auto& message : streams_.scan(stream_, subject_of(kind, "*"), revision, {})) {
      records.push_back({message.subject.substr(message.subject.rfind('.') + 1), message.sequence,
                         streams_.codec->decode(std::move(message.data), message.subject)});
    }
    return records;
  }

  void erase(Kind kind, std::span<const std::string> keys) override {
    // Finding a message's sequence also reads the message, so only a few are found at once.
    constexpr std::size_t most_at_once = 8;
    while (!keys.empty()) {
      std::vector<jetstream::MessageQuery> queries;
      for (const std::string& key : keys.first(std::min(keys.size(), most_at_once)))
        queries.push_back(jetstream::MessageQuery::last_on(subject_of(kind, key)));
      std::vector<std::uint64_t> sequences;
      for (const auto& message : streams_.batch.get_messages(stream_.name, queries)) {
        if (message) sequences.push_back(message->sequence);
      }
      streams_.batch.delete_messages(stream_.name, sequences);
      keys = keys.subspan(queries.size());
    }
  }

  bool has_free_space(std::uint64_t bytes) override { return stream_.could_grow_by(bytes); }
  void shrink() override { stream_.shrink(); }

 private:
  [[nodiscard]] std::string subject_of(Kind kind, std::string_view key) const {
    constexpr std::array<std::string_view, 3> names{"index", "block", "gaps"};
    return fmt::format("{}{}.{}", stream_.prefix, names.at(static_cast<std::size_t>(kind)), key);
  }

  Streams& streams_;
  GrowingStream stream_;
};

}  // namespace

std::unique_ptr<OverflowStore> open_jetstream_overflow(Streams& streams,
                                                       const std::string& tenant) {
  return std::make_unique<JetStreamOverflow>(streams, tenant);
}

}  // namespace busway::service
