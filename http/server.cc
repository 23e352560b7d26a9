#include "http/server.h"

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/thread.h"
#include "http/connection.h"

namespace busway::http {
namespace {

bool has_ipv6(asio::io_context& context) {
  SystemError failure;
  std::ignore = Tcp::socket(context).open(Tcp::v6(), failure);
  return !failure;
}

Tcp::endpoint resolve(asio::io_context& context, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  if (colon == std::string::npos || !parse_number<std::uint16_t>(port))
    refuse("{} is not an address such as 127.0.0.1:8080", quote(address));
  std::string host = address.substr(0, colon);
  if (host.empty()) host = has_ipv6(context) ? "::" : "0.0.0.0";
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto found = Tcp::resolver(context).resolve(host, port, Tcp::resolver::numeric_service);
  const auto v4 = std::ranges::find_if(
      found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  return (v4 == found.end() ? found.begin() : v4)->endpoint();
}

void listen_on(Tcp::acceptor& acceptor, const Tcp::endpoint& endpoint) {
  acceptor.open(endpoint.protocol());
  acceptor.set_option(Tcp::acceptor::reuse_address(true));
  // Without this, the host's settings would decide whether "::" also accepts IPv4.
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
  acceptor.bind(endpoint);
  acceptor.listen();
}

asio::ssl::context load_tls(const ServerSettings& settings) {
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  try {
    tls.use_certificate_chain_file(settings.certificate_file);
    tls.use_private_key_file(settings.key_file, asio::ssl::context::pem);
  } catch (const boost::system::system_error& error) {
    refuse("cannot use the certificate {} with the key {}: {}",
           printable(settings.certificate_file), printable(settings.key_file),
           error.code().message());
  }
  return tls;
}

}  // namespace

// Accepts connections and enforces their timeouts. Once started, only its own thread uses it.
class Server::EventLoop {
 public:
  explicit EventLoop(const ServerSettings& settings) : max_connections_(settings.max_connections) {
    pool_.free_feed_slots = max_connections_ / 2;
    if (!settings.certificate_file.empty()) pool_.tls = load_tls(settings);
    try {
      listen_on(acceptor_, resolve(context_, settings.address));
    } catch (const boost::system::system_error& error) {
      fail(ErrorCode::unavailable, "cannot listen on {}: {}", printable(settings.address),
           error.code().message());
    }
    const Tcp::endpoint own = acceptor_.local_endpoint();
    const std::string host = own.address().to_string();
    url = fmt::format("{}://{}:{}", pool_.tls ? "https" : "http",
                      own.address().is_v6() ? '[' + host + ']' : host, own.port());
  }

  void start(Handler handler) {
    pool_.handler = std::move(handler);
    accept();
    close_expired();
    thread_ = start_thread("busway-http", [this] { context_.run(); });
  }

  void stop(std::chrono::milliseconds grace) {
    asio::post(context_, [this, grace] {
      pool_.stopping = true;
      stop_deadline_ = deadline_after(grace);
      acceptor_.close();
      close_expired();
    });
    thread_ = {};
    handover_.remove_limit();
  }

  std::string url;

 private:
  // NOLINTBEGIN(misc-no-recursion)
  void accept() {
    acceptor_.async_accept([this](SystemError failure, Tcp::socket socket) {
      if (pool_.stopping) return;
      const auto is_waiting_for_client = [](const Connection& connection) {
        return connection.phase() != Phase::handling && !connection.is_streaming();
      };
      const bool is_at_limit =
          failure == asio::error::no_descriptors || pool_.connections.size() >= max_connections_;
      const bool has_capacity = !is_at_limit || pool_.evict(is_waiting_for_client);
      if (!failure && has_capacity)
        (*pool_.connections.insert(std::make_shared<Connection>(pool_, context_, std::move(socket)))
              .first)
            ->start();
      // Accepting again at once would spin while descriptors are exhausted, so the timer resumes
      // it.
      is_accepting_ = !failure || (is_at_limit && has_capacity);
      if (is_accepting_) accept();
    });
  }

  void close_expired() {
    const auto now = Clock::now();
    std::vector<std::shared_ptr<Connection>> expired;
    std::ranges::copy_if(
        pool_.connections, std::back_inserter(expired), [&](const auto& connection) {
          const bool awaits_response =
              !connection->is_streaming() &&
              (connection->phase() == Phase::handling || connection->phase() == Phase::writing);
          return now - connection->since() > timeout_of(connection->phase()) ||
                 (pool_.stopping && (!awaits_response || now > stop_deadline_));
        });
    for (const auto& connection : expired) connection->close();
    if (pool_.stopping && pool_.connections.empty()) {
      context_.stop();
      return;
    }
    if (!pool_.stopping && !std::exchange(is_accepting_, true)) accept();
    timer_.expires_after(pool_.stopping ? 5ms : 1s);
    timer_.async_wait([this](SystemError cancelled) {
      if (!cancelled) close_expired();
    });
  }
  // NOLINTEND(misc-no-recursion)

  const std::size_t max_connections_;
  MemoryBudget handover_{handover_budget};
  asio::io_context context_{1};
  ConnectionPool pool_{handover_};
  Tcp::acceptor acceptor_{context_};
  asio::steady_timer timer_{context_};
  bool is_accepting_ = true;
  Deadline stop_deadline_;
  std::jthread thread_;
};

Server::Server(const ServerSettings& settings) : loop_(std::make_unique<EventLoop>(settings)) {}
Server::~Server() { stop({}); }  // NOLINT(*-exception-escape): it throws only when out of memory

void Server::start(Handler handler) { loop_->start(std::move(handler)); }
void Server::stop(std::chrono::milliseconds grace) { loop_->stop(grace); }
const std::string& Server::url() const { return loop_->url; }

}  // namespace busway::http
