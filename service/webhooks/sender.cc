#include "service/webhooks/sender.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>
#include <unordered_map>

#include "base/thread.h"
#include "service/common/errors.h"
#include "service/common/unix_time.h"
#include "service/webhooks/curl_transfer.h"
#include "service/webhooks/sender_shares.h"

namespace busway::service {
namespace {

// A loop that finds more finished attempts than this at once is falling behind. It hands the
// sources of the rest to the other loop.
constexpr int attempts_per_round = 8;
constexpr std::size_t most_spare_transfers = 64;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail(ErrorCode::unavailable, "{}", std::generic_category().message(errno));
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

std::size_t open_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur;
}

class SingleRequest final : public RequestSource {
 public:
  SingleRequest(WebhookRequest request, const std::string& tenant)
      : RequestSource(tenant), request_(std::move(request)) {
    // It is not retried, so it must not fail on an idle connection that the receiver is closing.
    request_->needs_new_connection = true;
    request_->done = [this](const AttemptResult& result) { outcome.set_value(result); };
  }

  std::optional<WebhookRequest> next_request(Throttle /*throttle*/) override {
    return std::exchange(request_, {});
  }

  std::promise<AttemptResult> outcome;

 private:
  std::optional<WebhookRequest> request_;
};

}  // namespace

struct Sender::SharedState {
  SharedState(const ServiceOptions& options, const AddressGuard& guard)
      : settings(options, guard) {}

  const TransferSettings settings;
  SenderShares shares{open_file_limit()};
  // The loops that take new sources. Connections that hang make each attempt of their loop cost
  // more, so slow sources have a loop of their own.
  Loop* quick_loop = nullptr;
  Loop* slow_loop = nullptr;

  [[nodiscard]] Loop* loop_for(const RequestSource& source) const {
    return shares.is_likely_slow(source) ? slow_loop : quick_loop;
  }
};

// An event loop on libcurl's socket interface, whose cost does not grow with the attempts that are
// only waiting.
class Sender::Loop {
 public:
  explicit Loop(SharedState& shared) : shared_(shared) {
    watch(wakeup_.get(), CURL_POLL_IN);
    CURLM* multi = multi_.get();
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS,
                      static_cast<long>(std::min<std::size_t>(1024, open_file_limit() / 16)));
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(
        multi, CURLMOPT_SOCKETFUNCTION,
        +[](CURL*, curl_socket_t socket, int what, void* self, void*) {
          static_cast<Loop*>(self)->watch(socket, what);
          return 0;
        });
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(
        multi, CURLMOPT_TIMERFUNCTION, +[](CURLM*, long millis, void* self) {
          static_cast<Loop*>(self)->timer_ =
              millis < 0 ? no_deadline : deadline_after(std::chrono::milliseconds(millis));
          return 0;
        });
    thread_ = start_thread("busway-send", [this] { run(); });
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { stop(); }

  void offer(std::shared_ptr<RequestSource> source) {
    const MutexLock lock(mutex_);
    if (stopped_) return;
    offered_.push_back(std::move(source));
    if (offered_.size() == 1) eventfd_write(wakeup_.get(), 1);
  }

  /// Call this before the first offer.
  void share_work_with(Loop& other) { other_ = &other; }

  void stop() {
    {
      const MutexLock lock(mutex_);
      stopped_ = true;
      eventfd_write(wakeup_.get(), 1);
    }
    thread_ = {};
  }

 private:
  struct Attempt {
    std::unique_ptr<Transfer> transfer;
    std::shared_ptr<RequestSource> source;
    std::size_t bytes;
    Clock::time_point began = Clock::now();
  };

  void run() {
    // OpenSSL writes with plain write(), and the program that embeds this may not ignore the
    // signal.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    for (std::array<epoll_event, 256> events{}; wait_and_act(events);) collect();
    for (const auto& [handle, attempt] : attempts_) curl_multi_remove_handle(multi_.get(), handle);
    attempts_.clear();
  }

  bool wait_and_act(std::span<epoll_event> events) {
    const auto wait = time_until(std::min(timer_, deadline_after(1h)));
    const int ready = epoll_wait(poller_.get(), events.data(), static_cast<int>(events.size()),
                                 static_cast<int>(std::max(wait, 0ms).count()));
    int running = 0;
    for (const epoll_event& event : events.first(std::max(ready, 0))) {
      if (event.data.fd == wakeup_.get()) {
        if (!take_offers()) return false;
        continue;
      }
      const int what = ((event.events & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0) |
                       ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
      curl_multi_socket_action(multi_.get(), event.data.fd, what, &running);
    }
    if (Clock::now() >= timer_) {
      curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &running);
      // libcurl rounds its timer, and does not set it again after a call that came too soon.
      long millis = -1;
      curl_multi_timeout(multi_.get(), &millis);
      timer_ = millis < 0 ? no_deadline : deadline_after(std::chrono::milliseconds(millis));
    }
    return true;
  }

  bool take_offers() {
    eventfd_t wakeups = 0;
    eventfd_read(wakeup_.get(), &wakeups);
    MutexLock lock(mutex_);
    const auto sources = std::exchange(offered_, {});
    if (stopped_) return false;
    lock.unlock();
    for (const auto& source : sources) serve(source, std::numeric_limits<int>::max());
    return true;
  }

  void serve(const std::shared_ptr<RequestSource>& source, int most_attempts_to_start) {
    const bool is_slow = shared_.shares.is_likely_slow(*source);
    if (is_slow != (this == shared_.slow_loop)) {
      (is_slow ? shared_.slow_loop : shared_.quick_loop)->offer(source);
      return;
    }
    for (int started = 0; started < most_attempts_to_start && start_attempt(source);) ++started;
    if (const auto next = shared_.shares.next_turn(*source)) shared_.loop_for(*next)->offer(next);
  }

  bool start_attempt(const std::shared_ptr<RequestSource>& source) {
    const std::optional<Throttle> throttle = shared_.shares.admit(source);
    if (!throttle) return false;
    std::optional<WebhookRequest> request = source->next_request(*throttle);
    if (!request) return false;
    if (spare_.empty()) spare_.push_back(std::make_unique<Transfer>(shared_.settings));
    Attempt attempt{std::move(spare_.back()), source, request->body.size()};
    spare_.pop_back();
    shared_.shares.note_begun(*source, attempt.bytes);
    attempt.transfer->load(*std::move(request));
    CURL* handle = attempt.transfer->handle();
    attempts_.emplace(handle, std::move(attempt));
    curl_multi_add_handle(multi_.get(), handle);
    return true;
  }

  void collect() {
    int left = 0;
    int count = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
      const CURLcode result = message->data.result;
      Attempt attempt = std::move(attempts_.extract(message->easy_handle).mapped());
      curl_multi_remove_handle(multi_.get(), attempt.transfer->handle());
      shared_.shares.note_finished(*attempt.source, attempt.bytes, Clock::now() - attempt.began);
      attempt.transfer->finish(result);
      if (spare_.size() < most_spare_transfers) spare_.push_back(std::move(attempt.transfer));
      if (++count > attempts_per_round && other_ != nullptr) {
        other_->offer(std::move(attempt.source));
      } else {
        serve(attempt.source, 1);
      }
    }
  }

  void watch(int socket, int what) const {
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket, nullptr);
      return;
    }
    epoll_event event{
        ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
        {.fd = socket}};
    if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket, &event) != 0)
      epoll_ctl(poller_.get(), EPOLL_CTL_MOD, socket, &event);
  }

  SharedState& shared_;
  const Descriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  const Descriptor wakeup_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Deadline timer_ = no_deadline;
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unordered_map<CURL*, Attempt> attempts_;
  Loop* other_ = nullptr;
  std::vector<std::unique_ptr<Transfer>> spare_;

  Mutex mutex_;
  std::vector<std::shared_ptr<RequestSource>> offered_ GUARDED_BY(mutex_);
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

Sender::Sender(const ServiceOptions& options, const AddressGuard& guard) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  shared_ = std::make_unique<SharedState>(options, guard);
  for (auto& loop : loops_) loop = std::make_unique<Loop>(*shared_);
  loops_[0]->share_work_with(*loops_[1]);
  loops_[1]->share_work_with(*loops_[0]);
  shared_->quick_loop = loops_[0].get();
  shared_->slow_loop = loops_[2].get();
}

Sender::~Sender() { stop(); }

void Sender::offer(std::shared_ptr<RequestSource> source) {
  Loop* loop = shared_->loop_for(*source);
  loop->offer(std::move(source));
}

AttemptResult Sender::send_one(WebhookRequest request, const std::string& tenant) {
  MutexLock lock(mutex_);
  // Each caller blocks a thread that other API requests need.
  if (waiting_.size() >= 16 || waiting_.count(tenant) >= 4)
    throw Refusal(429, ErrorCode::full, "too many tests are under way");
  const std::shared_ptr<void> leave(nullptr, [&, entry = waiting_.insert(tenant)](void*) {
    const MutexLock leaving(mutex_);
    waiting_.erase(entry);
  });
  lock.unlock();
  auto source = std::make_shared<SingleRequest>(std::move(request), tenant);
  std::future<AttemptResult> outcome = source->outcome.get_future();
  offer(std::move(source));
  try {
    return outcome.get();
  } catch (const std::future_error&) {
    fail(ErrorCode::closed, "the service is stopping");
  }
}

void Sender::stop() {
  for (const auto& loop : loops_) loop->stop();
  shared_->shares.drop_waiting();
}

}  // namespace busway::service
