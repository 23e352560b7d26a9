#include "bindings/nats/group_state/backlog.h"

#include "base/text.h"
#include "bindings/nats/group_state/checkpoints.h"
#include "bindings/nats/group_state/consumer_groups.h"
#include "bindings/nats/namespace/frame.h"
#include "jetstream/header_scan.h"

namespace busway::nats {
namespace {

constexpr std::uint64_t most_messages_read = 20'000;
constexpr std::uint64_t most_checkpoints_read = 256;

class Tally {
 public:
  Tally(NamespaceClient& client, const jetstream::Api& api, const jetstream::ConsumerInfo& consumer,
        const BacklogQuery& query)
      : client_(client), api_(api), consumer_(consumer), query_(query) {}

  /// False when no later message can count.
  bool add(const jetstream::Delivered& delivered) {
    if (delivered.stamp.sequence > query_.through) return false;
    ++messages_;
    if (const std::uint64_t events = owed_in(delivered); events > 0) {
      if (backlog_.events == 0) backlog_.oldest = delivered.stamp.time;
      backlog_.events += events;
    }
    if (messages_ < most_messages_read || query_.still_owed) return true;
    backlog_.events += backlog_.events * delivered.pending / messages_;
    return false;
  }

  [[nodiscard]] const Backlog& result() const { return backlog_; }

 private:
  std::uint64_t owed_in(const jetstream::Delivered& delivered) {
    const jetstream::MessageId& stamp = delivered.stamp;
    const std::string channel = client_.layout().channel_of(delivered.message.subject());
    const std::string_view recipient = delivered.message.header(recipient_header);
    // The server says how many delivered messages are unacknowledged, but not which.
    const bool was_delivered = stamp.sequence <= consumer_.delivered;
    if ((was_delivered && ++delivered_ > consumer_.unacknowledged) ||
        (!recipient.empty() && recipient != consumer_.config.name) ||
        (query_.group != nullptr && !owes(*query_.group, channel, stamp)) ||
        (query_.still_owed && owes(*query_.still_owed, channel, stamp))) {
      return 0;
    }
    const auto events =
        parse_number<std::uint64_t>(delivered.message.header(events_header)).value_or(1);
    return events - std::min<std::uint64_t>(events, was_delivered ? settled_in(stamp) : 0);
  }

  [[nodiscard]] std::size_t settled_in(const jetstream::MessageId& stamp) const {
    if (const auto known = query_.settled.find(stamp.sequence); known != query_.settled.end()) {
      return known->second;
    }
    if (query_.group == nullptr || delivered_ > most_checkpoints_read) return 0;
    const auto checkpoint =
        Checkpoints(client_, consumer_.config.name, query_.group->incarnation()).load(api_, stamp);
    return checkpoint ? count_settled(*checkpoint) : 0;
  }

  NamespaceClient& client_;
  const jetstream::Api& api_;
  const jetstream::ConsumerInfo& consumer_;
  const BacklogQuery& query_;
  Backlog backlog_;
  std::uint64_t messages_ = 0;
  std::uint64_t delivered_ = 0;
};

}  // namespace

Backlog measure_backlog(NamespaceClient& client, const jetstream::Api& api,
                        const jetstream::ConsumerInfo& consumer, const BacklogQuery& query) {
  if (consumer.undelivered + consumer.unacknowledged == 0 || consumer.floor >= query.through) {
    return {};
  }
  Tally tally(client, api, consumer, query);
  jetstream::scan_headers(api, client.layout().events_stream, consumer.config.filters,
                          consumer.floor + 1, std::bind_front(&Tally::add, &tally));
  return tally.result();
}

}  // namespace busway::nats
