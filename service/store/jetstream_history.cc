// A tenant's history is one stream, which is created when it is first written. A subject ends in
// the block's bucket.

#include "service/store/jetstream_history.h"

#include <deque>

#include "jetstream/stream_search.h"
#include "service/store/growing_stream.h"

namespace busway::service {
namespace {

class JetStreamHistory final : public HistoryStore {
 public:
  // The stream can grow past the budget, because nodes notice only after a delay that it is used.
  JetStreamHistory(Streams& streams, const std::string& tenant, std::uint64_t budget)
      : streams_(streams),
        log_(streams.locate("log", tenant).name),
        stream_(streams, "history", tenant, budget / 4 * 5 + 4 * mebibyte),
        budget_(budget) {}

  void append(std::span<const Block> blocks) override {
    std::vector<jetstream::Outgoing> messages;
    std::deque<std::string> stored;
    std::uint64_t bytes = 0;
    for (const Block& block : blocks) {
      std::string subject = stream_.prefix + std::to_string(block.bucket);
      bytes += stored.emplace_back(streams_.codec->encrypt(block.data, subject)).size();
      messages.push_back({std::move(subject), stored.back()});
    }
    try {
      if (!exists_) create();
      exists_ = true;
      stream_.reserve(messages.size(), bytes);
      std::ignore = streams_.batch.publish(messages);
    } catch (const Error&) {
      // The cause may be that the stream is gone.
      exists_ = false;
      throw;
    }
  }

  std::vector<Block> read(std::uint64_t bucket, std::uint64_t after) override {
    std::vector<Block> blocks;
    if (after == 0 && !streams_.api().find_stream(stream_.name)) return blocks;
    for (auto& message :
         streams_.scan(stream_, stream_.prefix + std::to_string(bucket), after, {})) {
      blocks.push_back({bucket, streams_.codec->decode(std::move(message.data), message.subject),
                        message.sequence});
    }
    return blocks;
  }

  void trim() override {
    for (const jetstream::Api api = streams_.api();;) {
      const std::optional<jetstream::StreamInfo> history = api.find_stream(stream_.name);
      if (!history || history->messages == 0) return;
      const std::uint64_t first =
          std::max(first_toward_budget(*history), first_for_kept_events(api, *history));
      if (first <= history->first) return;
      api.discard_through(stream_.name, first - 1);
    }
  }

 private:
  // A tenant that is being deleted has no log, and must not get this stream back.
  void create() {
    if (streams_.api().find_stream(stream_.name)) return;
    std::ignore = streams_.api().stream(log_);
    stream_.create();
  }

  // The oldest blocks may be far larger than the average, so each step takes only a few.
  [[nodiscard]] std::uint64_t first_toward_budget(const jetstream::StreamInfo& history) const {
    return history.bytes <= budget_ / 10 * 9 ? 0 : history.first + history.messages / 64 + 1;
  }

  // An event is attempted only after it is logged. The margin is for the clocks of two servers.
  [[nodiscard]] std::uint64_t first_for_kept_events(const jetstream::Api& api,
                                                    const jetstream::StreamInfo& history) const {
    const jetstream::StreamInfo log = api.stream(log_);
    const Time kept_since = (log.messages == 0 ? log.server_time : log.first_time).to_chrono() - 5s;
    if (kept_since <= history.first_time) return 0;
    return jetstream::sequence_at(api, stream_.name, history, kept_since);
  }

  Streams& streams_;
  const std::string log_;
  GrowingStream stream_;
  const std::uint64_t budget_;
  std::atomic<bool> exists_ = false;
};

}  // namespace

std::unique_ptr<HistoryStore> open_jetstream_history(Streams& streams, const std::string& tenant,
                                                     std::uint64_t budget) {
  return std::make_unique<JetStreamHistory>(streams, tenant, budget);
}

}  // namespace busway::service
