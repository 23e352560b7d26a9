#include <busway/bus.h>

#include "base/mutex.h"
#include "bus/catalog/channel_name.h"
#include "bus/delivery/admission.h"
#include "bus/delivery/binding.h"
#include "bus/delivery/dead_letter_queue.h"
#include "bus/delivery/log.h"
#include "bus/delivery/metrics.h"
#include "bus/delivery/publish_callbacks.h"
#include "bus/delivery/subscriber.h"
#include "bus/delivery/tracing.h"
#include "bus/delivery/wait_graph.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"
#include "bus/event/event_access.h"

namespace busway {
namespace {

std::string describe(const std::vector<PublishFailure>& failures) {
  std::size_t events = 0;
  for (const PublishFailure& failure : failures) events += failure.events.size();
  const PublishFailure& first = failures.at(0);
  if (first.events.empty()) return first.message;
  return fmt::format("{} (event {}{})", first.message, quote(first.events.front().id()),
                     events > 1 ? fmt::format(" and {} more", events - 1) : "");
}

[[noreturn, gnu::noinline]] void refuse_as_full(std::span<const Event> events,
                                                const std::string& reason) {
  throw PublishError({{ErrorCode::full, reason, {events.begin(), events.end()}}});
}

// One for `publish` and one for `publish_async`.
constinit thread_local std::array<CallSampler, 2> publish_samplers{};

class BoundBus final : public Bus {
 public:
  BoundBus(std::unique_ptr<Binding> binding, std::shared_ptr<const BusOptions> options)
      : options_(std::move(options)),
        binding_(std::move(binding)),
        tenant_budgets_(dead_letter_queue().tenant_budgets()),
        callbacks_(options_),
        has_publish_hook_(options_->hooks.on_publish) {}
  BoundBus(const BoundBus&) = delete;
  BoundBus& operator=(const BoundBus&) = delete;
  ~BoundBus() override;

  [[gnu::flatten]] void publish(const Envelope& envelope, const Payload& payload,
                                const std::stop_token& stop) override {
    const Event& event = encode_event(envelope, payload, Destination::bus);
    send({&event, 1}, Confirm::now, stop);
  }
  void publish(std::span<const Event> events, const std::stop_token& stop) override {
    send(events, Confirm::now, stop);
  }
  [[gnu::flatten]] void publish_async(const Envelope& envelope, const Payload& payload,
                                      const std::stop_token& stop) override {
    const Event& event = encode_event(envelope, payload, Destination::bus);
    send({&event, 1}, Confirm::at_flush, stop);
  }
  void publish_async(std::span<const Event> events, const std::stop_token& stop) override {
    send(events, Confirm::at_flush, stop);
  }
  void publish_async(const Event& event, PublishCallback callback,
                     const std::stop_token& stop) override;
  void flush(const std::stop_token& stop) override;

  void publish_at(Time time, std::span<const Event> events, const std::stop_token& stop) override;
  void publish_after(std::chrono::milliseconds delay, std::span<const Event> events,
                     const std::stop_token& stop) override;
  bool cancel_scheduled(std::string_view id, std::string_view tenant) override {
    if (!in_handler_of(*options_)) require_open();
    return binding_->schedule().cancel(id, tenant.empty() ? "default" : tenant);
  }
  Binding& binding() { return *binding_; }
  void note_follow_up() { ++follow_ups_; }

  std::uint64_t scheduled_count() override { return binding_->schedule().count(); }

  Subscription subscribe(SubscribeOptions options, std::vector<Handler> handlers) override;
  void wait_idle(std::chrono::milliseconds timeout) override;
  Unfinished close(std::optional<std::chrono::milliseconds> timeout) override;

  void on_dead_letter(Callback<const DeadLetter&> listener) override {
    dead_letter_queue().listen(std::move(listener));
  }
  std::uint64_t dead_letter_count() override { return dead_letter_queue().store().count(); }
  void add_dead_letter(DeadLetter dead_letter, std::optional<std::chrono::milliseconds> timeout,
                       const std::stop_token& stop) override {
    if (dead_letter.subscriber.empty()) refuse("a dead letter must name its subscriber");
    dead_letter_queue().add(std::move(dead_letter),
                            {deadline_after(timeout.value_or(options_->publish_timeout)), stop});
  }
  std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query) override;
  std::size_t redrive(const DeadLetterQuery& query) override;
  void redrive_corrected(std::uint64_t id, const Payload& payload) override;
  std::size_t purge_dead_letters(const DeadLetterQuery& query) override;

  [[nodiscard]] std::vector<ParkedKey> parked_keys(std::string_view group) override {
    require_open();
    return binding_->parked_keys(group);
  }
  std::uint64_t retry_parked_key(std::string_view group, std::string_view key) override {
    require_open();
    return binding_->act_on_parked_key(group, key, ParkedKeyAction::retry_now);
  }
  std::uint64_t dead_letter_parked_key(std::string_view group, std::string_view key) override {
    require_open();
    return binding_->act_on_parked_key(group, key, ParkedKeyAction::dead_letter);
  }

  [[nodiscard]] ConnectionState state() const override { return binding_->state(); }
  [[nodiscard]] std::string metrics() override;

 private:
  using Confirm = Binding::Confirm;

  [[nodiscard]] bool is_traced() const { return has_publish_hook_ || is_handling_traced_event(); }
  /// Calls `publish` with the events, to which the trace and the hook may have added metadata.
  void trace(std::span<const Event> events, const auto& publish) {
    if (!is_traced()) {
      publish(events);
      return;
    }
    OpenHooks hooks(*options_);
    const std::vector<Event> traced = hooks.begin_publishing(events);
    hooks.end_after([&] { publish(traced); });
  }
  void send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop);
  [[gnu::noinline]] void send_observed(std::span<const Event> events, Confirm confirm,
                                       const std::stop_token& stop, std::uint32_t calls);
  void admit(std::span<const Event> events, Confirm confirm, const std::stop_token& stop);
  void admit_with_callback(const Event& event, PublishCallback callback,
                           const std::stop_token& stop);
  void remove_ended_subscribers() REQUIRES(mutex_);
  void schedule(std::span<const Event> events, const DueTime& due, const std::stop_token& stop);
  void require_open() const;
  [[nodiscard]] std::vector<std::shared_ptr<Subscriber>> subscribers();
  bool drain(Deadline deadline, bool with_other_buses);
  DeadLetterQueue& dead_letter_queue() { return binding_->dead_letter_queue(); }

  const std::shared_ptr<const BusOptions> options_;
  const std::unique_ptr<Binding> binding_;
  TenantBudgets& tenant_budgets_;
  PublishCallbacks callbacks_;
  const bool has_publish_hook_;
  std::atomic<bool> closing_ = false;
  /// Counts whatever gives subscribers more to do while `drain` waits, such as a handler's publish.
  std::atomic<std::uint64_t> follow_ups_ = 0;
  Mutex mutex_;
  std::vector<std::shared_ptr<Subscriber>> subscribers_ GUARDED_BY(mutex_);
  /// The counts of the subscribers that are no longer in that list, by group.
  std::map<std::string, GroupMetrics> ended_counts_ GUARDED_BY(mutex_);
  Mutex close_mutex_;
  std::optional<Unfinished> closed_ GUARDED_BY(close_mutex_);
  /// By Confirm.
  std::array<DurationHistogram, 2> publish_times_;
};

void BoundBus::send(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) {
  CallSampler& sampler = publish_samplers.at(std::to_underlying(confirm));
  if (const bool traced = is_traced(); traced || sampler.is_due()) [[unlikely]] {
    send_observed(events, confirm, stop, traced ? 1 : sampler.take());
  } else {
    admit(events, confirm, stop);
  }
}

void BoundBus::send_observed(std::span<const Event> events, Confirm confirm,
                             const std::stop_token& stop, std::uint32_t calls) {
  const TimedCall timed(publish_times_.at(std::to_underlying(confirm)), calls);
  trace(events, [&](std::span<const Event> traced) { admit(traced, confirm, stop); });
}

void BoundBus::admit(std::span<const Event> events, Confirm confirm, const std::stop_token& stop) {
  for (const Event& event : events) {
    check_for_bus(event, *options_);
    if (auto refusal = tenant_budgets_.refusal_of(event)) [[unlikely]]
      refuse_as_full(events, *refusal);
  }
  if (current_subscriber() == nullptr) {
    binding_->send(events, confirm, stop);
    return;
  }
  // Counted after the events are accepted, even if only some are, for `drain` to see.
  const auto count = [](std::atomic<std::uint64_t>* counter) { ++*counter; };
  const std::unique_ptr<std::atomic<std::uint64_t>, decltype(count)> guard(&follow_ups_);
  binding_->send(events, confirm, stop);
}

void BoundBus::publish_async(const Event& event, PublishCallback callback,
                             const std::stop_token& stop) {
  if (!callback) refuse("the callback of publish_async is empty");
  const TimedCall timed(publish_times_.at(std::to_underlying(Confirm::at_flush)), 1);
  trace({&event, 1}, [&](std::span<const Event> traced) {
    admit_with_callback(traced[0], std::move(callback), stop);
  });
}

void BoundBus::admit_with_callback(const Event& event, PublishCallback callback,
                                   const std::stop_token& stop) {
  check_for_bus(event, *options_);
  const PublishCallback done = callbacks_.defer(std::move(callback));
  try {
    if (const auto refusal = tenant_budgets_.refusal_of(event))
      throw Error(ErrorCode::full, *refusal);
    callbacks_.wait_for_capacity(stop);
    binding_->send_with_callback(event, done, stop);
  } catch (const Error& error) {
    done(error);
  }
  if (current_subscriber() != nullptr) ++follow_ups_;
}

void BoundBus::flush(const std::stop_token& stop) {
  const CallContext context{deadline_after(std::chrono::milliseconds::max()), stop};
  try {
    binding_->flush(stop);
  } catch (const PublishError&) {
    callbacks_.wait_until_run(context);
    throw;
  }
  if (!callbacks_.wait_until_run(context)) {
    fail(ErrorCode::cancelled, "the flush was cancelled before every callback had returned");
  }
}

void BoundBus::publish_at(Time time, std::span<const Event> events, const std::stop_token& stop) {
  if (!time.is_set()) refuse("the time of a scheduled event is not set");
  if (time > Time(std::chrono::system_clock::now() + max_schedule_delay)) {
    refuse("an event can be scheduled at most {} days ahead, and {} is later",
           max_schedule_delay.count(), time.to_string());
  }
  schedule(events, std::max(time, Time(0, 0)).to_chrono(), stop);
}

void BoundBus::publish_after(std::chrono::milliseconds delay, std::span<const Event> events,
                             const std::stop_token& stop) {
  if (delay.count() < 0 || delay > max_schedule_delay) {
    refuse("the delay of a scheduled event must be from 0 to {} days", max_schedule_delay.count());
  }
  schedule(events, std::chrono::nanoseconds(delay), stop);
}

void BoundBus::schedule(std::span<const Event> events, const DueTime& due,
                        const std::stop_token& stop) {
  trace(events, [&](std::span<const Event> traced) {
    for (const Event& event : traced) check_for_bus(event, *options_);
    binding_->schedule().add(traced, due, stop);
  });
}

Subscription BoundBus::subscribe(SubscribeOptions options, std::vector<Handler> handlers) {
  require_open();
  const std::shared_ptr<Subscriber> subscriber =
      binding_->attach(SubscriberConfig::make(std::move(options), std::move(handlers), options_));
  Subscription subscription(subscriber);
  const MutexLock lock(mutex_);
  if (closing_) subscriber->halt();
  subscriber->start();
  require_open();
  remove_ended_subscribers();
  subscribers_.push_back(subscriber);
  return subscription;
}

void BoundBus::remove_ended_subscribers() {
  const auto ended = std::ranges::stable_partition(subscribers_, std::not_fn(&Subscriber::ended));
  for (const auto& subscriber : ended)
    ended_counts_[subscriber->config().options.name] += subscriber->metrics();
  subscribers_.erase(ended.begin(), ended.end());
}

std::string BoundBus::metrics() {
  MutexLock lock(mutex_);
  BusMetrics all{ended_counts_, publish_times_[0].counts(), publish_times_[1].counts()};
  const auto present = subscribers_;
  lock.unlock();
  for (const auto& subscriber : present)
    all.groups[subscriber->config().options.name] += subscriber->metrics();
  return to_prometheus_text(all);
}

void BoundBus::wait_idle(std::chrono::milliseconds timeout) {
  if (in_handler_of(*options_)) {
    fail(ErrorCode::would_deadlock, "a handler cannot wait for its own bus to be idle");
  }
  if (!drain(deadline_after(timeout), /*with_other_buses=*/true)) {
    fail(ErrorCode::timeout, "the bus was still busy after {} ms", timeout.count());
  }
}

bool BoundBus::drain(Deadline deadline, bool with_other_buses) {
  while (true) {
    const std::uint64_t follow_ups = follow_ups_;
    bool done = binding_->wait_sent(deadline);
    for (const auto& subscriber : subscribers()) {
      const DeclaredWait waiting(
          {subscriber->shares_group_with_caller() ? current_subscriber() : subscriber.get()});
      if (subscriber->ended()) continue;
      if (waiting.deadlocks()) {
        done = done && !with_other_buses;
      } else if (!subscriber->wait_caught_up(deadline, with_other_buses)) {
        done = false;
      }
    }
    if (!done || follow_ups == follow_ups_) return done;
    if (Clock::now() >= deadline) return false;
  }
}

Unfinished BoundBus::close(std::optional<std::chrono::milliseconds> timeout) {
  const Deadline deadline = deadline_after(timeout.value_or(options_->close_timeout));
  // Whoever is closing already may be waiting for this very handler.
  if (closing_.exchange(true) && in_handler_of(*options_)) return {};
  MutexLock lock(close_mutex_);
  if (closed_) return *closed_;
  binding_->refuse_others();
  drain(deadline, /*with_other_buses=*/false);
  binding_->stop_routing();
  auto ending = subscribers();
  std::erase_if(ending, [](const auto& subscriber) { return subscriber->ended(); });
  for (const auto& subscriber : ending) subscriber->halt();
  Unfinished left;
  for (const auto& subscriber : ending) left.unhandled += subscriber->await_end(deadline);
  binding_->wait_sent(deadline);
  left.unpublished = binding_->disconnect();
  closed_ = left;
  // A callback may call `close` too.
  lock.unlock();
  callbacks_.wait_until_run({deadline});
  return left;
}

BoundBus::~BoundBus() {
  const bool was_open = !closing_;
  const Unfinished left = close({});
  if (was_open && !left.empty()) {
    log(*options_, LogLevel::error, "closed with {} events unhandled and {} unpublished",
        left.unhandled, left.unpublished);
  }
  for (const auto& subscriber : subscribers()) subscriber->join();
  callbacks_.finish();
}

std::vector<DeadLetter> BoundBus::dead_letters(const DeadLetterQuery& query) {
  return find_dead_letters(dead_letter_queue().store(), query);
}

std::size_t BoundBus::redrive(const DeadLetterQuery& query) {
  require_open();
  std::optional<Error> first_refusal;
  std::size_t refused = 0;
  const std::size_t redriven =
      for_each_dead_letter(dead_letter_queue().store(), query, [&](const DeadLetter& dead_letter) {
        try {
          if (dead_letter.subscriber == relay_name && dead_letter.event) {
            Bus::publish(as_relayed(*dead_letter.event));
          } else {
            binding_->resend(dead_letter);
          }
        } catch (const Error& error) {
          if (error.code() != ErrorCode::not_found && !is_refusal_of_event(error)) throw;
          if (refused++ == 0) first_refusal = error;
          return false;
        }
        ++follow_ups_;
        dead_letter_queue().store().remove(dead_letter);
        return true;
      });
  if (first_refusal) {
    fail(first_refusal->code(), "{} ({} redriven, {} kept)", first_refusal->what(), redriven,
         refused);
  }
  return redriven;
}

void BoundBus::redrive_corrected(std::uint64_t id, const Payload& payload) {
  require_open();
  std::vector<DeadLetter> found = dead_letters({.id = id});
  if (found.empty()) fail(ErrorCode::not_found, "there is no dead letter {}", id);
  DeadLetter corrected = found[0];
  if (!corrected.event)
    refuse("the dead letter {} holds no event whose payload could be replaced", id);
  if (corrected.subscriber == relay_name) {
    refuse("the dead letter {} has reached no subscriber yet; publish a corrected event instead",
           id);
  }
  const Event event(corrected.event->envelope(), payload);
  check_for_bus(event, *options_);
  corrected.event = is_logged(*corrected.event) ? as_relayed(event) : event;
  binding_->resend(corrected);
  ++follow_ups_;
  dead_letter_queue().store().remove(found[0]);
}

std::size_t BoundBus::purge_dead_letters(const DeadLetterQuery& query) {
  return for_each_dead_letter(dead_letter_queue().store(), query,
                              [&](const DeadLetter& dead_letter) {
                                return dead_letter_queue().store().remove(dead_letter);
                              });
}

void BoundBus::require_open() const {
  if (closing_) fail(ErrorCode::closed, "the bus is closed");
}

std::vector<std::shared_ptr<Subscriber>> BoundBus::subscribers() {
  const MutexLock lock(mutex_);
  return subscribers_;
}

}  // namespace

PublishError::PublishError(std::vector<PublishFailure> failures)
    : Error(failures.at(0).code, describe(failures)),
      failures_(std::make_shared<const std::vector<PublishFailure>>(std::move(failures))) {}

std::unique_ptr<Bus> make_bus(std::unique_ptr<Binding> binding,
                              std::shared_ptr<const BusOptions> options) {
  return std::make_unique<BoundBus>(std::move(binding), std::move(options));
}

std::shared_ptr<StorageCodec> make_storage_codec(const BusOptions& options) {
  auto codec = std::make_shared<StorageCodec>(options.encryption_keys);
  codec->apply({options.compress, options.allow_clear_text ? "" : codec->first_key_id()});
  return codec;
}

void check_encoding(const BusOptions& options, const StorageCodec& codec,
                    const StorageCodec::Settings& stored, std::string_view where) {
  if (stored.key_id.empty() && codec.encrypts()) {
    fail(ErrorCode::conflict,
         "this program has encryption keys, and {} is not encrypted; give every program the keys "
         "and allow_clear_text, and then run busway status --encrypt",
         where);
  }
  codec.require_key();
  if (options.compress && !stored.compress) {
    log(options, LogLevel::warning,
        "the compress option has no effect, because {} exists; turn compression on with busway "
        "status --compression",
        where);
  }
}

Binding* binding_of(Bus& bus) {
  auto* bound = dynamic_cast<BoundBus*>(&bus);
  return bound == nullptr ? nullptr : &bound->binding();
}

void note_unfinished_work(Bus& bus) { dynamic_cast<BoundBus&>(bus).note_follow_up(); }

}  // namespace busway
