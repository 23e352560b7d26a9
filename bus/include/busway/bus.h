#pragma once

#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <busway/callback.h>
#include <busway/dead_letter.h>
#include <busway/error.h>
#include <busway/event.h>
#include <busway/handler.h>
#include <busway/options.h>
#include <busway/subscription.h>

namespace busway {

struct PublishFailure {
  ErrorCode code;
  std::string message;
  /// The events that failed. They keep their IDs, and can be published again as they are.
  std::vector<Event> events;
};

/// Lists valid events that could not be published. Its own code and message are those of the first
/// failure.
class PublishError : public Error {
 public:
  explicit PublishError(std::vector<PublishFailure> failures);

  [[nodiscard]] const std::vector<PublishFailure>& failures() const noexcept { return *failures_; }

 private:
  std::shared_ptr<const std::vector<PublishFailure>> failures_;
};

/// Told the outcome of one publish: nothing if the event was published, and otherwise the error.
using PublishCallback = Callback<const std::optional<Error>&>;

/// How far ahead an event can be scheduled.
inline constexpr std::chrono::days max_schedule_delay{366};

/// An event bus that delivers at least once. `open` makes one. Every call is thread-safe, may come
/// from a handler unless it says otherwise, and reports failure by throwing Error.
///
/// What one thread publishes reaches each subscriber in that order, across channels, and no event
/// overtakes one whose `publish` has returned. docs/guarantees.md has the exceptions.
class Bus {
 public:
  Bus(const Bus&) = delete;
  Bus(Bus&&) = delete;
  Bus& operator=(const Bus&) = delete;
  Bus& operator=(Bus&&) = delete;

  /// Closes the bus, logs what is unfinished, and waits until handlers and callbacks have returned.
  virtual ~Bus() = default;

  /// Returns once the events are queued for every matching subscriber, or stored by JetStream or in
  /// the bus's folder. Blocks while there is no space for the next event, until `publish_timeout`
  /// or `stop`.
  ///
  /// Invalid events throw Error before anything is sent. Any other failure throws PublishError,
  /// which lists the events concerned; those that it does not list are published.
  virtual void publish(const Envelope& envelope, const Payload& payload,
                       const std::stop_token& stop = {}) = 0;
  virtual void publish(std::span<const Event> events, const std::stop_token& stop = {}) = 0;
  void publish(const Event& event, const std::stop_token& stop = {}) {
    publish(std::span(&event, 1), stop);
  }

  /// As `publish`, but returns once the events are in a bounded buffer. `flush` reports failures.
  virtual void publish_async(const Envelope& envelope, const Payload& payload,
                             const std::stop_token& stop = {}) = 0;
  virtual void publish_async(std::span<const Event> events, const std::stop_token& stop = {}) = 0;
  void publish_async(const Event& event, const std::stop_token& stop = {}) {
    publish_async(std::span(&event, 1), stop);
  }

  /// As `publish_async`, but tells the callback the outcome, exactly once. `flush` and `close` do
  /// not report that outcome again. The call throws only for an invalid event, or when no thread
  /// can be started, and then it never calls the callback.
  ///
  /// Callbacks run one at a time on a thread that the bus owns. They may call the bus, but must not
  /// wait for another callback.
  virtual void publish_async(const Event& event, PublishCallback callback,
                             const std::stop_token& stop = {}) = 0;

  /// Waits for every earlier `publish_async`, and for its callback. Throws PublishError with the
  /// failures that nobody has been told of, and with those of this thread's own events.
  virtual void flush(const std::stop_token& stop) = 0;
  void flush() { flush({}); }

  /// Stores the events now, and publishes them at the time: never earlier by the server's clock,
  /// and at least once. A time that has passed means as soon as possible. Events are checked and
  /// failures are reported as in `publish`. docs/scheduled-events.md has the details.
  virtual void publish_at(Time time, std::span<const Event> events,
                          const std::stop_token& stop = {}) = 0;
  void publish_at(Time time, const Event& event, const std::stop_token& stop = {}) {
    publish_at(time, std::span(&event, 1), stop);
  }

  /// As `publish_at`, with a delay that counts from when the events are stored.
  virtual void publish_after(std::chrono::milliseconds delay, std::span<const Event> events,
                             const std::stop_token& stop = {}) = 0;
  void publish_after(std::chrono::milliseconds delay, const Event& event,
                     const std::stop_token& stop = {}) {
    publish_after(delay, std::span(&event, 1), stop);
  }

  /// Returns true if the scheduled event will certainly never be published. Returns false if it is
  /// due already, or if no such event is waiting. An empty tenant means "default".
  virtual bool cancel_scheduled(std::string_view id, std::string_view tenant = {}) = 0;
  /// How many scheduled events are waiting. On JetStream, this counts the whole namespace.
  [[nodiscard]] virtual std::uint64_t scheduled_count() = 0;

  /// Starts a subscriber on a thread that the bus owns. It gets every matching event published
  /// after this returns. An event goes to the first of the handlers whose channel matches, and is
  /// done when that returns. When it throws, `options.retry` applies.
  virtual Subscription subscribe(SubscribeOptions options, std::vector<Handler> handlers) = 0;

  template <std::same_as<Handler>... More>
  Subscription subscribe(SubscribeOptions options, Handler first, More... more) {
    return subscribe(std::move(options), std::vector{std::move(first), std::move(more)...});
  }

  /// One handler, `(const Event&)`, for `options.channels`.
  template <class Function>
    requires std::invocable<Function&, const Event&> ||
             std::invocable<Function&, const Event&, const Delivery&>
  Subscription subscribe(SubscribeOptions options, Function function) {
    return subscribe(std::move(options), on({}, std::move(function)));
  }

  /// One handler, `(const Event&, const T&)`, for `options.channels` or a built-in payload's own.
  template <TypedPayload T, class Function>
  Subscription subscribe(SubscribeOptions options, Function function) {
    if constexpr (CatalogPayload<T>) {
      if (options.channels.empty()) {
        return subscribe(std::move(options), on<T>(std::move(function)));
      }
    }
    return subscribe(std::move(options), on<T>({}, std::move(function)));
  }

  /// Returns once this bus's subscribers have handled or dead-lettered all that it accepted, what
  /// their handlers published included. It does not wait for scheduled events. Throws on a timeout,
  /// and at once when a handler calls it.
  virtual void wait_idle(std::chrono::milliseconds timeout = std::chrono::seconds(30)) = 0;

  /// Refuses new events except from its own handlers, finishes what was accepted for up to
  /// `timeout` (by default `close_timeout`), and ends every subscriber. Idempotent.
  virtual Unfinished close(std::optional<std::chrono::milliseconds> timeout = {}) = 0;

  /// The keys of a consumer group whose events are stored aside while they wait for a retry, sorted
  /// by key. On JetStream this reads every parked event of the group. Throws `not_found` when there
  /// is no such group.
  [[nodiscard]] virtual std::vector<ParkedKey> parked_keys(std::string_view group) = 0;
  /// Ends the key's wait, and returns how many parked events it has. An empty key stands for every
  /// parked event that has none. On JetStream, while no member runs, this and the next call take
  /// effect when one starts.
  virtual std::uint64_t retry_parked_key(std::string_view group, std::string_view key) = 0;
  /// Has the group make a dead letter of each parked event of the key, and returns how many.
  virtual std::uint64_t dead_letter_parked_key(std::string_view group, std::string_view key) = 0;

  /// Calls the listener after each event that a subscriber or broker of this bus gives up on, on
  /// that thread. It replaces any earlier one. `forward_to` in <busway/sinks.h> makes one from a
  /// sink.
  virtual void on_dead_letter(Callback<const DeadLetter&> listener) = 0;
  /// Dead letters, oldest first. They stay until they are redriven or purged.
  [[nodiscard]] virtual std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query = {}) = 0;
  [[nodiscard]] virtual std::uint64_t dead_letter_count() = 0;
  /// Stores a dead letter for work that failed outside a handler, as a broker does for a sink.
  /// While the store is full it waits, for up to `timeout` (by default `publish_timeout`), and then
  /// throws.
  virtual void add_dead_letter(DeadLetter dead_letter,
                               std::optional<std::chrono::milliseconds> timeout = {},
                               const std::stop_token& stop = {}) = 0;
  /// Gives dead letters back to the subscriber that failed them and to no other, and returns how
  /// many. A dead letter of the service's relay, which no subscriber has seen, is published to all.
  /// A dead letter that cannot be delivered now stays, and after the others have gone the call
  /// throws: `not_found` when its subscriber no longer takes its channel.
  virtual std::size_t redrive(const DeadLetterQuery& query = {}) = 0;
  /// Redrives one dead letter with another payload, which is checked as in `publish`. The event
  /// keeps its ID and its other fields, and only the dead letter's own subscriber gets it. Throws
  /// `not_found` when there is no such dead letter.
  virtual void redrive_corrected(std::uint64_t id, const Payload& payload) = 0;
  /// Discards dead letters, and returns how many.
  virtual std::size_t purge_dead_letters(const DeadLetterQuery& query = {}) = 0;

  [[nodiscard]] virtual ConnectionState state() const = 0;

  /// This bus's metrics in Prometheus's text format. On JetStream it makes one small request for
  /// each group that this bus leads. docs/monitoring.md lists the metrics.
  [[nodiscard]] virtual std::string metrics() = 0;

 protected:
  Bus() = default;
};

}  // namespace busway
