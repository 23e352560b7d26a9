#include "http/server.h"

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>

#include <thread>

#include "http/session.h"

namespace busway::http {
namespace {

bool has_ipv6(asio::io_context& context) {
  Failure failure;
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
  // Whether :: takes IPv4 too would otherwise depend on the host's settings.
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

class Server::Hub {
 public:
  explicit Hub(const ServerSettings& settings) : max_connections_(settings.max_connections) {
    commons_.free_feeds = max_connections_ / 2;
    if (!settings.certificate_file.empty()) commons_.tls = load_tls(settings);
    try {
      listen_on(acceptor_, resolve(context_, settings.address));
    } catch (const boost::system::system_error& error) {
      fail(ErrorCode::unavailable, "cannot listen on {}: {}", printable(settings.address),
           error.code().message());
    }
    const Tcp::endpoint own = acceptor_.local_endpoint();
    const std::string host = own.address().to_string();
    url = fmt::format("{}://{}:{}", commons_.tls ? "https" : "http",
                      own.address().is_v6() ? '[' + host + ']' : host, own.port());
  }

  void start(Handler handler) {
    commons_.handler = std::move(handler);
    accept();
    sweep();
    thread_ = std::jthread([this] { context_.run(); });
  }

  void stop(std::chrono::milliseconds grace) {
    asio::post(context_, [this, grace] {
      commons_.stopping = true;
      give_up_at_ = deadline_after(grace);
      acceptor_.close();
      sweep();
    });
    thread_ = {};
    handover_.remove_limit();
  }

  std::string url;

 private:
  // NOLINTBEGIN(misc-no-recursion)
  void accept() {
    acceptor_.async_accept([this](Failure failure, Tcp::socket socket) {
      if (commons_.stopping) return;
      const auto is_waited_for = [](const Session& session) {
        return session.phase() != Phase::handling && !session.is_fed();
      };
      const bool is_short =
          failure == asio::error::no_descriptors || commons_.sessions.size() >= max_connections_;
      const bool has_room = !is_short || commons_.evict(is_waited_for);
      if (!failure && has_room)
        (*commons_.sessions.insert(std::make_shared<Session>(commons_, context_, std::move(socket)))
              .first)
            ->start();
      // Out of descriptors, it would spin.
      is_accepting_ = !failure || (is_short && has_room);
      if (is_accepting_) accept();
    });
  }

  void sweep() {
    const auto now = Clock::now();
    std::vector<std::shared_ptr<Session>> over;
    std::ranges::copy_if(commons_.sessions, std::back_inserter(over), [&](const auto& session) {
      const bool is_owed = !session->is_fed() && (session->phase() == Phase::handling ||
                                                  session->phase() == Phase::writing);
      return now - session->since() > time_allowed(session->phase()) ||
             (commons_.stopping && (!is_owed || now > give_up_at_));
    });
    for (const auto& session : over) session->close();
    if (commons_.stopping && commons_.sessions.empty()) {
      context_.stop();
      return;
    }
    if (!commons_.stopping && !std::exchange(is_accepting_, true)) accept();
    timer_.expires_after(commons_.stopping ? 5ms : 1s);
    timer_.async_wait([this](Failure cancelled) {
      if (!cancelled) sweep();
    });
  }
  // NOLINTEND(misc-no-recursion)

  const std::size_t max_connections_;
  service::MemoryBudget handover_{handover_budget};
  asio::io_context context_{1};
  Commons commons_{handover_};
  Tcp::acceptor acceptor_{context_};
  asio::steady_timer timer_{context_};
  bool is_accepting_ = true;
  Deadline give_up_at_;
  std::jthread thread_;
};

Server::Server(const ServerSettings& settings) : hub_(std::make_unique<Hub>(settings)) {}
Server::~Server() { stop({}); }  // NOLINT(*-exception-escape): only for want of memory

void Server::start(Handler handler) { hub_->start(std::move(handler)); }
void Server::stop(std::chrono::milliseconds grace) { hub_->stop(grace); }
const std::string& Server::url() const { return hub_->url; }

}  // namespace busway::http
