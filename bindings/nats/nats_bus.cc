#include "bindings/nats/nats_bus.h"

#include "base/fail.h"
#include "base/pattern.h"
#include "bindings/nats/member.h"
#include "bindings/nats/record_codec.h"
#include "bindings/nats/session.h"

namespace busway::nats {
namespace {

class NatsBus final : public Bus {
 public:
  NatsBus(std::string_view address, BusOptions bus_options)
      : Bus(std::move(bus_options)),
        session_(std::make_shared<Session>(parse_address(address, options()->jetstream.credentials),
                                           options())) {}
  NatsBus(const NatsBus&) = delete;
  NatsBus& operator=(const NatsBus&) = delete;
  ~NatsBus() override { shut_down(); }

  void flush(const std::stop_token& stop) override { session_->publisher.flush(stop); }

  [[nodiscard]] ConnectionState state() const override {
    const jetstream::Connection& connection = session_->place.connection();
    if (closed_ || connection.closed()) return ConnectionState::closed;
    return connection.connected() ? ConnectionState::connected : ConnectionState::reconnecting;
  }

 private:
  void send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) override {
    session_->publisher.send(events, confirm == Confirm::now, stop);
  }

  std::shared_ptr<Subscriber> attach(SubscriberPlan plan) override {
    const auto member = std::make_shared<Member>(std::move(plan), session_);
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

  Graveyard& graveyard() override { return session_->graveyard; }

  void resend(const DeadLetter& letter) override {
    const std::string consumer = escape_name(letter.subscriber);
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
    Place& place = session_->place;
    const std::string channel = place.layout().channel_of(letter.original_subject);
    const auto name = Names(place, place.api()).find(consumer);
    const bool is_taken = name ? owes(*name, channel)
                               : letter.subscriber.starts_with(unnamed_prefix) &&
                                     session_->presence.anyone_runs(consumer);
    if (!is_taken) {
      fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
           quote(letter.subscriber), printable(channel));
    }
  }

  const std::shared_ptr<Session> session_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::unique_ptr<Bus> open(std::string_view address, BusOptions options) {
  return std::make_unique<NatsBus>(address, std::move(options));
}

}  // namespace busway::nats
