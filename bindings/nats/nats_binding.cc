#include "bindings/nats/nats_binding.h"

#include "base/fail.h"
#include "base/pattern.h"
#include "bindings/nats/consume/member.h"
#include "bindings/nats/consume/session.h"
#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {
namespace {

class NatsBinding final : public Binding {
 public:
  NatsBinding(std::string_view address, const std::shared_ptr<const BusOptions>& options)
      : session_(std::make_shared<Session>(parse_address(address, options->jetstream.credentials),
                                           options)) {}

  void flush(const std::stop_token& stop) override { session_->publisher.flush(stop); }

  [[nodiscard]] ConnectionState state() const override {
    const jetstream::Connection& connection = session_->client.connection();
    if (closed_ || connection.closed()) return ConnectionState::closed;
    return connection.connected() ? ConnectionState::connected : ConnectionState::reconnecting;
  }

  void send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) override {
    session_->publisher.send(events, confirm == Confirm::now, stop);
  }

  std::shared_ptr<Subscriber> attach(SubscriberConfig config) override {
    const auto member = std::make_shared<Member>(std::move(config), session_);
    session_->enter(member);
    return member;
  }

  void refuse_others() override { session_->publisher.refuse_others(); }

  bool wait_sent(Deadline deadline) override { return session_->publisher.wait_sent({deadline}); }

  // What a last handler publishes is stored, and waits for the names that it is owed to.
  void stop_routing() override {}

  std::uint64_t disconnect() override {
    closed_ = true;
    return session_->close();
  }

  DeadLetterQueue& dead_letter_queue() override { return session_->dead_letter_queue; }

  void resend(const DeadLetter& letter) override {
    const std::string consumer = escape_group_name(letter.subscriber);
    require_taker(letter, consumer);
    jetstream::Outgoing message{letter.original_subject};
    FrameWriter frame("");
    if (letter.event) {
      frame.add(*letter.event, 0);
      message.data = frame.bytes();
      message.headers = frame.headers();
    } else {
      message.data = letter.unreadable;
      message.headers = jetstream::take_headers(message.data);
      std::erase_if(message.headers, [](const auto& header) {
        return header.first.starts_with("Nats-") || header.first == recipient_header;
      });
    }
    message.headers.emplace_back(recipient_header, consumer);
    // The same for two who redrive one letter at once, and new when it has failed again.
    message.headers.emplace_back(
        "Nats-Msg-Id", fmt::format("redrive.{}.{}", letter.id, unix_nanos(letter.last_failure)));
    session_->publisher.send_raw(message);
  }

  void require_taker(const DeadLetter& letter, const std::string& consumer) {
    NamespaceClient& client = session_->client;
    const std::string channel = client.layout().channel_of(letter.original_subject);
    const auto name = ConsumerGroups(client, client.api()).find(consumer);
    const bool is_taken = name ? owes(*name, channel)
                               : letter.subscriber.starts_with(unnamed_prefix) &&
                                     session_->peers.anyone_runs(consumer);
    if (!is_taken) {
      fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
           quote(letter.subscriber), printable(channel));
    }
  }

 private:
  const std::shared_ptr<Session> session_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::unique_ptr<Binding> open(std::string_view address,
                              const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<NatsBinding>(address, options);
}

}  // namespace busway::nats
