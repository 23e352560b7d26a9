#include "jetstream/link.h"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <cstdlib>
#include <future>
#include <list>
#include <span>
#include <thread>

#include "base/fail.h"
#include "base/text.h"
#include "base/thread.h"
#include "jetstream/greeting.h"
#include "jetstream/tls_options.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t connect_timeout_ms = 2000;
constexpr std::int64_t write_timeout_ms = 5000;
// A full frame fits, so that it takes one system call instead of three.
constexpr int io_buffer_bytes = 288 * 1024;
// This covers reading the greeting, and then nats.c's own connection.
constexpr auto dial_timeout = 6s;
constexpr std::array oldest_server_version{2, 10, 27};

// nats.c starts its messages with "(file.c:123): ".
std::string last_error(natsStatus status) {
  const char* text = nats_GetLastError(nullptr);
  std::string_view detail = text == nullptr ? "" : text;
  if (const auto end = detail.find("): "); detail.starts_with('(') && end != std::string::npos) {
    detail.remove_prefix(end + 3);
  }
  return printable(detail.empty() ? natsStatus_GetText(status) : detail, 400);
}

void require(natsStatus status, std::string_view what) {
  if (status != NATS_OK) refuse("cannot use {}: {}", what, last_error(status));
}

// nats.c copies credentials into its JSON without escaping them.
std::string json_escaped(const std::string& text) {
  const std::string quoted = boost::json::serialize(boost::json::string_view(text));
  return quoted.substr(1, quoted.size() - 2);
}

void set_security(natsOptions* nats, const ConnectOptions& options) {
  const Credentials& own = options.credentials;
  // Before nats.c 3.13, tls:// alone does not insist on TLS.
  if (options.tls && own.ca_file.empty()) require(natsOptions_SetSecure(nats, true), "TLS");
  if (!own.ca_file.empty()) {
    require_tls_without_system_authorities(nats);
    require(natsOptions_LoadCATrustedCertificates(nats, own.ca_file.c_str()), "the CA file");
  }
  if (!own.certificate_file.empty() || !own.key_file.empty()) {
    require(
        natsOptions_LoadCertificatesChain(nats, own.certificate_file.c_str(), own.key_file.c_str()),
        "the client certificate and its key");
  }
  if (!own.token.empty())
    require(natsOptions_SetToken(nats, json_escaped(own.token).c_str()), "a token");
  if (!own.user.empty()) {
    require(natsOptions_SetUserInfo(nats, json_escaped(own.user).c_str(),
                                    json_escaped(own.password).c_str()),
            "the user and password");
  }
  if (!own.credentials_file.empty()) {
    require(natsOptions_SetUserCredentialsFromFiles(nats, own.credentials_file.c_str(), nullptr),
            "the credentials file");
  }
}

using OwnedOptions = std::unique_ptr<natsOptions, void (*)(natsOptions*)>;

OwnedOptions options_for(const std::string& server, const ConnectOptions& options) {
  natsOptions* nats = nullptr;
  require(natsOptions_Create(&nats), "nats.c");
  OwnedOptions owner(nats, natsOptions_Destroy);
  require(natsOptions_SetURL(nats, server.c_str()), "the address");
  set_security(nats, options);
  natsOptions_SetName(nats, "busway");
  natsOptions_SetAllowReconnect(nats, false);
  natsOptions_SetTimeout(nats, connect_timeout_ms);
  natsOptions_SetWriteDeadline(nats, write_timeout_ms);
  // Connection sends the pings, because it can tell a slow link from a dead one.
  natsOptions_SetPingInterval(nats, 0);
  // Otherwise nats.c's flusher thread would hold every write for up to a millisecond.
  natsOptions_SetSendAsap(nats, !options.buffered);
  natsOptions_SetIOBufSize(nats, io_buffer_bytes);
  return owner;
}

#if NATS_VERSION_NUMBER >= 0x030900
constexpr auto wait_before_tls = 100ms;

void begin_with_tls(natsOptions* nats) { require(natsOptions_TLSHandshakeFirst(nats), "TLS"); }
#else
// A server with handshake_first set to "auto" greets in plain text after a delay.
constexpr auto wait_before_tls = 500ms;

void begin_with_tls(natsOptions* /*nats*/) {
  fail(ErrorCode::conflict,
       "the server is configured with handshake_first, which needs nats.c 3.9 or later, and this "
       "program was built with nats.c {}; rebuild it, or set handshake_first to \"auto\"",
       NATS_VERSION_STRING);
}
#endif

void require_supported_version(const Greeting& greeting) {
  if (greeting.version >= oldest_server_version) return;
  fail(ErrorCode::conflict,
       "it runs nats-server {}, which can lose or repeat events; upgrade it to {} or later, which "
       "opens the same store",
       printable(greeting.version_text), fmt::join(oldest_server_version, "."));
}

[[noreturn]] void throw_connect_error(natsStatus status) {
  switch (status) {
    case NATS_NO_SERVER: fail(ErrorCode::unavailable, "nothing answers there");
    case NATS_CONNECTION_AUTH_FAILED: refuse("the server refused the credentials");
    case NATS_SECURE_CONNECTION_WANTED: refuse("TLS was asked for, and the server offers none");
    case NATS_SSL_ERROR:
    case NATS_SECURE_CONNECTION_REQUIRED: refuse("TLS failed: {}", last_error(status));
    default: fail(ErrorCode::unavailable, "{}", last_error(status));
  }
}

struct DialAttempt {
  std::future<std::pair<std::shared_ptr<Link>, std::optional<Error>>> result;
  std::jthread thread;

  // Returns false if the attempt is still running at the deadline. The result is ready before the
  // thread has freed its OpenSSL state, so this also joins the thread.
  bool join_by(Deadline deadline) {
    if (result.wait_until(deadline) != std::future_status::ready) return false;
    if (thread.joinable()) thread.join();
    return true;
  }
};

// Keeps an attempt that timed out until its thread ends. A thread that ends while the process exits
// would find OpenSSL already shut down. So an exit handler, which runs before OpenSSL's, gives
// these threads a second to end.
void abandon(DialAttempt dial) {
  static Mutex mutex;
  static auto& abandoned = *new std::list<DialAttempt>;
  [[maybe_unused]] static const int once = std::atexit([] {
    const MutexLock lock(mutex);
    const Deadline deadline = deadline_after(1s);
    for (DialAttempt& other : abandoned) other.join_by(deadline);
  });
  const MutexLock lock(mutex);
  abandoned.remove_if([](DialAttempt& other) { return other.join_by(Clock::now()); });
  abandoned.push_back(std::move(dial));
}

}  // namespace

std::shared_ptr<Link> Link::dial(const std::string& server, const ConnectOptions& options,
                                 std::function<void()> on_closed) {
  // Loading the system's certificates is slow on a busy host, so it is done before the timeout
  // starts.
  OwnedOptions nats = options_for(server, options);
  // The attempt runs on its own thread, because name lookups ignore the timeout, as do TLS
  // handshakes before nats.c 3.11.
  std::packaged_task task(
      [server, options, nats = std::move(nats), on_closed = std::move(on_closed)]() mutable {
        const OwnedOptions own = std::move(nats);
        const std::shared_ptr<Link> link(new Link);
        link->callback_state_->on_closed = on_closed;
        try {
          const Greeting greeting = read_greeting(server, options, wait_before_tls);
          require_supported_version(greeting);
          if (greeting.after_tls) begin_with_tls(own.get());
          link->has_jetstream_ = greeting.has_jetstream;
          link->connect(own.get());
          return std::pair(link, std::optional<Error>());
        } catch (const Error& error) {
          return std::pair(link, std::optional(Error(error.code(), error.what())));
        }
      });
  DialAttempt attempt{task.get_future(), start_thread("busway-dial", std::move(task))};
  if (!attempt.join_by(deadline_after(dial_timeout))) {
    abandon(std::move(attempt));
    fail(ErrorCode::unavailable, "it did not finish connecting");
  }
  auto [link, error] = attempt.result.get();
  if (error) throw Error(*error);
  return link;
}

void Link::connect(natsOptions* nats) {
  // The closed callback is the last that nats.c makes, so it frees what the callbacks share.
  using Shared = std::shared_ptr<CallbackState>;
  auto shared = std::make_unique<Shared>(callback_state_);
  natsOptions_SetErrorHandler(
      nats,
      [](natsConnection*, natsSubscription*, natsStatus status, void* closure) {
        if (status == NATS_NOT_PERMITTED) (*static_cast<Shared*>(closure))->denied = true;
      },
      shared.get());
  natsOptions_SetClosedCB(
      nats,
      [](natsConnection*, void* closure) {
        const std::unique_ptr<Shared> state(static_cast<Shared*>(closure));
        (*state)->closed = true;
        (*state)->on_closed();
      },
      shared.get());

  const natsStatus status = natsConnection_Connect(&connection_, nats);
  if (status != NATS_OK) throw_connect_error(status);
  std::ignore = shared.release();
  // The account's limits arrive in a second INFO line, which the server sends before it answers
  // this ping.
  if (!ping(std::chrono::milliseconds(connect_timeout_ms))) {
    fail(ErrorCode::unavailable, "it stopped answering");
  }
}

bool Link::ping(std::chrono::milliseconds timeout) const {
  return natsConnection_FlushTimeout(connection_, std::max(timeout, 1ms).count()) == NATS_OK;
}

std::uint64_t Link::messages_received() const {
  natsStatistics* statistics = nullptr;
  std::uint64_t messages = 0;
  natsStatistics_Create(&statistics);
  natsConnection_GetStats(connection_, statistics);
  natsStatistics_GetCounts(statistics, &messages, nullptr, nullptr, nullptr, nullptr);
  natsStatistics_Destroy(statistics);
  return messages;
}

std::string Link::refusal() const {
  const char* text = nullptr;
  // nats.c gives this status to an -ERR line that it does not know, and then closes.
  return natsConnection_IsClosed(connection_) &&
                 natsConnection_GetLastError(connection_, &text) == NATS_ERR
             ? printable(text)
             : "";
}

Link::~Link() {
  if (connection_ == nullptr) return;
  close();
  for (natsSubscription* subscription : destroy_after_close_)
    natsSubscription_Destroy(subscription);
  natsConnection_Destroy(connection_);
}

void Link::close() {
  callback_state_->closed = true;
  natsConnection_Close(connection_);
}

std::vector<std::string> Link::discovered_servers() const {
  char** urls = nullptr;
  int count = 0;
  std::vector<std::string> servers;
  if (natsConnection_GetDiscoveredServers(connection_, &urls, &count) != NATS_OK) return servers;
  const std::unique_ptr<char*, void (*)(void*)> list(urls, std::free);
  for (char* url : std::span(urls, count)) {
    const std::unique_ptr<char, void (*)(void*)> text(url, std::free);
    std::string_view server = url;
    if (const auto end = server.find("://"); end != std::string::npos)
      server.remove_prefix(end + 3);
    servers.emplace_back(server);
  }
  return servers;
}

void Link::listen(const std::string& subject, std::function<void(Message)> deliver) {
  using Deliver = std::function<void(Message)>;
  auto callback = std::make_unique<Deliver>(std::move(deliver));
  natsSubscription* subscription = nullptr;
  const auto on_message = [](natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
    (*static_cast<Deliver*>(closure))(Message(message));
  };
  if (natsConnection_Subscribe(&subscription, connection_, subject.c_str(), on_message,
                               callback.get()) != NATS_OK) {
    close();
    return;
  }
  natsSubscription_SetPendingLimits(subscription, -1, -1);
  // This fails only on a closed link. A callback may then still be running, and keeps its closure.
  natsSubscription_SetOnCompleteCB(
      subscription, [](void* closure) { delete static_cast<Deliver*>(closure); },
      callback.release());
  const MutexLock lock(mutex_);
  destroy_after_close_.push_back(subscription);
}

natsSubscription* Link::subscribe(const std::string& subject) {
  natsSubscription* subscription = nullptr;
  if (natsConnection_SubscribeSync(&subscription, connection_, subject.c_str()) != NATS_OK) {
    return nullptr;
  }
  // Only requested messages arrive, so no limit is needed. With one, nats.c would drop messages.
  natsSubscription_SetPendingLimits(subscription, -1, -1);
  return subscription;
}

void Link::unsubscribe(natsSubscription* subscription) {
  natsSubscription_Unsubscribe(subscription);
  if (ping(1s)) {
    natsSubscription_Destroy(subscription);
    return;
  }
  const MutexLock lock(mutex_);
  destroy_after_close_.push_back(subscription);
}

OwnedNatsMessage make_message(const Outgoing& outgoing) {
  natsMsg* message = nullptr;
  const natsStatus status = natsMsg_Create(
      &message, outgoing.subject.c_str(), outgoing.reply.empty() ? nullptr : outgoing.reply.c_str(),
      outgoing.data.data(), static_cast<int>(outgoing.data.size()));
  require(status, "the message");
  OwnedNatsMessage owned(message, natsMsg_Destroy);
  for (const auto& [name, value] : outgoing.headers) {
    // Before nats.c 3.11, a reader takes the line after an empty value for that value.
    if (trim(value).empty()) continue;
    require(natsMsgHeader_Add(message, name.c_str(), value.c_str()), "a header");
  }
  return owned;
}

}  // namespace busway::jetstream
