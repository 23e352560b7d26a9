#include "jetstream/pipeline.h"

#include <condition_variable>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "jetstream/request_retry.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

struct Pipeline::Batch {
  std::vector<std::optional<Message>> answers;
  std::size_t missing;
  std::condition_variable complete{};
};

Pipeline::Pipeline(Connection& connection)
    : connection_(connection),
      inbox_(new_inbox_subject() + '.'),
      answers_(connection.listen(inbox_ + '*',
                                 [this](Message answer) { on_answer(std::move(answer)); })) {}

void Pipeline::on_answer(Message answer) {
  const auto number = parse_number<std::uint64_t>(answer.subject().substr(inbox_.size()));
  const MutexLock lock(mutex_);
  const auto after = batches_.upper_bound(number.value_or(0));
  if (!number || after == batches_.begin()) return;
  const auto& [first, batch] = *std::prev(after);
  if (*number - first >= batch->answers.size() || batch->answers[*number - first]) return;
  batch->answers[*number - first] = std::move(answer);
  if (--batch->missing == 0) batch->complete.notify_one();
}

std::vector<std::optional<Message>> Pipeline::send_batch(const std::vector<std::size_t>& indexes,
                                                         const Make& make,
                                                         std::chrono::milliseconds timeout,
                                                         const CallContext& context) {
  Batch batch{std::vector<std::optional<Message>>(indexes.size()), indexes.size()};
  if (indexes.size() == 1) {
    batch.answers[0] = connection_.request(make(indexes[0]), timeout).message;
    return std::move(batch.answers);
  }
  MutexLock lock(mutex_);
  const std::uint64_t first = std::exchange(next_number_, next_number_ + indexes.size());
  batches_[first] = &batch;
  lock.unlock();
  // The analysis cannot follow a lock that is taken only if it is not held.
  const std::shared_ptr<void> unregister(nullptr, [&](void*) NO_LOCK_ANALYSIS {
    if (!lock) lock.lock();
    batches_.erase(first);
  });
  bool sent = true;
  for (std::size_t i = 0; i < indexes.size() && sent; ++i) {
    Outgoing request = make(indexes[i]);
    request.reply = inbox_ + std::to_string(first + i);
    if (request.data.size() > connection_.max_payload()) connection_.refuse_as_too_large();
    sent = connection_.publish(request);
  }
  if (sent) connection_.flush(timeout);
  lock.lock();
  // The timeout restarts with each answer, because a server that still answers is only slow.
  // `is_overdue` makes the same allowance for a busy link.
  const std::uint64_t generation = connection_.generation();
  for (Deadline due = deadline_after(timeout); sent && !context.spent();) {
    const std::size_t before = batch.missing;
    if (batch.complete.wait_for(lock, 50ms, [&] { return batch.missing == 0; })) break;
    if (batch.missing != before) due = deadline_after(timeout);
    if (!connection_.connected() || connection_.generation() != generation ||
        connection_.is_overdue(due)) {
      break;
    }
  }
  return std::move(batch.answers);
}

void Pipeline::run(std::size_t count, const Make& make, const Read& read,
                   const CallContext& context) {
  std::vector<std::size_t> pending(count);
  std::iota(pending.begin(), pending.end(), 0);
  for (RequestRetry retry(connection_, context); !pending.empty();) {
    const auto answers = send_batch(pending, make, retry.timeout(), context);
    std::vector<std::size_t> failed;
    for (std::size_t i = 0; i < pending.size(); ++i) {
      // "No responders" arrives as a status without data, and so does "not found" for a direct get.
      const bool answered =
          answers[i] && (!answers[i]->data().empty() || answers[i]->header("Status") == "404");
      if (!answered || !retry.accept([&] { read(pending[i], *answers[i]); })) {
        failed.push_back(pending[i]);
      }
    }
    pending = std::move(failed);
    if (!pending.empty()) retry.prepare_next_try();
  }
}

}  // namespace busway::jetstream
