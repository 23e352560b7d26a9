#include "bus/event/event_json.h"
#include "service/api/event_reader.h"
#include "service/api/routes.h"

namespace busway::service {
namespace {

// Keeps proxies from taking a quiet stream for a dead one.
constexpr auto keep_alive_interval = 15s;
// A client that stops reading holds one part in memory.
constexpr PageSize part_size{.items = 500, .bytes = 256 * 1024UL};

// The key is admitted anew for each part, so a revocation or a policy holds for an open stream.
class EventFeed final : public http::Feed,
                        public Watcher,
                        public std::enable_shared_from_this<EventFeed> {
 public:
  EventFeed(const Call& call, std::optional<std::uint64_t> from)
      : core_(call.core),
        feeders_(call.feeders),
        claim_(claim_of(call.request)),
        reader_(call, from) {}

  /// What a client needs to resume, even if no event comes.
  std::string open() {
    reader_.event_log().watch(weak_from_this());
    return fmt::format("retry: 1000\nid: {}\n\n", reader_.next() - 1);
  }

  void next(Send send) override {
    const std::scoped_lock lock(mutex_);
    send_ = std::move(send);
    start_look();
  }

  void cancel() override {
    const std::scoped_lock lock(mutex_);
    send_ = nullptr;
  }

  void wake() override {
    const std::scoped_lock lock(mutex_);
    start_look();
  }

 private:
  // Needs mutex_.
  void start_look() {
    must_look_ = true;
    if (send_ && !std::exchange(looking_, true))
      feeders_.add([self = shared_from_this()] { self->look(); });
  }

  void look() {
    std::unique_lock lock(mutex_);
    must_look_ = false;
    lock.unlock();
    std::optional<std::string> part;
    try {
      part = read_part();
    } catch (const std::exception&) {
      // The client comes again, and hears why.
      part.reset();
    }
    lock.lock();
    looking_ = false;
    const Send send = part == "" ? nullptr : std::exchange(send_, nullptr);
    if (must_look_ || reader_.has_more()) start_look();
    lock.unlock();
    if (send) send(std::move(part));
  }

  std::optional<std::string> read_part() {
    // What was logged after a change returned is read only with a view that has the change.
    const Caller before = core_.authenticator.admit(core_.config_cache.current(), claim_);
    // A tenant that was created again under the same name has another log.
    if (core_.event_log(*before.tenant).get() != &reader_.event_log()) return {};
    const EventReader::Found found = reader_.read(before, part_size, deadline_after(50ms));
    const Caller caller = core_.authenticator.admit(core_.config_cache.current(), claim_);
    std::string text;
    if (found.gap) text = fmt::format("event: gap\ndata: {}\n\n", json::serialize(*found.gap));
    for (const EntryPtr& entry : found.entries) {
      const Event& event = entry->event();
      if (judge(*caller.tenant, caller.role, {event.type(), event.source()}) != Verdict::allowed)
        continue;
      text += fmt::format("id: {}\ndata: ", entry->seq);
      append_json_envelope(text, event, entry->seq);
      text += "\n\n";
    }
    if (text.empty() && Clock::now() - last_part_at_ > keep_alive_interval) text = ":\n\n";
    if (!text.empty()) last_part_at_ = Clock::now();
    return text;
  }

  Core& core_;
  ThreadPool& feeders_;
  const Claim claim_;
  EventReader reader_;
  Clock::time_point last_part_at_ = Clock::now();

  std::mutex mutex_;
  Send send_;
  bool looking_ = false;
  bool must_look_ = false;
};

}  // namespace

http::Response stream_events(const Call& call) {
  std::optional<std::uint64_t> from = call.number("since_seq");
  if (const std::string_view last = call.request.header("Last-Event-ID"); !last.empty()) {
    const auto seq = parse_number<std::uint64_t>(last);
    if (!seq || *seq > max_seq) refuse("Last-Event-ID must be a Seq");
    from = *seq + 1;
  }
  const auto feed = std::make_shared<EventFeed>(call, from);
  return {200,
          feed->open(),
          "text/event-stream",
          {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}},
          feed};
}

}  // namespace busway::service
