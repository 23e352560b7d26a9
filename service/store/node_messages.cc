#include "service/store/node_messages.h"

#include "base/uuid.h"

namespace busway::service {
namespace {

constexpr std::size_t node_message_part_bytes = mebibyte / 2;

// Each part begins with the line "<token of the message> <offset> <size of the whole>".
class PartJoiner {
 public:
  /// Returns the whole message once this part has completed it.
  std::optional<std::string> add(std::string_view part) {
    const std::string token(take_until(part, ' '));
    const auto offset = parse_number<std::size_t>(take_until(part, ' '));
    const auto size = parse_number<std::size_t>(take_until(part, '\n'));
    std::erase_if(open_,
                  [now = Clock::now()](const auto& any) { return any.second.expires < now; });
    std::string& bytes = open_[token].bytes;
    // After a lost part, the rest is of no use.
    if (offset != bytes.size()) return {};
    bytes += part;
    if (size != bytes.size()) return {};
    return std::move(open_.extract(token).mapped().bytes);
  }

 private:
  struct Open {
    std::string bytes;
    Deadline expires = deadline_after(10s);
  };
  std::map<std::string, Open> open_;
};

}  // namespace

void send_to_node(Streams& streams, const std::string& node, const std::string& message) {
  const std::string subject = streams.locate("nodes").prefix + node;
  const std::string whole = streams.codec->encrypt(message, subject);
  const std::string token = random_token();
  for (std::size_t offset = 0; offset < whole.size(); offset += node_message_part_bytes) {
    const std::string part =
        fmt::format("{} {} {}\n{}", token, offset, whole.size(),
                    std::string_view(whole).substr(offset, node_message_part_bytes));
    if (!streams.connection.publish({subject, part})) return;
  }
}

std::shared_ptr<void> listen_as_node(Streams& streams, const std::string& node,
                                     const std::function<void(std::string)>& listener) {
  const std::string subject = streams.locate("nodes").prefix + node;
  const auto deliver = [&streams, subject, listener,
                        joiner = PartJoiner()](const jetstream::Message& message) mutable {
    try {
      if (auto whole = joiner.add(message.data()))
        listener(streams.codec->decode(*std::move(whole), subject));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller's timeout reports it
    }
  };
  // NOLINTNEXTLINE(modernize-make-shared): a Listener cannot be moved
  return std::shared_ptr<jetstream::Listener>(
      new jetstream::Listener(streams.connection.listen(subject, deliver)));
}

}  // namespace busway::service
