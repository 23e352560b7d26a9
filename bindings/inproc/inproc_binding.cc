#include "bindings/inproc/inproc_binding.h"

#include "bindings/inproc/member.h"
#include "bindings/inproc/memory_schedule.h"
#include "bindings/inproc/router.h"
#include "bus/delivery/service_hooks.h"
#include "bus/encoding/logged_event.h"

namespace busway::inproc {
namespace {

/// Events go through the groups' queues in memory, or through a journal. A bus in a folder uses the
/// journal for all of them. A bus with an embedded service uses it for those that the service
/// relays.
class InprocBinding final : public Binding {
 public:
  /// `folder` is empty for `inproc://`.
  InprocBinding(const std::shared_ptr<const BusOptions>& options, const std::string& folder)
      : options_(options),
        journal_has_all_(!folder.empty()),
        router_(std::make_shared<Router>(options)),
        memory_schedule_(*router_, *options),
        codec_(make_storage_codec(*options)),
        folder_(folder) {
    if (!journal_has_all_) return;
    const MutexLock lock(journal_mutex_);
    open_journal();
    codec_ = journal_owner_->storage.codec;
    journal_owner_->schedule.start();
  }

  // The subscribers' queues are the buffer, so an event is published as soon as it is accepted.
  void flush(const std::stop_token& stop) override {
    if (journal::Journal* journal = journal_) journal->appender.flush(stop);
  }

  [[nodiscard]] std::shared_ptr<const StorageCodec> storage_codec() const override {
    return codec_;
  }
  [[nodiscard]] ConnectionState state() const override { return state_; }
  [[nodiscard]] const BusOptions& options() const override { return *options_; }
  [[nodiscard]] std::string admin_address() const override {
    return journal_has_all_ ? "file://" + journal_.load()->storage.database.folder() : "";
  }
  [[nodiscard]] bool survives_crashes() const override { return journal_has_all_; }

  void send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) override {
    if (journal::Journal* journal = journal_for(events)) [[unlikely]] {
      journal->appender.send(events, confirm, stop);
      return;
    }
    try {
      for (; !events.empty(); events = events.subspan(1)) router_->publish(events.front(), stop);
    } catch (const Error& error) {
      throw PublishError({{error.code(), error.what(), {events.begin(), events.end()}}});
    }
  }

  void send_with_callback(const Event& event, const PublishCallback& done,
                          const std::stop_token& stop) override {
    if (journal::Journal* journal = journal_for({&event, 1})) {
      journal->appender.send_with_callback(event, done, stop);
      return;
    }
    router_->publish(event, stop);
    done(std::nullopt);
  }

  EventSchedule& schedule() override {
    if (journal_has_all_) return journal_.load()->schedule;
    return memory_schedule_;
  }

  std::shared_ptr<Subscriber> attach(SubscriberConfig config) override {
    const MutexLock lock(journal_mutex_);
    const bool uses_journal = !folder_.empty() && gets_logged_events(config.name);
    if (uses_journal && !journal_owner_) open_journal();
    if (!journal_has_all_) config.options.start = Start::Now();
    const auto member = std::make_shared<Member>(std::move(config), router_, journal_has_all_);
    member->attach(uses_journal ? journal_owner_ : nullptr);
    return member;
  }

  // The journal is created only once there is a subscriber to keep events for.
  void keep_logged_events_in(const std::string& folder) override {
    const MutexLock lock(journal_mutex_);
    if (journal_owner_) return;
    folder_ = folder;
    const auto needs_journal = [&](const auto& group) { return gets_logged_events(group.first); };
    if (journal::Journal::exists_in(folder) ||
        std::ranges::any_of(router_->groups(), needs_journal))
      open_journal();
  }

  std::vector<ParkedKey> parked_keys(std::string_view group) override {
    if (const journal::GroupPtr stored = journal_group(group)) return stored->parked_keys();
    return router_->group(group)->dispatcher.parked_keys();
  }

  std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                  ParkedKeyAction action) override {
    if (const journal::GroupPtr stored = journal_group(group))
      return stored->act_on_parked_key(key, action);
    return router_->group(group)->dispatcher.act_on_parked_key(key, action);
  }

  bool wait_sent(Deadline deadline) override {
    journal::Journal* journal = journal_;
    return journal == nullptr || journal->appender.wait_sent({deadline});
  }

  void refuse_others() override {
    admit_to_queues(Admission::own_handlers);
    if (journal::Journal* journal = journal_) journal->admit(Admission::own_handlers);
  }

  void stop_routing() override { admit_to_queues(Admission::nobody); }

  std::uint64_t disconnect() override {
    std::uint64_t unpublished = memory_schedule_.count();
    if (journal::Journal* journal = journal_) {
      journal->admit(Admission::nobody);
      journal->appender.wait_sent({no_deadline});
      unpublished += journal->appender.unreported_failures();
    }
    state_ = ConnectionState::closed;
    return unpublished;
  }

  DeadLetterQueue& dead_letter_queue() override { return router_->dead_letter_queue(); }

  void resend(const DeadLetter& dead_letter) override {
    const std::optional<Event>& event = dead_letter.event;
    if (journal::Journal* journal = event ? journal_for({&*event, 1}) : journal_.load()) {
      journal->resend(dead_letter);
    } else if (event) {
      router_->redrive(*event, dead_letter.subscriber);
    }
  }

 private:
  /// The journal if the events go through it, and otherwise null.
  [[nodiscard, gnu::always_inline]] journal::Journal* journal_for(
      std::span<const Event> events) const {
    journal::Journal* journal = journal_.load(std::memory_order_acquire);
    return journal != nullptr && (journal_has_all_ || std::ranges::all_of(events, is_logged))
               ? journal
               : nullptr;
  }

  [[nodiscard]] journal::GroupPtr journal_group(std::string_view name) const {
    const journal::Journal* journal = journal_;
    return journal == nullptr ? nullptr : journal->groups.find(name);
  }

  /// Capture has no use for the events that come from its own log.
  [[nodiscard]] bool gets_logged_events(std::string_view group) const {
    return journal_has_all_ || !group.starts_with(capture_name);
  }

  void open_journal() REQUIRES(journal_mutex_) {
    const auto journal = journal::Journal::open(folder_, options_);
    router_->dead_letters().move_to(journal);
    for (const auto& [name, group] : router_->groups()) {
      if (gets_logged_events(name)) Member::add_journal(*router_, *group, journal);
    }
    journal_owner_ = journal;
    journal_ = journal.get();
  }

  void admit_to_queues(Admission admission) {
    memory_schedule_.admit(admission);
    router_->admit(admission);
  }

  const std::shared_ptr<const BusOptions> options_;
  const bool journal_has_all_;
  const std::shared_ptr<Router> router_;
  MemorySchedule memory_schedule_;
  /// Without a journal, only a service on this bus uses it.
  std::shared_ptr<const StorageCodec> codec_;
  std::atomic<ConnectionState> state_ = ConnectionState::connected;

  /// Held while a subscriber is added or the journal is opened.
  Mutex journal_mutex_;
  /// Where the journal is, or is to be. Empty if there is to be none.
  std::string folder_ GUARDED_BY(journal_mutex_);
  std::shared_ptr<journal::Journal> journal_owner_ GUARDED_BY(journal_mutex_);
  /// Once it is set, it stays.
  std::atomic<journal::Journal*> journal_ = nullptr;
};

}  // namespace

std::unique_ptr<Binding> open(const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<InprocBinding>(options, "");
}

std::unique_ptr<Binding> open_in_folder(std::string_view address,
                                        const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<InprocBinding>(options, journal::folder_of(address));
}

}  // namespace busway::inproc
