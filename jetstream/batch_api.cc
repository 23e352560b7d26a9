#include "jetstream/batch_api.h"

#include <algorithm>

#include "jetstream/message_requests.h"

namespace busway::jetstream {

std::vector<std::uint64_t> BatchApi::publish(std::span<const Outgoing> messages) const {
  std::vector<std::uint64_t> sequences(messages.size());
  pipeline_.run(
      messages.size(), [&](std::size_t i) { return messages[i]; },
      [&](std::size_t i, const Message& answer) { sequences[i] = read_stored_sequence(answer); },
      new_context_());
  return sequences;
}

std::vector<std::optional<StoredMessage>> BatchApi::get_messages(
    const std::string& stream, std::span<const MessageQuery> queries) const {
  Connection& connection = pipeline_.connection();
  std::vector<std::optional<StoredMessage>> found(queries.size());
  // Through a leaf node, each message needs the extra check that Api::get_message makes.
  if (connection.is_through_leaf()) {
    std::ranges::transform(queries, found.begin(), [&](const MessageQuery& query) {
      return Api(connection, new_context_()).get_message(stream, query);
    });
    return found;
  }
  const std::string subject = get_subject(connection, stream);
  for (std::size_t first = 0; first < queries.size(); first += max_gets) {
    pipeline_.run(
        std::min(max_gets, queries.size() - first),
        [&](std::size_t i) { return Outgoing{subject, queries[first + i].request_body()}; },
        [&](std::size_t i, const Message& answer) {
          found[first + i] = read_stored_message(answer);
        },
        new_context_());
  }
  return found;
}

std::vector<std::string> BatchApi::read_from_any_replica(const std::string& stream,
                                                         std::uint64_t first,
                                                         std::size_t count) const {
  const std::string subject = direct_get_subject(pipeline_.connection(), stream);
  std::vector<std::string> found(count);
  std::string body;
  pipeline_.run(
      count,
      [&](std::size_t i) {
        body = MessageQuery::at(first + i).request_body();
        return Outgoing{subject, body};
      },
      [&](std::size_t i, const Message& answer) { found[i] = answer.data(); }, new_context_());
  return found;
}

void BatchApi::delete_messages(const std::string& stream,
                               std::span<const std::uint64_t> sequences) const {
  constexpr std::size_t max_deletes = 256;
  const std::string subject = delete_subject(pipeline_.connection(), stream);
  std::string body;
  for (std::size_t first = 0; first < sequences.size(); first += max_deletes) {
    pipeline_.run(
        std::min(max_deletes, sequences.size() - first),
        [&](std::size_t i) {
          body = delete_request_body(sequences[first + i]);
          return Outgoing{subject, body};
        },
        [](std::size_t, const Message& answer) { read_deletion(answer); }, new_context_());
  }
}

}  // namespace busway::jetstream
