#include "bindings/inproc/inproc_bus.h"

#include "bindings/inproc/hub.h"
#include "bindings/inproc/member.h"

namespace busway::inproc {
namespace {

class InprocBus final : public Bus {
 public:
  explicit InprocBus(BusOptions bus_options)
      : Bus(std::move(bus_options)), hub_(std::make_shared<Hub>(options())) {}
  InprocBus(const InprocBus&) = delete;
  InprocBus& operator=(const InprocBus&) = delete;
  ~InprocBus() override { shut_down(); }

  // The subscribers' queues are the buffer, so an event is published as soon as it is accepted.
  void flush(const std::stop_token& /*stop*/) override {}

  [[nodiscard]] ConnectionState state() const override { return state_; }

 private:
  void send(std::span<const Event> events, Confirm /*confirm*/,
            const std::stop_token& stop) override {
    try {
      for (; !events.empty(); events = events.subspan(1)) hub_->publish(events.front(), stop);
    } catch (const Error& error) {
      throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
    }
  }

  std::shared_ptr<Subscriber> attach(SubscriberPlan plan) override {
    const auto member = std::make_shared<Member>(std::move(plan), hub_);
    member->attach();
    return member;
  }

  bool wait_sent(Deadline /*deadline*/) override { return true; }

  void stop_routing() override { hub_->admit(Admission::nobody); }

  std::uint64_t disconnect() override {
    state_ = ConnectionState::closed;
    return 0;
  }

  void refuse_others() override { hub_->admit(Admission::own_handlers); }

  Graveyard& graveyard() override { return hub_->graveyard(); }

  void resend(const DeadLetter& letter) override {
    if (letter.event) hub_->redrive(*letter.event, letter.subscriber);
  }

  const std::shared_ptr<Hub> hub_;
  std::atomic<ConnectionState> state_ = ConnectionState::connected;
};

}  // namespace

std::unique_ptr<Bus> open(BusOptions options) {
  return std::make_unique<InprocBus>(std::move(options));
}

}  // namespace busway::inproc
