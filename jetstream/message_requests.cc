#include "jetstream/message_requests.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/time_text.h"
#include "jetstream/api_request.h"

namespace busway::jetstream {

MessageQuery MessageQuery::at(std::uint64_t sequence) {
  return MessageQuery(fmt::format(R"({{"seq":{}}})", sequence));
}

MessageQuery MessageQuery::next(std::uint64_t sequence, std::string_view filter) {
  return MessageQuery(fmt::format(R"({{"seq":{},"next_by_subj":{}}})",
                                  std::max<std::uint64_t>(sequence, 1),
                                  json::serialize(json::string_view(filter))));
}

MessageQuery MessageQuery::last_on(std::string_view subject) {
  return MessageQuery(
      fmt::format(R"({{"last_by_subj":{}}})", json::serialize(json::string_view(subject))));
}

std::string get_subject(const Connection& connection, const std::string& stream) {
  return connection.api_subject("STREAM.MSG.GET." + stream);
}

std::string direct_get_subject(const Connection& connection, const std::string& stream) {
  return connection.api_subject("DIRECT.GET." + stream);
}

std::string delete_subject(const Connection& connection, const std::string& stream) {
  return connection.api_subject("STREAM.MSG.DELETE." + stream);
}

std::string delete_request_body(std::uint64_t sequence) {
  return fmt::format(R"({{"seq":{},"no_erase":true}})", sequence);
}

std::uint64_t read_stored_sequence(const Message& answer) {
  const std::uint64_t sequence = read_publish_ack(answer.data());
  if (sequence == 0) throw ApiError(duplicate_in_flight, "an earlier try is still undecided");
  return sequence;
}

std::optional<StoredMessage> read_stored_message(const Message& answer) {
  return unless({message_not_found}, [&] {
    const json::value body = read_answer(answer.data());
    return StoredMessage{text_at(body, "/message/subject"), count_at(body, "/message/seq"),
                         time_at(body, "/message/time"),
                         base64_decode(text_at(body, "/message/data")).value_or("")};
  });
}

std::optional<StoredMessage> read_direct_get(const Message& answer) {
  const auto sequence = parse_number<std::uint64_t>(answer.header("Nats-Sequence"));
  if (!sequence) return {};
  return StoredMessage{std::string(answer.header("Nats-Subject")), *sequence,
                       try_parse_time(answer.header("Nats-Time-Stamp")).value_or(Time()),
                       std::string(answer.data())};
}

bool read_deletion(const Message& answer) {
  try {
    return unless({message_not_found, sequence_not_found},
                  [&] { return read_answer(answer.data()); })
        .has_value();
  } catch (const ApiError& error) {
    // The server uses one code for every failure of its store, so only the text shows that the
    // message was missing.
    const std::string_view text = error.what();
    const bool is_missing = text.contains("no message found") || text.contains("EOF");
    if (error.api_code() != delete_failed || !is_missing) throw;
    return false;
  }
}

}  // namespace busway::jetstream
