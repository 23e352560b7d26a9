#include "bus/delivery/dead_letter_queue.h"

#include <busway/error.h>

#include "base/text.h"
#include "base/uuid.h"
#include "bus/delivery/log.h"

namespace busway {

using namespace std::chrono_literals;

DeadLetter DeadLetterQueue::add(DeadLetter letter, const CallContext& context,
                                const std::function<void(const std::string&)>& on_stall) {
  letter.last_failure = Time::now();
  if (!letter.first_failure.is_set()) letter.first_failure = letter.last_failure;
  const std::string token = random_token();
  for (auto wait = 10ms;; wait = std::min(wait * 2, 500ms)) {
    try {
      store_.add(letter, token, context.stop);
      break;
    } catch (const Error& error) {
      const std::string message =
          fmt::format("stopped at an event whose dead letter cannot be stored: {}", error.what());
      if (wait == 10ms)
        log(*options_, LogLevel::error, "subscriber {} {}", quote(letter.subscriber), message);
      if (on_stall) on_stall(message);
      if (!context.pause(wait)) throw;
    }
  }
  // The reason stays out of the log: it is the handler's text, and may quote the payload.
  log(*options_, LogLevel::warning, "subscriber {} gave up on {} from {}; {} has the reason",
      quote(letter.subscriber), letter.event ? "event " + quote(letter.event->id()) : "a message",
      printable(letter.event ? letter.event->type() : letter.original_subject),
      letter.id == 0 ? "its dead letter" : fmt::format("dead letter {}", letter.id));
  tell_listener(letter);
  return letter;
}

void DeadLetterQueue::add_without_logging(DeadLetter letter) {
  store_.add(letter, random_token(), {});
  tell_listener(letter);
}

void DeadLetterQueue::listen(Listener listener) {
  auto shared = listener ? std::make_shared<const Listener>(std::move(listener)) : nullptr;
  const MutexLock lock(mutex_);
  listener_.swap(shared);
}

void DeadLetterQueue::tell_listener(const DeadLetter& letter) {
  MutexLock lock(mutex_);
  const std::shared_ptr<const Listener> listener = listener_;
  lock.unlock();
  try {
    if (listener) (*listener)(letter);
  } catch (...) {
    log(*options_, LogLevel::error,
        "on_dead_letter threw for dead letter {}, which is still stored", letter.id);
  }
}

}  // namespace busway
