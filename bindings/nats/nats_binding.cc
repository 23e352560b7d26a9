#include "bindings/nats/nats_binding.h"

#include "base/fail.h"
#include "base/pattern.h"
#include "bindings/nats/consume/member.h"
#include "bindings/nats/consume/session.h"
#include "bindings/nats/group_state/parked_keys.h"
#include "bindings/nats/namespace/record_codec.h"

namespace busway::nats {
namespace {

class NatsBinding final : public Binding {
 public:
  NatsBinding(std::string_view address, const std::shared_ptr<const BusOptions>& options)
      : address_(address),
        session_(std::make_shared<Session>(parse_address(address, options->jetstream.credentials),
                                           options)) {}

  [[nodiscard]] const BusOptions& options() const override { return session_->client.options(); }
  [[nodiscard]] std::string admin_address() const override { return address_; }

  void flush(const std::stop_token& stop) override { session_->publisher.flush(stop); }

  [[nodiscard]] std::shared_ptr<const StorageCodec> storage_codec() const override {
    return session_->client.shared_codec();
  }

  [[nodiscard]] ConnectionState state() const override {
    const jetstream::Connection& connection = session_->client.connection();
    if (closed_ || connection.closed()) return ConnectionState::closed;
    return connection.connected() ? ConnectionState::connected : ConnectionState::reconnecting;
  }

  void send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) override {
    session_->publisher.send(events, confirm == Confirm::now, stop);
  }

  void send_with_callback(const Event& event, const PublishCallback& done,
                          const std::stop_token& stop) override {
    session_->publisher.send_with_callback(event, done, stop);
  }

  EventSchedule& schedule() override { return session_->schedule; }

  std::shared_ptr<Subscriber> attach(SubscriberConfig config) override {
    session_->client.codec().require_key();
    const auto member = std::make_shared<Member>(std::move(config), session_);
    session_->enter(member);
    return member;
  }

  std::vector<ParkedKey> parked_keys(std::string_view group) override {
    return ParkedKeys(session_->client, escape_group_name(group)).list();
  }

  std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                  ParkedKeyAction action) override {
    return ParkedKeys(session_->client, escape_group_name(group))
        .request(key, action, session_->peers);
  }

  void refuse_others() override {
    session_->schedule.refuse_others();
    session_->publisher.refuse_others();
  }

  bool wait_sent(Deadline deadline) override { return session_->publisher.wait_sent({deadline}); }

  // What a last handler publishes is stored, and waits there for its consumer groups.
  void stop_routing() override {}

  std::uint64_t disconnect() override {
    closed_ = true;
    return session_->close();
  }

  DeadLetterQueue& dead_letter_queue() override { return session_->dead_letter_queue; }

  void resend(const DeadLetter& dead_letter) override {
    const std::string consumer = escape_group_name(dead_letter.subscriber);
    require_recipient(dead_letter, consumer);
    jetstream::Outgoing message{dead_letter.original_subject};
    FrameWriter frame("");
    if (dead_letter.event) {
      frame.add(*dead_letter.event, 0);
      message.data = frame.encode(session_->client.codec(), message.subject);
      message.headers = frame.headers();
    } else {
      message.data = dead_letter.unreadable;
      message.headers = jetstream::take_headers(message.data);
      std::erase_if(message.headers, [](const auto& header) {
        return header.first.starts_with("Nats-") || header.first == recipient_header;
      });
    }
    message.headers.emplace_back(recipient_header, consumer);
    // The ID is the same when two callers redrive one dead letter at once, and new when the event
    // has failed again.
    message.headers.emplace_back("Nats-Msg-Id", fmt::format("redrive.{}.{}", dead_letter.id,
                                                            unix_nanos(dead_letter.last_failure)));
    session_->publisher.send_raw(message);
  }

  void require_recipient(const DeadLetter& dead_letter, const std::string& consumer) {
    NamespaceClient& client = session_->client;
    const std::string channel = client.layout().channel_of(dead_letter.original_subject);
    const auto group = ConsumerGroups(client, client.api()).find(consumer);
    const bool is_taken = group ? owes(*group, channel)
                                : dead_letter.subscriber.starts_with(unnamed_prefix) &&
                                      session_->peers.anyone_runs(consumer);
    if (!is_taken) {
      fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
           quote(dead_letter.subscriber), printable(channel));
    }
  }

 private:
  const std::string address_;
  const std::shared_ptr<Session> session_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::unique_ptr<Binding> open(std::string_view address,
                              const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<NatsBinding>(address, options);
}

}  // namespace busway::nats
