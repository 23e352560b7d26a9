#include "bindings/inproc/inproc_binding.h"

#include "bindings/inproc/member.h"
#include "bindings/inproc/memory_schedule.h"
#include "bindings/inproc/router.h"

namespace busway::inproc {
namespace {

class InprocBinding final : public Binding {
 public:
  explicit InprocBinding(const std::shared_ptr<const BusOptions>& options)
      : codec_(make_storage_codec(*options)),
        router_(std::make_shared<Router>(options)),
        schedule_(*router_, *options) {}

  // The subscribers' queues are the buffer, so an event is published as soon as it is accepted.
  void flush(const std::stop_token& /*stop*/) override {}

  [[nodiscard]] std::shared_ptr<const StorageCodec> storage_codec() const override {
    return codec_;
  }
  [[nodiscard]] ConnectionState state() const override { return state_; }
  [[nodiscard]] bool survives_crashes() const override { return false; }

  void send(std::span<const Event> events, Confirm /*confirm*/,
            const std::stop_token& stop) override {
    try {
      for (; !events.empty(); events = events.subspan(1)) router_->publish(events.front(), stop);
    } catch (const Error& error) {
      throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
    }
  }

  void send_with_callback(const Event& event, const PublishCallback& done,
                          const std::stop_token& stop) override {
    router_->publish(event, stop);
    done(std::nullopt);
  }

  EventSchedule& schedule() override { return schedule_; }

  std::shared_ptr<Subscriber> attach(SubscriberConfig config) override {
    const auto member = std::make_shared<Member>(std::move(config), router_);
    member->attach();
    return member;
  }

  std::vector<ParkedKey> parked_keys(std::string_view group) override {
    return router_->group(group)->dispatcher.parked_keys();
  }

  std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                  ParkedKeyAction action) override {
    return router_->group(group)->dispatcher.act_on_parked_key(key, action);
  }

  bool wait_sent(Deadline /*deadline*/) override { return true; }

  void stop_routing() override { admit(Admission::nobody); }

  std::uint64_t disconnect() override {
    state_ = ConnectionState::closed;
    return schedule_.count();
  }

  void refuse_others() override { admit(Admission::own_handlers); }

  DeadLetterQueue& dead_letter_queue() override { return router_->dead_letter_queue(); }

  void resend(const DeadLetter& dead_letter) override {
    if (dead_letter.event) router_->redrive(*dead_letter.event, dead_letter.subscriber);
  }

 private:
  void admit(Admission admission) {
    schedule_.admit(admission);
    router_->admit(admission);
  }

  /// Only a service on this bus uses it, since the bus itself stores nothing.
  const std::shared_ptr<const StorageCodec> codec_;
  const std::shared_ptr<Router> router_;
  MemorySchedule schedule_;
  std::atomic<ConnectionState> state_ = ConnectionState::connected;
};

}  // namespace

std::unique_ptr<Binding> open(const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<InprocBinding>(options);
}

}  // namespace busway::inproc
