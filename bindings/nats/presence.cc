#include "bindings/nats/presence.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/uuid.h"

namespace busway::nats {

using namespace std::chrono_literals;

Presence::Seat::Seat(std::string consumer, std::vector<std::string> channels)
    : consumer_(std::move(consumer)), channels_(std::move(channels)), id_(random_token()) {}

Clock::time_point Presence::Seat::last_answer(std::string_view channel) const {
  const std::scoped_lock lock(mutex_);
  const auto found = answers_.find(channel);
  return found == answers_.end() ? Clock::time_point::min() : found->second;
}

void Presence::Seat::forget_answers_before(Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(answers_, [&](const auto& answer) { return answer.second < time; });
}

Presence::Presence(Place& place)
    : place_(place),
      prefix_(place.layout().members_prefix()),
      listener_(place.connection().listen(prefix_ + "*.*",
                                          [this](jetstream::Message message) { hear(message); })) {}

std::shared_ptr<Presence::Seat> Presence::sit(std::string consumer,
                                              std::vector<std::string> channels) {
  auto seat = std::make_shared<Seat>(consumer, std::move(channels));
  const std::scoped_lock lock(mutex_);
  seats_.emplace(std::move(consumer), seat);
  return seat;
}

void Presence::rise(const Seat& seat) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(seats_, [&](const auto& entry) {
    return entry.second.expired() || entry.second.lock().get() == &seat;
  });
}

void Presence::ask(const Seat& seat, std::string_view channel) {
  say(seat.consumer_, "who", fmt::format("{} {}", seat.id_, channel));
}

bool Presence::anyone_runs(const std::string& consumer) {
  return place_.connection().request({prefix_ + consumer + ".anyone"}, 300ms).message.has_value();
}

void Presence::announce_change(const std::string& consumer) { say(consumer, "changed", ""); }

void Presence::announce_gap(const std::string& consumer, std::uint64_t before) {
  say(consumer, "gap", std::to_string(before));
}

void Presence::say(std::string_view consumer, std::string_view verb, std::string_view text) {
  place_.connection().publish({fmt::format("{}{}.{}", prefix_, consumer, verb), text});
}

void Presence::hear(const jetstream::Message& message) {
  std::string_view verb = message.subject().substr(prefix_.size());
  const std::string_view consumer = take_until(verb, '.');
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = seats_.equal_range(consumer);
  for (auto entry = first; entry != last; ++entry) {
    if (const auto seat = entry->second.lock()) hear_as(*seat, verb, message);
  }
}

void Presence::hear_as(Seat& seat, std::string_view verb, const jetstream::Message& message) {
  std::string_view channel = message.data();
  const std::string_view asker = take_until(channel, ' ');
  if (verb == "who" && asker != seat.id_ && seat.working &&
      (channel.empty() || matches_any(seat.channels_, channel))) {
    say(seat.consumer_, "here", message.data());
  } else if (verb == "here" && asker == seat.id_) {
    const std::scoped_lock lock(seat.mutex_);
    seat.answers_[std::string(channel)] = Clock::now();
  } else if (verb == "anyone" && !message.reply().empty()) {
    place_.connection().publish({std::string(message.reply()), "here"});
  } else if (verb == "changed") {
    seat.name_changed = true;
  } else if (verb == "gap") {
    seat.gap_before = parse_number<std::uint64_t>(message.data()).value_or(0);
  }
}

}  // namespace busway::nats
