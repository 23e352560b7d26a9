#include "jetstream/link.h"

#include <boost/json/serialize.hpp>

#include <cstdlib>
#include <future>
#include <list>
#include <span>
#include <thread>

#include "base/fail.h"
#include "base/text.h"

namespace busway::jetstream {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t connect_timeout_ms = 2000;
constexpr std::int64_t write_timeout_ms = 5000;
// A frozen server is noticed in five seconds.
constexpr std::int64_t ping_interval_ms = 1000;
constexpr int max_pings_out = 4;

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

// nats.c puts these between quotes in its JSON as they are.
std::string json_escaped(const std::string& text) {
  const std::string quoted = boost::json::serialize(boost::json::string_view(text));
  return quoted.substr(1, quoted.size() - 2);
}

void set_security(natsOptions* nats, const ConnectOptions& options) {
  const Credentials& own = options.credentials;
  // Before nats.c 3.13, tls:// alone does not insist on TLS.
  if (options.tls) require(natsOptions_SetSecure(nats, true), "TLS");
  if (!own.ca_file.empty()) {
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
  natsOptions_SetPingInterval(nats, ping_interval_ms);
  natsOptions_SetMaxPingsOut(nats, max_pings_out);
  // The flusher would hold every write for up to a millisecond.
  natsOptions_SetSendAsap(nats, !options.buffered);
  return owner;
}

[[noreturn]] void refuse_connection(natsStatus status) {
  switch (status) {
    case NATS_NO_SERVER: fail(ErrorCode::unavailable, "nothing answers there");
    case NATS_CONNECTION_AUTH_FAILED: refuse("the server refused the credentials");
    case NATS_SECURE_CONNECTION_WANTED: refuse("TLS was asked for, and the server offers none");
    case NATS_SSL_ERROR:
    case NATS_SECURE_CONNECTION_REQUIRED: refuse("TLS failed: {}", last_error(status));
    default: fail(ErrorCode::unavailable, "{}", last_error(status));
  }
}

struct Dial {
  std::future<std::pair<std::shared_ptr<Link>, std::optional<Error>>> result;
  std::thread thread;

  // The result comes before the thread has let go of what OpenSSL keeps for it.
  bool ends_by(Deadline deadline) {
    if (result.wait_until(deadline) != std::future_status::ready) return false;
    if (thread.joinable()) thread.join();
    return true;
  }
};

// A dial that ends while the process exits would find OpenSSL torn down. This runs before that, and
// gives those that are about to end the time to.
void abandon(Dial dial) {
  static std::mutex mutex;
  static auto& abandoned = *new std::list<Dial>;
  [[maybe_unused]] static const int once = std::atexit([] {
    const std::scoped_lock lock(mutex);
    const Deadline deadline = deadline_after(1s);
    for (Dial& other : abandoned) other.ends_by(deadline);
  });
  const std::scoped_lock lock(mutex);
  abandoned.remove_if([](Dial& other) { return other.ends_by(Clock::now()); });
  abandoned.push_back(std::move(dial));
}

}  // namespace

std::shared_ptr<Link> Link::dial(const std::string& server, const ConnectOptions& options,
                                 std::function<void()> on_closed) {
  // Reading the system's certificates takes long on a busy host, and is not the server's delay.
  OwnedOptions nats = options_for(server, options);
  // Name look-ups, and TLS handshakes before nats.c 3.11, ignore the timeout.
  std::packaged_task task([nats = std::move(nats), on_closed = std::move(on_closed)]() mutable {
    const OwnedOptions own = std::move(nats);
    const std::shared_ptr<Link> link(new Link);
    link->signals_->on_closed = on_closed;
    try {
      link->connect(own.get());
      return std::pair(link, std::optional<Error>());
    } catch (const Error& error) {
      return std::pair(link, std::optional(Error(error.code(), error.what())));
    }
  });
  Dial attempt{task.get_future(), std::thread(std::move(task))};
  if (!attempt.ends_by(deadline_after(std::chrono::milliseconds(connect_timeout_ms) + 1s))) {
    abandon(std::move(attempt));
    fail(ErrorCode::unavailable, "it did not finish connecting");
  }
  auto [link, error] = attempt.result.get();
  if (error) throw Error(*error);
  return link;
}

void Link::connect(natsOptions* nats) {
  // The closed callback is the last that nats.c makes, so it frees what the callbacks share.
  using Shared = std::shared_ptr<Signals>;
  auto shared = std::make_unique<Shared>(signals_);
  natsOptions_SetErrorHandler(
      nats,
      [](natsConnection*, natsSubscription*, natsStatus status, void* closure) {
        if (status == NATS_NOT_PERMITTED) (*static_cast<Shared*>(closure))->denied = true;
      },
      shared.get());
  natsOptions_SetClosedCB(
      nats,
      [](natsConnection*, void* closure) {
        const std::unique_ptr<Shared> signals(static_cast<Shared*>(closure));
        (*signals)->closed = true;
        (*signals)->on_closed();
      },
      shared.get());

  const natsStatus status = natsConnection_Connect(&connection_, nats);
  if (status != NATS_OK) refuse_connection(status);
  std::ignore = shared.release();
}

Link::~Link() {
  if (connection_ == nullptr) return;
  close();
  for (natsSubscription* subscription : destroy_after_close_)
    natsSubscription_Destroy(subscription);
  natsConnection_Destroy(connection_);
}

void Link::close() {
  signals_->closed = true;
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
  const std::scoped_lock lock(mutex_);
  destroy_after_close_.push_back(subscription);
}

natsSubscription* Link::subscribe(const std::string& subject) {
  natsSubscription* subscription = nullptr;
  if (natsConnection_SubscribeSync(&subscription, connection_, subject.c_str()) != NATS_OK) {
    return nullptr;
  }
  // What was asked for bounds what arrives. Past a limit, nats.c would drop messages.
  natsSubscription_SetPendingLimits(subscription, -1, -1);
  return subscription;
}

void Link::retire(natsSubscription* subscription) {
  natsSubscription_Unsubscribe(subscription);
  if (natsConnection_FlushTimeout(connection_, 1000) == NATS_OK) {
    natsSubscription_Destroy(subscription);
    return;
  }
  const std::scoped_lock lock(mutex_);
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
