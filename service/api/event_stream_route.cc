#include "bus/encoding/json_envelope.h"
#include "service/api/event_search.h"
#include "service/api/routes.h"
#include "service/config/config_cache.h"

namespace busway::service {
namespace {

// Keeps proxies from taking a quiet stream for a dead one.
constexpr auto keep_alive_interval = 15s;
// A client that stops reading holds one part in memory.
constexpr PageSize part_size{.items = 500, .bytes = 256 * 1024UL};

// The key is authenticated again for each part, so a revocation or a new policy applies to an open
// stream.
class EventFeed final : public http::Feed,
                        public Watcher,
                        public std::enable_shared_from_this<EventFeed> {
 public:
  EventFeed(const Call& call, ConfigCache& config, const Authenticator& authenticator,
            TenantLogs& logs, FairPool& feeders, std::optional<std::uint64_t> from)
      : config_(config),
        authenticator_(authenticator),
        logs_(logs),
        feeders_(feeders),
        tenant_id_(call.tenant().id),
        credentials_(credentials_of(call.request)),
        reader_(logs.of(call.tenant()), EventFilter(call),
                first_seq_to_read(*logs.of(call.tenant()), from), UINT64_MAX) {}

  /// Starts watching the log. Returns what a client needs in order to resume, even if no event
  /// comes.
  std::string open() {
    reader_.event_log().watch(weak_from_this());
    return fmt::format("retry: 1000\nid: {}\n\n", reader_.from - 1);
  }

  void next(Send send) override {
    const MutexLock lock(mutex_);
    send_ = std::move(send);
    schedule_read();
  }

  void cancel() override {
    const MutexLock lock(mutex_);
    send_ = nullptr;
  }

  void wake() override {
    const MutexLock lock(mutex_);
    schedule_read();
  }

 private:
  void schedule_read() REQUIRES(mutex_) {
    must_read_ = true;
    if (send_ && !std::exchange(reading_, true))
      feeders_.add(tenant_id_, [self = shared_from_this()] { self->send_next_part(); });
  }

  void send_next_part() {
    MutexLock lock(mutex_);
    must_read_ = false;
    lock.unlock();
    std::optional<std::string> part;
    try {
      part = read_part();
    } catch (const std::exception&) {
      // The stream ends. The client reconnects, and gets the error as a response.
      part.reset();
    }
    lock.lock();
    reading_ = false;
    const Send send = part == "" ? nullptr : std::exchange(send_, nullptr);
    if (must_read_ || reader_.has_more()) schedule_read();
    lock.unlock();
    if (send) send(std::move(part));
  }

  std::optional<std::string> read_part() {
    // The caller is authenticated before and after the read. So an event that was logged after a
    // change was confirmed is checked against a snapshot that has the change.
    const Caller before = authenticator_.authenticate(config_.current(), credentials_);
    // A tenant that was created again under the same name has another log.
    if (logs_.of(*before.tenant).get() != &reader_.event_log()) return {};
    const EventSearch::Found found = reader_.read_forward(before, part_size, deadline_after(50ms));
    const Caller caller = authenticator_.authenticate(config_.current(), credentials_);
    std::string text;
    if (found.gap) text = fmt::format("event: gap\ndata: {}\n\n", json::serialize(*found.gap));
    for (const EntryPtr& entry : found.entries) {
      const Event& event = entry->event();
      if (check_access(*caller.tenant, caller.role, {event.type(), event.source()}) !=
          AccessDecision::allowed)
        continue;
      text += fmt::format("id: {}\ndata: ", entry->seq);
      const std::optional<Event> readable = caller.tenant->with_json_payload(event);
      append_json_envelope(text, readable ? *readable : event, entry->seq);
      text += "\n\n";
    }
    if (text.empty() && Clock::now() - last_part_at_ > keep_alive_interval) text = ":\n\n";
    if (!text.empty()) last_part_at_ = Clock::now();
    return text;
  }

  ConfigCache& config_;
  const Authenticator& authenticator_;
  TenantLogs& logs_;
  FairPool& feeders_;
  const std::string tenant_id_;
  const RequestCredentials credentials_;
  EventSearch reader_;
  Clock::time_point last_part_at_ = Clock::now();

  Mutex mutex_;
  Send send_ GUARDED_BY(mutex_);
  bool reading_ GUARDED_BY(mutex_) = false;
  bool must_read_ GUARDED_BY(mutex_) = false;
};

http::Response stream_events(const Call& call, ConfigCache& config,
                             const Authenticator& authenticator, TenantLogs& logs,
                             FairPool& feeders) {
  std::optional<std::uint64_t> from = call.number("since_seq");
  if (const std::string_view last = call.request.header("Last-Event-ID"); !last.empty()) {
    const auto seq = parse_number<std::uint64_t>(last);
    if (!seq || *seq > max_seq) refuse("Last-Event-ID must be a Seq");
    from = *seq + 1;
  }
  const auto feed = std::make_shared<EventFeed>(call, config, authenticator, logs, feeders, from);
  return {200,
          feed->open(),
          "text/event-stream",
          {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}},
          feed};
}

}  // namespace

std::vector<Route> event_stream_route(ConfigCache& config, const Authenticator& authenticator,
                                      TenantLogs& logs, FairPool& feeders) {
  using enum Access;
  return {
      {"GET", "/v1/events/stream", viewer,
       handler(stream_events, config, authenticator, logs, feeders),
       "Follow the log as server-sent events; Last-Event-ID resumes", "", "", 200,
       "type since_seq"},
  };
}

}  // namespace busway::service
