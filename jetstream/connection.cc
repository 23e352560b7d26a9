#include "jetstream/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <random>

#include "base/fail.h"
#include "base/thread.h"
#include "base/uuid.h"
#include "jetstream/link.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

// Before nats.c 3.8, one NKey signature in 256 is sent wrong and refused.
constexpr int max_credential_refusals = 4;
constexpr auto time_to_store = 500ms;
// Together, these detect a frozen server in five seconds.
constexpr auto ping_interval = 1s;
constexpr auto ping_timeout = 4s;

void attach(Link& link, const std::shared_ptr<Listener::State>& state) {
  link.listen(state->subject, [state](Message message) {
    const MutexLock lock(state->mutex);
    if (state->deliver) state->deliver(std::move(message));
  });
}

}  // namespace

// Wakes the supervisor thread. It is shared because nats.c may call back after the Connection is
// gone.
struct Connection::WakeSignal {
  Mutex mutex;
  std::condition_variable_any changed;
  bool wants_ping GUARDED_BY(mutex) = false;
};

Connection::Connection(ConnectOptions options, Deadline deadline, OnChange on_change)
    : options_(std::move(options)),
      on_change_(std::move(on_change)),
      wake_(std::make_shared<WakeSignal>()),
      servers_(options_.servers) {
  std::ranges::shuffle(servers_, std::random_device());
  connect_first(deadline);
  supervisor_ =
      start_thread("busway-link", [this](const std::stop_token& stop) { supervise(stop); });
}

Connection::~Connection() {
  close();
  supervisor_ = {};
}

void Connection::connect_first(Deadline deadline) {
  const CallContext context{deadline};
  for (int refusals = 0;;) {
    try {
      dial_any();
      return;
    } catch (const Error& error) {
      const bool is_permanent =
          error.code() == ErrorCode::conflict ||
          (error.code() == ErrorCode::invalid && ++refusals == max_credential_refusals);
      if (is_permanent || !context.pause(100ms)) throw;
    }
  }
}

void Connection::dial_any() {
  std::optional<Error> failure;
  for (std::size_t tried = 0; tried < servers_.size() && !closed_; ++tried) {
    std::ranges::rotate(servers_, servers_.begin() + 1);
    try {
      adopt(Link::dial(servers_.back(), options_, [wake = wake_] {
        const MutexLock lock(wake->mutex);
        wake->changed.notify_all();
      }));
      return;
    } catch (const Error& error) {
      if (failure && failure->code() != ErrorCode::unavailable) continue;
      failure.emplace(error.code(), fmt::format("cannot connect to NATS at {}: {}", servers_.back(),
                                                error.what()));
    }
  }
  throw failure.value_or(Error(ErrorCode::closed, "the connection is closed"));
}

void Connection::adopt(std::shared_ptr<Link> link) {
  const MutexLock lock(mutex_);
  if (closed_) return;
  std::erase_if(listeners_, [](const auto& listener) { return listener.expired(); });
  for (const auto& listener : listeners_) {
    if (const auto state = listener.lock()) attach(*link, state);
  }
  max_payload_ = natsConnection_GetMaxPayload(link->get());
  link_ = std::move(link);
  ++generation_;
}

void Connection::watch(Link& link, const std::stop_token& stop) {
  while (true) {
    {
      MutexLock lock(wake_->mutex);
      wake_->changed.wait_for(lock, stop, ping_interval, [&]() REQUIRES(wake_->mutex) {
        return link.closed() || wake_->wants_ping;
      });
      wake_->wants_ping = false;
    }
    if (link.closed() || stop.stop_requested()) return;
    const auto sent_at = Clock::now();
    const std::uint64_t received = link.messages_received();
    // On a slow link the ping waits behind other data, but messages keep arriving meanwhile.
    if (link.ping(ping_timeout)) {
      // The server answers a ping before it has stored the messages that the ping waited behind.
      if (Clock::now() - sent_at > ping_interval) sleep_until(deadline_after(time_to_store), stop);
      answered_ping_ = sent_at;
      max_payload_ = natsConnection_GetMaxPayload(link.get());
    } else if (link.messages_received() == received) {
      link.close();
    }
  }
}

bool Connection::is_overdue(Deadline deadline) const {
  if (answered_ping_.load() >= deadline) return true;
  if (Clock::now() >= deadline) {
    const MutexLock lock(wake_->mutex);
    wake_->wants_ping = true;
    wake_->changed.notify_all();
  }
  return false;
}

void Connection::supervise(const std::stop_token& stop) {
  const CallContext context{no_deadline, stop};
  for (Deadline repeats_until; !stop.stop_requested();) {
    const std::shared_ptr<Link> current = latest_link();
    watch(*current, stop);
    if (closed_) return;
    const std::string refusal = current->refusal();
    {
      const MutexLock lock(mutex_);
      last_refusal_ = refusal;
    }
    std::string loss = fmt::format("lost the connection to NATS at {}", servers_.back());
    const bool is_repeated = Clock::now() < std::exchange(repeats_until, deadline_after(30s));
    if (!refusal.empty()) {
      loss += ", which says: " + refusal;
    } else if (is_repeated) {
      // The server sends no error to a client that it drops as a slow consumer.
      loss += " again; if the server logs a slow consumer, raise its max_pending";
    }
    on_change_(false, loss);
    // A cluster announces its servers by IP address, which a certificate seldom lists. So they are
    // not used with TLS.
    for (std::string& server : current->discovered_servers()) {
      if (!options_.tls && std::ranges::count(servers_, server) == 0) {
        servers_.insert(servers_.end() - 1, std::move(server));
      }
    }
    std::string reported;
    for (auto wait = 20ms; !connected() && !closed_; wait = std::min(wait * 2, 500ms)) {
      try {
        dial_any();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unavailable && reported != error.what()) {
          reported = error.what();
          on_change_(false, reported);
        }
        std::ignore = context.pause(wait);
      }
    }
    if (!closed_) on_change_(true, fmt::format("connected to NATS at {}", servers_.back()));
  }
}

void Connection::close() {
  std::shared_ptr<Link> last;
  {
    const MutexLock lock(mutex_);
    if (closed_.exchange(true)) return;
    last = link_;
  }
  supervisor_.request_stop();
  // Closing a socket with unread data resets it, which can lose the last writes.
  if (!last->closed()) last->ping(1s);
  last->close();
}

std::shared_ptr<Link> Connection::latest_link() const {
  const MutexLock lock(mutex_);
  return link_;
}

std::shared_ptr<Link> Connection::link() const {
  const MutexLock lock(mutex_);
  return link_->closed() ? nullptr : link_;
}

bool Connection::publish(const Outgoing& outgoing) const {
  const std::shared_ptr<Link> current = link();
  if (!current) return false;
  const natsStatus status = natsConnection_PublishMsg(current->get(), make_message(outgoing).get());
  if (status == NATS_CONNECTION_CLOSED || status == NATS_MAX_PAYLOAD) return false;
  // After a failed write, the rest of the stream would be read as part of this message.
  if (status != NATS_OK) current->close();
  return true;
}

void Connection::flush(std::chrono::milliseconds timeout) const {
  if (const std::shared_ptr<Link> current = link()) current->ping(timeout);
}

std::string Connection::api_subject(std::string_view route) const {
  return options_.domain.empty() ? fmt::format("$JS.API.{}", route)
                                 : fmt::format("$JS.{}.API.{}", options_.domain, route);
}

bool Connection::is_through_leaf() const {
  const MutexLock lock(mutex_);
  return !options_.domain.empty() || !link_->has_jetstream();
}

std::string Connection::last_refusal() const {
  const MutexLock lock(mutex_);
  return link_->closed() ? link_->refusal() : last_refusal_;
}

void Connection::refuse_as_too_large() const {
  fail(ErrorCode::too_large, "the message is larger than the server's max_payload of {} bytes",
       max_payload());
}

Reply Connection::request(const Outgoing& outgoing, std::chrono::milliseconds timeout) const {
  const std::shared_ptr<Link> current = link();
  if (!current) return {};
  natsMsg* answer = nullptr;
  const natsStatus status = natsConnection_RequestMsg(
      &answer, current->get(), make_message(outgoing).get(), std::max(timeout, 1ms).count());
  if (status == NATS_MAX_PAYLOAD) refuse_as_too_large();
  if (status == NATS_OK) return {.message = Message(answer)};
  return {.no_responders = status == NATS_NO_RESPONDERS};
}

Listener Connection::listen(std::string subject, std::function<void(Message)> deliver) {
  const auto state = std::make_shared<Listener::State>();
  state->subject = std::move(subject);
  {
    const MutexLock lock(state->mutex);
    state->deliver = std::move(deliver);
  }
  const MutexLock lock(mutex_);
  listeners_.push_back(state);
  attach(*link_, state);
  return Listener(state);
}

std::string Connection::explain_silence() const {
  const std::shared_ptr<Link> current = link();
  if (!current) return "there is no connection to NATS";
  if (current->saw_denial()) return "the NATS server denied this user a subject that it needs";
  return "JetStream did not answer";
}

std::string new_inbox_subject() { return "_INBOX." + random_token(); }

}  // namespace busway::jetstream
