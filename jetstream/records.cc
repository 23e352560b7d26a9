#include "jetstream/records.h"

namespace busway::jetstream {

std::vector<StoredMessage> Records::list(const std::string& filter) const {
  std::vector<StoredMessage> records;
  std::uint64_t from = 1;
  while (auto record = api_.next_message(stream_, from, filter)) {
    from = record->sequence + 1;
    // A value that changes during the listing appears again at a later sequence.
    std::erase_if(records, [&](const auto& older) { return older.subject == record->subject; });
    records.push_back(*std::move(record));
  }
  return records;
}

void Records::put(const std::string& subject, std::string_view value) const {
  std::ignore = api_.publish({subject, value});
}

std::optional<std::uint64_t> Records::replace(const std::string& subject, std::uint64_t revision,
                                              std::string_view value) const {
  try {
    return api_.publish(
        {subject, value, {{"Nats-Expected-Last-Subject-Sequence", std::to_string(revision)}}});
  } catch (const ApiError& error) {
    const int code = error.api_code();
    if (code != wrong_last_sequence && code != wrong_last_sequence_in_flight) throw;
    return {};
  }
}

void Records::erase(const StoredMessage& record) const {
  std::ignore = api_.delete_message(stream_, record.sequence);
}

void Records::erase(const std::string& subject) const {
  if (const auto record = get(subject)) erase(*record);
}

}  // namespace busway::jetstream
