#include "bindings/nats/namespace/stored_dead_letters.h"

#include "bindings/nats/namespace/record_codec.h"
#include "bindings/nats/namespace/shared_refusals.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::nats {
namespace {

using namespace std::chrono_literals;

// An upper bound on what a message holds besides the event: the reason, the names, and what the
// server adds.
constexpr std::uint64_t headroom_bytes = 4096;

records::DeadLetter record_without_content(const DeadLetter& dead_letter) {
  records::DeadLetter record;
  record.set_reason(dead_letter.reason);
  record.set_subscriber(dead_letter.subscriber);
  record.set_original_subject(dead_letter.original_subject);
  record.set_attempts(dead_letter.attempts);
  record.set_first_failure_unix_nanos(unix_nanos(dead_letter.first_failure));
  record.set_last_failure_unix_nanos(unix_nanos(dead_letter.last_failure));
  return record;
}

// Binds an encrypted part to its position in one dead letter.
std::string place_of_part(std::string_view subject, const records::DeadLetter& record, int index) {
  return fmt::format("{} {} {}", subject, record.last_failure_unix_nanos(), index);
}

records::DeadLetter read_first_message(const StorageCodec& codec, jetstream::StoredMessage stored) {
  stored.data = codec.decode(std::move(stored.data), stored.subject);
  return decode_record<records::DeadLetter>(stored);
}

}  // namespace

void StoredDeadLetters::add(DeadLetter& dead_letter, std::string_view token,
                            const std::stop_token& stop) {
  const Layout& layout = client_.layout();
  if (dead_letter.event)
    dead_letter.original_subject = layout.event_subject(dead_letter.event->type());
  const std::string consumer = escape_group_name(dead_letter.subscriber);
  std::string_view content =
      dead_letter.event ? dead_letter.event->protobuf() : dead_letter.unreadable;
  // The caller tries again for as long as it runs. Once it is stopping, it gets one short try.
  const jetstream::Api api = client_.connection().connected() && !stop.stop_requested()
                                 ? client_.api(15s, stop)
                                 : client_.api(2s);
  const std::size_t max_message =
      space_.require(api, consumer, content.size() + content.size() / 32 + headroom_bytes);
  const std::size_t part_bytes =
      max_message - std::min<std::size_t>(max_message / 2, headroom_bytes);

  // A clear part can begin with any byte, so either all messages are encrypted or none is.
  const bool encrypts = client_.codec().encrypts();
  const auto encrypt = [&](std::string bytes, std::string_view place) {
    return encrypts ? client_.codec().encrypt(std::move(bytes), place) : std::move(bytes);
  };
  const std::string subject = layout.dead_subject(consumer);
  records::DeadLetter record = record_without_content(dead_letter);
  *(dead_letter.event ? record.mutable_event() : record.mutable_unreadable()) =
      content.substr(0, part_bytes);
  while (content.size() > part_bytes) {
    content.remove_prefix(part_bytes);
    record.add_parts(api.publish(
        {layout.dead_part_subject(consumer),
         encrypt(std::string(content.substr(0, part_bytes)),
                 place_of_part(subject, record, record.parts_size())),
         {{"Nats-Msg-Id", fmt::format("{}.{}.{}", token, record.parts_size(), encrypts)}}}));
  }
  dead_letter.id = api.publish({subject,
                                encrypt(encode_record(std::move(record)), subject),
                                {{"Nats-Msg-Id", std::string(token)}}});
}

std::optional<DeadLetter> StoredDeadLetters::next(std::uint64_t after,
                                                  std::string_view subscriber) {
  const Layout& layout = client_.layout();
  const auto stored = client_.api().next_message(
      layout.dead_stream, after + 1,
      layout.dead_subject(subscriber.empty() ? "*" : escape_group_name(subscriber)));
  if (!stored) return {};
  try {
    return read_whole(*stored);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid || !StorageCodec::is_encoded(stored->data)) throw;
    // One that is damaged must not hide the later ones, and a purge must be able to remove it.
    return DeadLetter{
        .id = stored->sequence,
        .subscriber = unescape_group_name(stored->subject.substr(layout.dead_subject("").size())),
        .reason = error.what()};
  }
}

DeadLetter StoredDeadLetters::read_whole(const jetstream::StoredMessage& first) {
  const Layout& layout = client_.layout();
  auto record = read_first_message(client_.codec(), first);
  for (int index = 0; const std::uint64_t sequence : record.parts()) {
    const auto part = client_.api().next_message(layout.dead_stream, sequence, ">");
    if (!part || part->sequence != sequence) {
      fail(ErrorCode::not_found, "the dead letter {} was removed while it was read",
           first.sequence);
    }
    *(record.has_event() ? record.mutable_event() : record.mutable_unreadable()) +=
        StorageCodec::is_encoded(first.data)
            ? client_.codec().decode_view(part->data, place_of_part(first.subject, record, index++))
            : part->data;
  }
  DeadLetter dead_letter{.id = first.sequence,
                         .unreadable = record.unreadable(),
                         .subscriber = record.subscriber(),
                         .reason = record.reason(),
                         .original_subject = record.original_subject(),
                         .attempts = record.attempts(),
                         .first_failure = from_unix_nanos(record.first_failure_unix_nanos()),
                         .last_failure = from_unix_nanos(record.last_failure_unix_nanos())};
  if (record.has_event()) dead_letter.event = owned_copy(EventAccess::view(record.event()));
  return dead_letter;
}

std::uint64_t StoredDeadLetters::last_id() {
  return client_.api().stream(client_.layout().dead_stream).last;
}

std::uint64_t StoredDeadLetters::count() {
  const Layout& layout = client_.layout();
  std::uint64_t total = 0;
  for (const auto& [subject, count] :
       client_.api().count_by_subject(layout.dead_stream, layout.dead_subject("*"))) {
    total += count;
  }
  return total;
}

bool StoredDeadLetters::contains(std::uint64_t id) {
  const auto stored = client_.api(2s).next_message(client_.layout().dead_stream, id, ">");
  return stored && stored->sequence == id;
}

std::uint64_t StoredDeadLetters::budget() {
  return group_budget_of(client_.api(5s).stream(client_.layout().dead_stream));
}

void StoredDeadLetters::share_refusal(const std::string& tenant,
                                      const std::optional<TenantRefusal>& refusal) {
  store_refusal(client_, tenant, refusal);
}

bool StoredDeadLetters::remove(const DeadLetter& dead_letter) {
  const std::string& stream = client_.layout().dead_stream;
  const jetstream::Api api = client_.api();
  records::DeadLetter record;
  // Only a large dead letter can have parts, so the others are not read again.
  if ((dead_letter.event ? dead_letter.event->protobuf() : dead_letter.unreadable).size() >
      headroom_bytes / 2) {
    const auto stored = api.next_message(stream, dead_letter.id, ">");
    if (stored && stored->sequence == dead_letter.id)
      record = read_first_message(client_.codec(), *stored);
  }
  if (!api.delete_message(stream, dead_letter.id)) return false;
  for (const std::uint64_t part : record.parts()) std::ignore = api.delete_message(stream, part);
  return true;
}

void StoredDeadLetters::remove_all(const jetstream::Api& api, const std::string& consumer) {
  const Layout& layout = client_.layout();
  for (const std::string& subject :
       {layout.dead_subject(consumer), layout.dead_part_subject(consumer)}) {
    const auto last = api.last_message(layout.dead_stream, subject);
    if (!last) return;
    api.discard_matching(layout.dead_stream, last->sequence, subject);
  }
}

}  // namespace busway::nats
