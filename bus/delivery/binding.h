#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>

#include <busway/bus.h>

#include "base/storage_codec.h"
#include "bus/delivery/dead_letter_queue.h"
#include "bus/delivery/event_schedule.h"
#include "bus/delivery/group_dispatcher.h"
#include "bus/delivery/subscriber.h"

namespace busway {

/// How one transport moves events. The checks on events, the order of closing, and the work on dead
/// letters are the same for every transport, and `make_bus` adds them. Thread-safe.
class Binding {
 public:
  /// When the caller of `send` learns that its events are published.
  enum class Confirm : std::uint8_t { now, at_flush };

  Binding() = default;
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  virtual ~Binding() = default;

  /// Publishes events that have passed every check. Throws PublishError.
  virtual void send(std::span<const Event> events, Confirm confirm,
                    const std::stop_token& stop) = 0;
  /// As `send`, but the outcome goes to `done` instead of `flush`. It either throws Error or calls
  /// `done` once, from any thread and perhaps with locks held, so `done` must not block.
  virtual void send_with_callback(const Event& event, const PublishCallback& done,
                                  const std::stop_token& stop) = 0;
  /// As Bus::flush.
  virtual void flush(const std::stop_token& stop) = 0;
  /// Waits until what was given to `send` is published or has failed. Returns false at the
  /// deadline.
  virtual bool wait_sent(Deadline deadline) = 0;

  /// Adds a member to its consumer group. The caller starts its thread.
  virtual std::shared_ptr<Subscriber> attach(SubscriberConfig config) = 0;

  /// These throw `not_found` when there is no such consumer group.
  virtual std::vector<ParkedKey> parked_keys(std::string_view group) = 0;
  virtual std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                          ParkedKeyAction action) = 0;

  virtual EventSchedule& schedule() = 0;

  virtual DeadLetterQueue& dead_letter_queue() = 0;
  /// Gives the dead letter's event to its consumer group alone. Throws `not_found` when that
  /// group does not take the channel.
  virtual void resend(const DeadLetter& dead_letter) = 0;

  [[nodiscard]] virtual std::shared_ptr<const StorageCodec> storage_codec() const = 0;
  [[nodiscard]] virtual ConnectionState state() const = 0;
  [[nodiscard]] virtual const BusOptions& options() const = 0;
  /// The address at which an Admin finds this bus. Empty if there is none.
  [[nodiscard]] virtual std::string admin_address() const = 0;
  /// Whether an event that is not acknowledged is delivered again after a crash.
  [[nodiscard]] virtual bool survives_crashes() const { return true; }
  /// See `keep_logged_events_in` in service_hooks.h.
  virtual void keep_logged_events_in(const std::string& /*folder*/) {}

  // A bus that closes calls these three in this order.

  /// From now on, publishing and scheduling fail with `closed` unless one of this bus's handlers is
  /// the caller, and this bus releases no more scheduled events.
  virtual void refuse_others() = 0;
  /// Subscribers are about to end. A binding that stores nothing must accept nothing from here on.
  virtual void stop_routing() = 0;
  /// Ends publishing, and returns how many events are not known to be stored.
  virtual std::uint64_t disconnect() = 0;
};

/// A codec with the options' keys, and the settings that the options give a new namespace. Throws
/// Error.
std::shared_ptr<StorageCodec> make_storage_codec(const BusOptions& options);

/// Throws Error if the options and their codec do not fit the stored settings of a namespace or a
/// folder, which `where` names.
void check_encoding(const BusOptions& options, const StorageCodec& codec,
                    const StorageCodec::Settings& stored, std::string_view where);

/// `options` must be the same object that the binding was given.
std::unique_ptr<Bus> make_bus(std::unique_ptr<Binding> binding,
                              std::shared_ptr<const BusOptions> options);
/// Returns null for a bus that `make_bus` did not make.
Binding* binding_of(Bus& bus);
/// A handler calls this before it returns with work unfinished, which the handler's call for an
/// event that is already queued will wait for. `wait_idle` and `close` then wait for that event
/// too.
void note_unfinished_work(Bus& bus);

}  // namespace busway
