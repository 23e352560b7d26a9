#include "bindings/nats/stored_dead_letters.h"

#include "bindings/nats/record_codec.h"
#include "bus/event/event_wire.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// What the server adds to a message, and more. nats-server 2.9.10 leaves that out when it checks
// for room, and then makes room by discarding the oldest.
constexpr std::uint64_t headroom_bytes = 4096;

// With this much room, all writers together cannot fill the stream while a credit lasts.
constexpr std::uint64_t plenty_of_room = 256 * mebibyte;
constexpr auto credit_time = 20ms;

std::string encode(const DeadLetter& letter, std::size_t max_payload) {
  records::DeadLetter record;
  record.set_reason(letter.reason);
  if (letter.event) {
    record.set_event(std::string(letter.event->protobuf()));
  } else {
    const std::size_t kept = std::min<std::size_t>(
        max_event_bytes, max_payload - std::min<std::size_t>(max_payload / 2, headroom_bytes));
    record.set_unreadable(letter.unreadable.substr(0, kept));
    if (letter.unreadable.size() > kept)
      record.set_reason(fmt::format("{}; only its first {} bytes are kept", letter.reason, kept));
  }
  record.set_subscriber(letter.subscriber);
  record.set_original_subject(letter.original_subject);
  record.set_attempts(letter.attempts);
  record.set_first_failure_unix_nanos(unix_nanos(letter.first_failure));
  record.set_last_failure_unix_nanos(unix_nanos(letter.last_failure));
  return encode_record(std::move(record));
}

}  // namespace

void StoredDeadLetters::require_room(const jetstream::Api& api, std::size_t bytes) {
  const auto asked_at = Clock::now();
  if (const std::scoped_lock lock(mutex_); asked_at < credit_until_ && bytes <= credit_bytes_) {
    credit_bytes_ -= bytes;
    return;
  }
  const std::string& name = place_.layout().dead_stream;
  const jetstream::StreamInfo stream = api.stream(name);
  const auto has_room = [&](std::uint64_t more) {
    return !stream.max_bytes || stream.bytes + more <= *stream.max_bytes;
  };
  if (!has_room(bytes)) {
    fail(ErrorCode::full, "the dead letters fill the {} bytes of {}; redrive or purge some",
         *stream.max_bytes, name);
  }
  const std::scoped_lock lock(mutex_);
  credit_bytes_ = has_room(plenty_of_room) ? mebibyte : 0;
  credit_until_ = asked_at + credit_time;
}

void StoredDeadLetters::add(DeadLetter& letter, std::string_view token) {
  const Layout& layout = place_.layout();
  if (letter.event) letter.original_subject = layout.event_subject(letter.event->type());
  const std::string data = encode(letter, place_.connection().max_payload());
  // The caller tries again for as long as it runs, and must be able to stop.
  const jetstream::Api api = place_.api(2s);
  require_room(api, data.size() + headroom_bytes);
  letter.id = api.publish({layout.dead_subject(escape_name(letter.subscriber)),
                           data,
                           {{"Nats-Msg-Id", std::string(token)}}});
}

std::optional<DeadLetter> StoredDeadLetters::next(std::uint64_t after,
                                                  std::string_view subscriber) {
  const Layout& layout = place_.layout();
  const auto stored = place_.api().next_message(
      layout.dead_stream, after + 1,
      layout.dead_subject(subscriber.empty() ? "*" : escape_name(subscriber)));
  if (!stored) return {};
  const auto record = decode_record<records::DeadLetter>(*stored);
  DeadLetter letter{.id = stored->sequence,
                    .unreadable = record.unreadable(),
                    .subscriber = record.subscriber(),
                    .reason = record.reason(),
                    .original_subject = record.original_subject(),
                    .attempts = record.attempts(),
                    .first_failure = from_unix_nanos(record.first_failure_unix_nanos()),
                    .last_failure = from_unix_nanos(record.last_failure_unix_nanos())};
  if (record.has_event()) letter.event = EventWire::own(EventWire::view(record.event()));
  return letter;
}

std::uint64_t StoredDeadLetters::last_id() {
  return place_.api().stream(place_.layout().dead_stream).last;
}

std::uint64_t StoredDeadLetters::count() {
  return place_.api().stream(place_.layout().dead_stream).messages;
}

bool StoredDeadLetters::remove(std::uint64_t id) {
  return place_.api().delete_message(place_.layout().dead_stream, id);
}

}  // namespace busway::nats
