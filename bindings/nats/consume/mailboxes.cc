#include "bindings/nats/consume/mailboxes.h"

#include "base/stored_record.h"
#include "base/text.h"
#include "base/uuid.h"

namespace busway::nats {
namespace {

// On each part of a message that has several: "<offset of this part>/<size of the whole>".
constexpr const char* part_header = "Busway-Part";
constexpr std::size_t most_header_bytes = 128;

}  // namespace

Mailboxes::Mailboxes(NamespaceClient& client)
    : client_(client),
      own_prefix_(fmt::format("{}mail.bus.{}.", client.layout().members_prefix(), random_token())),
      to_groups_(
          client.connection().listen(client.layout().members_prefix() + "mail.group.*",
                                     [this](jetstream::Message message) { on_message(message); })),
      to_members_(client.connection().listen(
          own_prefix_ + '*', [this](jetstream::Message message) { on_message(message); })) {}

std::shared_ptr<Mailbox> Mailboxes::open(const std::string& consumer) {
  const MutexLock lock(mutex_);
  std::erase_if(by_address_, [](const auto& entry) { return entry.second.expired(); });
  auto mailbox =
      std::make_shared<Mailbox>(client_, own_prefix_ + std::to_string(++opened_),
                                client_.layout().members_prefix() + "mail.group." + consumer);
  by_address_.emplace(mailbox->address_, mailbox);
  by_address_.emplace(mailbox->group_address_, mailbox);
  return mailbox;
}

void Mailboxes::on_message(const jetstream::Message& message) {
  std::vector<std::shared_ptr<Mailbox>> recipients;
  {
    const MutexLock lock(mutex_);
    const auto [first, last] = by_address_.equal_range(message.subject());
    for (auto entry = first; entry != last; ++entry) recipients.push_back(entry->second.lock());
  }
  for (const auto& mailbox : recipients) {
    if (mailbox && message.reply() != mailbox->address_) mailbox->on_message(message);
  }
}

void Mailbox::receive_with(Receive receive) {
  const MutexLock lock(receive_mutex_);
  receive_ = std::move(receive);
}

void Mailbox::send(const std::string& recipient, members::Message& message) {
  message.set_format(record_format);
  std::string bytes;
  try {
    bytes = codec_.encrypt(message.SerializeAsString(), recipient);
  } catch (const MissingKey&) {
    // The member is about to stop for the same reason.
    return;
  }
  const std::size_t part_bytes =
      connection_.max_payload() - std::min(connection_.max_payload() / 2, most_header_bytes);
  const MutexLock lock(send_mutex_);
  for (std::size_t offset = 0; offset < bytes.size(); offset += part_bytes) {
    jetstream::Outgoing part{
        recipient, std::string_view(bytes).substr(offset, part_bytes), {}, address_};
    if (bytes.size() > part_bytes)
      part.headers = {{part_header, fmt::format("{}/{}", offset, bytes.size())}};
    if (!connection_.publish(part)) return;
  }
}

void Mailbox::on_message(const jetstream::Message& message) {
  const std::string sender(message.reply());
  const MutexLock lock(receive_mutex_);
  std::string_view bytes = message.data();
  std::string joined;
  if (std::string_view size = message.header(part_header); !size.empty()) {
    const auto offset = parse_number<std::size_t>(take_until(size, '/'));
    if (offset != 0) joined = std::move(unfinished_[sender]);
    unfinished_.erase(sender);
    if (offset != joined.size()) return;
    bytes = joined += bytes;
    if (joined.size() < parse_number<std::size_t>(size)) {
      unfinished_[sender] = std::move(joined);
      return;
    }
  }
  try {
    if (StorageCodec::is_encoded(bytes))
      bytes = joined = codec_.decode_view(bytes, message.subject());
  } catch (const Error&) {
    // To the sender it is a lost message, and it takes the work back.
    return;
  }
  members::Message parsed;
  if (receive_ && !sender.empty() &&
      parsed.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
      parsed.format() == record_format) {
    receive_(parsed, sender);
  }
}

}  // namespace busway::nats
