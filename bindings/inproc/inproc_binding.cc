#include "bindings/inproc/inproc_binding.h"

#include "bindings/inproc/member.h"
#include "bindings/inproc/router.h"

namespace busway::inproc {
namespace {

class InprocBinding final : public Binding {
 public:
  explicit InprocBinding(const std::shared_ptr<const BusOptions>& options)
      : router_(std::make_shared<Router>(options)) {}

  // The subscribers' queues are the buffer, so an event is published as soon as it is accepted.
  void flush(const std::stop_token& /*stop*/) override {}

  [[nodiscard]] ConnectionState state() const override { return state_; }

  void send(std::span<const Event> events, Confirm /*confirm*/,
            const std::stop_token& stop) override {
    try {
      for (; !events.empty(); events = events.subspan(1)) router_->publish(events.front(), stop);
    } catch (const Error& error) {
      throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
    }
  }

  std::shared_ptr<Subscriber> attach(SubscriberConfig config) override {
    const auto member = std::make_shared<Member>(std::move(config), router_);
    member->attach();
    return member;
  }

  bool wait_sent(Deadline /*deadline*/) override { return true; }

  void stop_routing() override { router_->admit(Admission::nobody); }

  std::uint64_t disconnect() override {
    state_ = ConnectionState::closed;
    return 0;
  }

  void refuse_others() override { router_->admit(Admission::own_handlers); }

  DeadLetterQueue& dead_letter_queue() override { return router_->dead_letter_queue(); }

  void resend(const DeadLetter& letter) override {
    if (letter.event) router_->redrive(*letter.event, letter.subscriber);
  }

 private:
  const std::shared_ptr<Router> router_;
  std::atomic<ConnectionState> state_ = ConnectionState::connected;
};

}  // namespace

std::unique_ptr<Binding> open(const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<InprocBinding>(options);
}

}  // namespace busway::inproc
