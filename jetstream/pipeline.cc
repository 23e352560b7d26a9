#include "jetstream/pipeline.h"

#include <condition_variable>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "jetstream/api.h"
#include "jetstream/request_retry.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

struct Pipeline::Round {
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
  const std::scoped_lock lock(mutex_);
  const auto after = rounds_.upper_bound(number.value_or(0));
  if (!number || after == rounds_.begin()) return;
  const auto& [first, round] = *std::prev(after);
  if (*number - first >= round->answers.size() || round->answers[*number - first]) return;
  round->answers[*number - first] = std::move(answer);
  if (--round->missing == 0) round->complete.notify_one();
}

std::vector<std::optional<Message>> Pipeline::ask(const std::vector<std::size_t>& chosen,
                                                  const Make& make,
                                                  std::chrono::milliseconds silence,
                                                  const CallContext& context) {
  Round round{std::vector<std::optional<Message>>(chosen.size()), chosen.size()};
  if (chosen.size() == 1) {
    round.answers[0] = connection_.request(make(chosen[0]), silence).message;
    return std::move(round.answers);
  }
  std::unique_lock lock(mutex_);
  const std::uint64_t first = std::exchange(next_number_, next_number_ + chosen.size());
  rounds_[first] = &round;
  lock.unlock();
  const std::shared_ptr<void> leave(nullptr, [&](void*) {
    if (!lock) lock.lock();
    rounds_.erase(first);
  });
  bool sent = true;
  for (std::size_t i = 0; i < chosen.size() && sent; ++i) {
    Outgoing request = make(chosen[i]);
    request.reply = inbox_ + std::to_string(first + i);
    if (request.data.size() > connection_.max_payload()) connection_.refuse_as_too_large();
    sent = connection_.publish(request);
  }
  if (sent) connection_.flush(silence);
  lock.lock();
  // A server that is still answering is slow, not gone. So is one behind a link that is busy.
  const std::uint64_t generation = connection_.generation();
  for (Deadline due = deadline_after(silence); sent && !context.spent();) {
    const std::size_t before = round.missing;
    if (round.complete.wait_for(lock, 50ms, [&] { return round.missing == 0; })) break;
    if (round.missing != before) due = deadline_after(silence);
    if (!connection_.connected() || connection_.generation() != generation ||
        connection_.is_overdue(due)) {
      break;
    }
  }
  return std::move(round.answers);
}

void Pipeline::run(std::size_t count, const Make& make, const Read& read,
                   const CallContext& context) {
  std::vector<std::size_t> open(count);
  std::iota(open.begin(), open.end(), 0);
  for (RequestRetry retry(connection_, context); !open.empty();) {
    const std::vector<std::optional<Message>> answers = ask(open, make, retry.timeout(), context);
    std::vector<std::size_t> again;
    std::string reason;
    for (std::size_t i = 0; i < open.size(); ++i) {
      try {
        // "No responders" comes as a status without data.
        const bool answered =
            answers[i] && (!answers[i]->data().empty() || answers[i]->header("Status") == "404");
        if (answered) {
          read(open[i], *answers[i]);
          continue;
        }
      } catch (const ApiError& error) {
        if (!error.is_temporary()) throw;
        reason = error.what();
      }
      again.push_back(open[i]);
    }
    open = std::move(again);
    if (!open.empty()) retry.prepare_next_try(reason);
  }
}

}  // namespace busway::jetstream
