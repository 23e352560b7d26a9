#include "service/log/delivery_history.h"

#include "base/compression.h"
#include "bus/delivery/log.h"

namespace busway::service {
namespace {

constexpr std::size_t most_history_block_bytes = mebibyte / 4;
constexpr std::size_t most_unwritten_bytes = mebibyte;
// While the store is in trouble, further attempts are dropped.
constexpr std::size_t most_bytes_while_stalled = 4 * mebibyte;
constexpr std::size_t most_attempts_returned = 1000;
// About what an attempt takes besides its error and its reply.
constexpr std::size_t bytes_per_attempt = 32;

std::string compressed(const auto& message) {
  std::string bytes;
  append_compressed(bytes, message.SerializeAsString());
  return bytes;
}

template <class Message>
Message decompressed(std::string_view bytes) {
  Message message;
  if (const auto plain = decompress(bytes); !plain || !message.ParseFromString(*plain))
    fail(ErrorCode::unavailable, "a block of the delivery history is damaged");
  return message;
}

}  // namespace

DeliveryHistory::DeliveryHistory(Store& store, std::string tenant, std::uint64_t log_limit,
                                 const SecretCipher& cipher, const Logger& logger)
    : tenant_(std::move(tenant)),
      budget_(history_budget(log_limit)),
      store_(store.open_history(tenant_, budget_)),
      cipher_(cipher),
      logger_(logger) {}

bool DeliveryHistory::add(const std::string& subscription, std::span<stored::Attempt> attempts) {
  const MutexLock lock(mutex_);
  if (waiting_bytes_ >= most_bytes_while_stalled) return true;
  for (stored::Attempt& attempt : attempts) {
    std::vector<OpenBlock>& blocks = waiting_[attempt.seq() / HistoryStore::events_per_bucket];
    if (blocks.empty() || blocks.back().bytes >= most_history_block_bytes) blocks.emplace_back();
    auto& runs = *blocks.back().content.mutable_runs();
    if (runs.empty() || runs.rbegin()->subscription() != subscription)
      runs.Add()->set_subscription(subscription);
    const std::size_t bytes = bytes_per_attempt + attempt.error().size() + attempt.reply().size();
    blocks.back().bytes += bytes;
    waiting_bytes_ += bytes;
    *runs.rbegin()->add_attempts() = std::move(attempt);
  }
  return waiting_bytes_ >= most_unwritten_bytes;
}

std::string DeliveryHistory::encode(Content& content) const {
  stored::HistoryBlock::Replies replies;
  int index = 0;
  for (Content::Run& run : *content.mutable_runs()) {
    for (stored::Attempt& attempt : *run.mutable_attempts()) {
      if (!attempt.reply().empty()) {
        while (replies.replies_size() <= index) replies.add_replies();
        replies.mutable_replies(index)->swap(*attempt.mutable_reply());
      }
      ++index;
    }
  }
  stored::HistoryBlock block;
  block.set_content(compressed(content));
  if (!replies.replies().empty())
    block.set_sealed_replies(cipher_.seal(compressed(replies), tenant_));
  return encode_record(std::move(block));
}

void DeliveryHistory::write_in_turn(const std::function<void()>& write) {
  MutexLock lock(mutex_);
  while (stalls_at_) {
    if (Clock::now() >= *stalls_at_) return;
    turn_ended_.wait_until(lock, Deadline(*stalls_at_));
  }
  const auto began = Clock::now();
  if (began < paused_until_) return;
  stalls_at_ = began + 2s;
  lock.unlock();
  std::optional<std::string> failure;
  try {
    write();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  lock.lock();
  stalls_at_.reset();
  turn_ended_.notify_all();
  if (!failure) return;
  // A store that takes long to fail then costs one delivery worker at most a tenth of its time.
  const auto now = Clock::now();
  paused_until_ = now + 1s + 10 * (now - began);
  if (now < quiet_until_) return;
  quiet_until_ = now + 1min;
  lock.unlock();
  report(logger_, LogLevel::warning, "tenant {}: some delivery attempts are not recorded: {}",
         tenant_, *failure);
}

void DeliveryHistory::flush() {
  write_in_turn([&] {
    MutexLock lock(mutex_);
    auto taken = std::exchange(waiting_, {});
    waiting_bytes_ = 0;
    lock.unlock();
    std::vector<HistoryStore::Block> blocks;
    for (auto& [bucket, open_blocks] : taken) {
      for (OpenBlock& open : open_blocks) {
        blocks.push_back({bucket, encode(open.content)});
        // A small block takes mostly the store's own overhead.
        bytes_since_trim_ += blocks.back().data.size() + 100;
      }
    }
    if (blocks.empty()) return;
    if (bytes_since_trim_ > budget_ / 16) {
      store_->trim();
      bytes_since_trim_ = 0;
    }
    store_->append(blocks);
  });
}

void DeliveryHistory::trim() {
  write_in_turn([&] { store_->trim(); });
}

void DeliveryHistory::read_block(const std::string& data, std::uint64_t seq,
                                 Attempts& found) const {
  const auto block = decode<stored::HistoryBlock>(data);
  const auto content = decompressed<Content>(block.content());
  std::optional<stored::HistoryBlock::Replies> replies;
  int index = -1;
  for (const Content::Run& run : content.runs()) {
    for (const stored::Attempt& attempt : run.attempts()) {
      ++index;
      if (attempt.seq() != seq) continue;
      if (!replies) {
        // A master key that has been retired opens nothing, and the replies are then left out.
        const auto opened = cipher_.open(block.sealed_replies(), tenant_);
        replies = opened ? decompressed<stored::HistoryBlock::Replies>(*opened)
                         : stored::HistoryBlock::Replies();
      }
      stored::Attempt& copy = found[run.subscription()].emplace_back(attempt);
      if (index < replies->replies_size()) copy.set_reply(replies->replies(index));
    }
  }
}

DeliveryHistory::Attempts DeliveryHistory::of_event(std::uint64_t seq) {
  Attempts found;
  const std::uint64_t bucket = seq / HistoryStore::events_per_bucket;
  for (auto page = store_->read(bucket, 0); !page.empty();
       page = store_->read(bucket, page.back().position)) {
    for (const HistoryStore::Block& block : page) read_block(block.data, seq, found);
    for (auto& [subscription, attempts] : found) {
      if (attempts.size() > most_attempts_returned)
        attempts.erase(attempts.begin(), attempts.end() - most_attempts_returned);
    }
  }
  // A write that was sent again after a lost answer can be stored twice, and out of order.
  const auto identity = [](const stored::Attempt& attempt) {
    return std::tuple(attempt.at(), attempt.replay(), attempt.micros());
  };
  for (auto& [subscription, attempts] : found) {
    std::ranges::stable_sort(attempts, {}, &stored::Attempt::at);
    const auto repeats = std::ranges::unique(attempts, {}, identity);
    attempts.erase(repeats.begin(), repeats.end());
  }
  return found;
}

}  // namespace busway::service
