#include "service/log/capture_group.h"

#include <future>

#include "base/pattern.h"
#include "service/store/store_lock.h"

namespace busway::service {
namespace {

// In process, a member's channels are fixed, so a new member must replace it. The two cannot be in
// the group at once, so a member of another group takes the events in between. Each successor
// subscribes before its predecessor leaves, and starts after it. The events that both get are
// duplicates to the log.
class InProcessGroup final : public CaptureGroup {
 public:
  InProcessGroup(Bus& bus, BatchHandler handler, FindNeeded find_needed)
      : bus_(bus), handler_(std::move(handler)), find_needed_(std::move(find_needed)) {}

  void include(const Channels& channels) override {
    if (!cover(held_, channels)) change_to(find_needed_());
  }

  void reconcile(const Channels& probably_needed) override {
    if (probably_needed != held_) change_to(find_needed_());
  }

  void leave(std::chrono::milliseconds timeout) override { member_.unsubscribe(timeout); }

 private:
  // What is left after this becomes dead letters.
  static constexpr auto longest_drain = 60s;

  void change_to(Channels needed) {
    if (needed.empty()) {
      leave(longest_drain);
    } else {
      if (!held_.empty()) hand_over(fmt::format("{}-handover", capture_name), held_);
      hand_over(std::string(capture_name), needed);
    }
    held_ = std::move(needed);
  }

  void hand_over(std::string group, const Channels& channels) {
    SubscribeOptions options = member_options(channels);
    options.name = std::move(group);
    std::promise<void> predecessor_left;
    Subscription successor = bus_.subscribe(
        std::move(options), on_batch([this, turn = predecessor_left.get_future().share()](
                                         std::span<const Event> events, const Delivery& delivery) {
          turn.wait();
          handler_(events, delivery);
        }));
    leave(longest_drain);
    member_ = std::move(successor);
    predecessor_left.set_value();
  }

  Bus& bus_;
  const BatchHandler handler_;
  const FindNeeded find_needed_;
  Channels held_;
  Subscription member_;
};

// On JetStream, a group has channels of its own, and a member gets those of them that it lists. So
// each node's member lists every channel, and only the group's channels change. Joining adds `>` to
// the group, which is then dropped like any other pattern that is not needed.
//
// Every change is made under a lock, after reading the configuration. So no node drops a channel
// that another has just found in place for a new subscription.
class JetStreamGroup final : public CaptureGroup {
 public:
  JetStreamGroup(Bus& bus, Admin& admin, KeyValueStore& progress_store, BatchHandler handler,
                 FindNeeded find_needed)
      : bus_(bus),
        admin_(admin),
        progress_store_(progress_store),
        handler_(std::move(handler)),
        find_needed_(std::move(find_needed)) {}

  void include(const Channels& channels) override {
    const StoreLock lock(progress_store_, "capture");
    if (member_.active() && cover(held(), channels)) return;
    const Channels needed = find_needed_();
    widen(needed);
    narrow(needed, lock);
  }

  void reconcile(const Channels& probably_needed) override {
    if (probably_needed == held() && probably_needed.empty() != member_.active()) {
      unneeded_since_.clear();
      return;
    }
    const StoreLock lock(progress_store_, "capture");
    const Channels needed = find_needed_();
    widen(needed);
    narrow(needed, lock);
    if (needed.empty()) dissolve(lock);
  }

  void leave(std::chrono::milliseconds timeout) override { member_.unsubscribe(timeout); }

 private:
  Channels held() {
    Channels channels = admin_.channels_of(capture_name);
    std::ranges::sort(channels);
    return channels;
  }

  static Channels without(const Channels& all, const Channels& some) {
    Channels rest;
    std::ranges::set_difference(all, some, std::back_inserter(rest));
    return rest;
  }

  void widen(const Channels& needed) {
    if (needed.empty()) return;
    if (!member_.active()) member_ = bus_.subscribe(member_options({">"}), on_batch(handler_));
    SubscribeOptions options = member_options(without(needed, held()));
    if (options.channels.empty()) return;
    // This member only lists the channels, and handles nothing.
    options.stop_after = 0;
    options.workers = 1;
    std::ignore = bus_.subscribe(std::move(options), on_batch(handler_));
  }

  // Returns the group's channels that are not needed, and whose events from before that are
  // handled.
  Channels find_drained(const Channels& needed) {
    std::map<std::string, Clock::time_point> unneeded;
    for (const std::string& channel : without(held(), needed))
      unneeded[channel] = unneeded_since_.try_emplace(channel, Clock::now()).first->second;
    unneeded_since_ = std::move(unneeded);
    if (unneeded_since_.empty()) return {};
    const SubscriberStats stats = member_.stats();
    Channels drained;
    for (const auto& [channel, since] : unneeded_since_) {
      if (stats.backlog == 0 || Clock::now() - stats.oldest_age > since) drained.push_back(channel);
    }
    return drained;
  }

  void narrow(const Channels& needed, const StoreLock& lock) {
    if (needed.empty()) return;
    for (const std::string& channel : find_drained(needed)) {
      if (Clock::now() > lock.deadline()) return;
      admin_.drop_channel(capture_name, channel);
      unneeded_since_.erase(channel);
    }
  }

  // The last node to leave deletes the group.
  void dissolve(const StoreLock& lock) {
    if (member_.active() && find_drained({}).size() < unneeded_since_.size()) return;
    leave(1s);
    unneeded_since_.clear();
    try {
      if (Clock::now() < lock.deadline()) admin_.delete_name(capture_name);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict && error.code() != ErrorCode::not_found) throw;
    }
  }

  Bus& bus_;
  Admin& admin_;
  KeyValueStore& progress_store_;
  const BatchHandler handler_;
  const FindNeeded find_needed_;
  std::map<std::string, Clock::time_point> unneeded_since_;
  Subscription member_;
};

}  // namespace

SubscribeOptions CaptureGroup::member_options(Channels channels) {
  return {.name = std::string(capture_name),
          .channels = std::move(channels),
          .start = Start::Now{},
          .retry = {.max_attempts = 0, .max_backoff = 1s},
          .workers = 8,
          // Each tenant has a log of its own, so its events must wait only for each other.
          .key = [](const Event& event) { return std::string(event.tenant()); },
          // One node captures at a time, so that Seq follows the order of publishing.
          .exclusive = true,
          .join_if_shared = true,
          .batch_by_key = true};
}

bool CaptureGroup::cover(const Channels& held, const Channels& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& channel) {
    return std::ranges::any_of(held,
                               [&](const std::string& wide) { return covers(wide, channel); });
  });
}

std::unique_ptr<CaptureGroup> capture_group_in_process(Bus& bus, CaptureGroup::BatchHandler handler,
                                                       CaptureGroup::FindNeeded find_needed) {
  return std::make_unique<InProcessGroup>(bus, std::move(handler), std::move(find_needed));
}

std::unique_ptr<CaptureGroup> capture_group_on_jetstream(Bus& bus, Admin& admin,
                                                         KeyValueStore& progress_store,
                                                         CaptureGroup::BatchHandler handler,
                                                         CaptureGroup::FindNeeded find_needed) {
  return std::make_unique<JetStreamGroup>(bus, admin, progress_store, std::move(handler),
                                          std::move(find_needed));
}

}  // namespace busway::service
