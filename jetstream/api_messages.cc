#include "base/fail.h"
#include "jetstream/api_request.h"
#include "jetstream/message_requests.h"

namespace busway::jetstream {
namespace {

std::optional<StoredMessage> get_directly(const Api& api, const std::string& stream,
                                          const MessageQuery& query) {
  return request_with_retries(
      api, {direct_get_subject(api.connection(), stream), query.request_body()}, read_direct_get);
}

}  // namespace

std::uint64_t read_publish_ack(std::string_view json, bool* is_duplicate) {
  const json::value answer = read_answer(json);
  if (is_duplicate != nullptr) *is_duplicate = at(answer, "/duplicate") == true;
  // A 2.10 cluster answers a duplicate with sequence 0 until it knows whether the first copy was
  // stored.
  return count_at(answer, "/seq");
}

std::uint64_t Api::publish(const Outgoing& outgoing) const {
  return request_with_retries(*this, outgoing, read_stored_sequence);
}

std::optional<StoredMessage> Api::next_message(const std::string& stream, std::uint64_t sequence,
                                               const std::string& filter) const {
  return get_message(stream, MessageQuery::next(sequence, filter));
}

std::optional<StoredMessage> Api::next_message_from_any_replica(const std::string& stream,
                                                                std::uint64_t sequence,
                                                                const std::string& filter) const {
  const MessageQuery query = MessageQuery::next(sequence, filter);
  return connection_->is_through_leaf() ? get_directly(*this, stream, query)
                                        : get_message(stream, query);
}

std::optional<StoredMessage> Api::last_message(const std::string& stream,
                                               const std::string& subject) const {
  return get_message(stream, MessageQuery::last_on(subject));
}

// The leader's answer holds the message in base64, so it can be larger than max_payload. A client
// accepts that, but a leaf node drops its link to the hub. A direct get returns the raw bytes, but
// from a replica that may be behind, so its answer is used only for large messages.
std::optional<StoredMessage> Api::get_message(const std::string& stream,
                                              const MessageQuery& query) const {
  if (connection_->is_through_leaf()) {
    std::optional<StoredMessage> message = get_directly(*this, stream, query);
    if (message && message->data.size() > connection_->max_payload() / 2) return message;
  }
  return request_with_retries(*this, {get_subject(*connection_, stream), query.request_body()},
                              read_stored_message);
}

bool Api::delete_message(const std::string& stream, std::uint64_t sequence) const {
  return request_with_retries(
      *this, {delete_subject(*connection_, stream), delete_request_body(sequence)}, read_deletion);
}

// A purge removes the messages before its sequence. Given 0, 1 or one past the last message, it
// empties the stream, including whatever is being stored at that moment. So this purges up to the
// last message to discard, and deletes that one separately.
std::uint64_t Api::purge(const std::string& stream, const std::string& request) const {
  const Reply reply = connection_->request(
      {connection_->api_subject("STREAM.PURGE." + stream), request}, std::chrono::seconds(5));
  if (!reply.message) fail(ErrorCode::unavailable, "{}", connection_->explain_silence());
  return count_at(read_answer(reply.message->data()), "/purged");
}

void Api::discard_through(const std::string& stream, std::uint64_t sequence) const {
  if (sequence > 1) purge(stream, json::serialize(json::object{{"seq", sequence}}));
  if (sequence > 0) std::ignore = delete_message(stream, sequence);
}

std::uint64_t Api::discard_matching(const std::string& stream, std::uint64_t sequence,
                                    const std::string& filter) const {
  return purge(stream, json::serialize(json::object{{"seq", sequence + 1}, {"filter", filter}}));
}

}  // namespace busway::jetstream
