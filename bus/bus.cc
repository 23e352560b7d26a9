#include <busway/bus.h>

#include "bus/admission.h"
#include "bus/delivery/graveyard.h"
#include "bus/delivery/subscriber.h"
#include "bus/delivery/wait_graph.h"
#include "bus/event/channel_name.h"
#include "bus/event/event_wire.h"
#include "bus/log.h"
#include "bus/relayed_event.h"

namespace busway {
namespace {

std::string describe(const std::vector<PublishFailure>& failures) {
  std::size_t events = 0;
  for (const PublishFailure& failure : failures) events += failure.events.size();
  const PublishFailure& first = failures.at(0);
  if (first.events.empty()) return first.message;
  return fmt::format("{} (event {}{})", first.message, quote(first.events.front().id()),
                     events > 1 ? fmt::format(" and {} more", events - 1) : "");
}

// Letters that arrive meanwhile are left out, or a redrive that fails again would never end.
template <class Function>
std::size_t for_each_letter(DeadLetterStore& store, const DeadLetterQuery& query, Function visit) {
  const std::uint64_t last = query.id ? *query.id : store.last_id();
  std::uint64_t after = std::max(query.after, query.id && last > 0 ? last - 1 : 0);
  std::size_t count = 0;
  while (after < last && count != query.limit) {
    std::optional<DeadLetter> letter = store.next(after, query.subscriber);
    if (!letter || letter->id > last) break;
    after = letter->id;
    if (visit(std::move(*letter))) ++count;
  }
  return count;
}

}  // namespace

PublishError::PublishError(std::vector<PublishFailure> failures)
    : Error(failures.at(0).code, describe(failures)),
      failures_(std::make_shared<const std::vector<PublishFailure>>(std::move(failures))) {}

Bus::Bus(BusOptions options) : options_(std::make_shared<const BusOptions>(std::move(options))) {}

Bus::~Bus() = default;

[[gnu::flatten]] void Bus::publish(const Envelope& envelope, const Payload& payload,
                                   const std::stop_token& stop) {
  publish(EventWire::encode(envelope, payload, Destination::bus), stop);
}

void Bus::publish(const Event& event, const std::stop_token& stop) {
  admit({&event, 1}, Confirm::now, stop);
}

void Bus::publish(std::span<const Event> events, const std::stop_token& stop) {
  admit(events, Confirm::now, stop);
}

[[gnu::flatten]] void Bus::publish_async(const Envelope& envelope, const Payload& payload,
                                         const std::stop_token& stop) {
  publish_async(EventWire::encode(envelope, payload, Destination::bus), stop);
}

void Bus::publish_async(const Event& event, const std::stop_token& stop) {
  admit({&event, 1}, Confirm::at_flush, stop);
}

void Bus::publish_async(std::span<const Event> events, const std::stop_token& stop) {
  admit(events, Confirm::at_flush, stop);
}

void Bus::admit(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) {
  for (const Event& event : events) check_for_bus(event, *options_);
  if (current_subscriber() == nullptr) {
    send(events, confirm, stop);
    return;
  }
  // Counted after the events are accepted, even if only some are, for `drain` to see.
  const auto count = [](std::atomic<std::uint64_t>* counter) { ++*counter; };
  const std::unique_ptr<std::atomic<std::uint64_t>, decltype(count)> guard(&publishes_by_handlers_);
  send(events, confirm, stop);
}

Subscription Bus::subscribe(SubscribeOptions options, std::vector<Handler> handlers) {
  require_open();
  const std::shared_ptr<Subscriber> subscriber =
      attach(SubscriberPlan::make(std::move(options), std::move(handlers), options_));
  Subscription subscription(subscriber);
  const std::scoped_lock lock(mutex_);
  if (closing_) subscriber->halt();
  subscriber->start();
  require_open();
  std::erase_if(subscribers_, [](const auto& known) { return known->ended(); });
  subscribers_.push_back(subscriber);
  return subscription;
}

void Bus::wait_idle(std::chrono::milliseconds timeout) {
  if (in_handler_of(*options_)) {
    fail(ErrorCode::would_deadlock, "a handler cannot wait for its own bus to be idle");
  }
  if (!drain(deadline_after(timeout), /*with_other_buses=*/true)) {
    fail(ErrorCode::timeout, "the bus was still busy after {} ms", timeout.count());
  }
}

bool Bus::drain(Deadline deadline, bool with_other_buses) {
  while (true) {
    const std::uint64_t publishes = publishes_by_handlers_;
    bool done = wait_sent(deadline);
    for (const auto& subscriber : subscribers()) {
      const Waiting waiting(
          {subscriber->shares_name_with_caller() ? current_subscriber() : subscriber.get()});
      if (subscriber->ended()) continue;
      if (waiting.deadlocks()) {
        done = done && !with_other_buses;
      } else if (!subscriber->wait_caught_up(deadline, with_other_buses)) {
        done = false;
      }
    }
    if (!done || publishes == publishes_by_handlers_) return done;
    if (Clock::now() >= deadline) return false;
  }
}

Unfinished Bus::close(std::optional<std::chrono::milliseconds> timeout) {
  const Deadline deadline = deadline_after(timeout.value_or(options_->close_timeout));
  // Whoever is closing already may be waiting for this very handler.
  if (closing_.exchange(true) && in_handler_of(*options_)) return {};
  const std::scoped_lock lock(close_mutex_);
  if (closed_) return *closed_;
  refuse_others();
  drain(deadline, /*with_other_buses=*/false);
  stop_routing();
  auto ending = subscribers();
  std::erase_if(ending, [](const auto& subscriber) { return subscriber->ended(); });
  for (const auto& subscriber : ending) subscriber->halt();
  Unfinished left;
  for (const auto& subscriber : ending) left.unhandled += subscriber->await_end(deadline);
  wait_sent(deadline);
  left.unpublished = disconnect();
  closed_ = left;
  return left;
}

void Bus::shut_down() noexcept {
  const bool was_open = !closing_;
  const Unfinished left = close();
  if (was_open && !left.empty()) {
    log(*options_, LogLevel::error, "closed with {} events unhandled and {} unpublished",
        left.unhandled, left.unpublished);
  }
  for (const auto& subscriber : subscribers()) subscriber->join();
}

Graveyard& graveyard_of(Bus& bus) { return bus.graveyard(); }

void Bus::on_dead_letter(Callback<const DeadLetter&> listener) {
  graveyard().listen(std::move(listener));
}

std::vector<DeadLetter> Bus::dead_letters(const DeadLetterQuery& query) {
  std::vector<DeadLetter> letters;
  for_each_letter(graveyard().store(), query, [&](DeadLetter letter) {
    letters.push_back(std::move(letter));
    return true;
  });
  return letters;
}

std::size_t Bus::redrive(const DeadLetterQuery& query) {
  require_open();
  std::optional<Error> first_refusal;
  std::size_t refused = 0;
  const std::size_t redriven =
      for_each_letter(graveyard().store(), query, [&](const DeadLetter& letter) {
        try {
          if (letter.subscriber == relay_name && letter.event) {
            publish(as_relayed(*letter.event));
          } else {
            resend(letter);
          }
        } catch (const Error& error) {
          if (error.code() != ErrorCode::not_found && !is_refusal_of_event(error)) throw;
          if (refused++ == 0) first_refusal = error;
          return false;
        }
        ++publishes_by_handlers_;
        graveyard().store().remove(letter);
        return true;
      });
  if (first_refusal) {
    fail(first_refusal->code(), "{} ({} redriven, {} kept)", first_refusal->what(), redriven,
         refused);
  }
  return redriven;
}

std::size_t Bus::purge_dead_letters(const DeadLetterQuery& query) {
  return for_each_letter(graveyard().store(), query, [&](const DeadLetter& letter) {
    return graveyard().store().remove(letter);
  });
}

void Bus::require_open() const {
  if (closing_) fail(ErrorCode::closed, "the bus is closed");
}

std::vector<std::shared_ptr<Subscriber>> Bus::subscribers() {
  const std::scoped_lock lock(mutex_);
  return subscribers_;
}

}  // namespace busway
