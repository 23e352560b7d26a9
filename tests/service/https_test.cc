#include <list>
#include <thread>

#include "tests/common/certificates.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

/// An HTTP proxy that answers CONNECT, and connects every host name to loopback.
class TunnelProxy {
 public:
  TunnelProxy() = default;
  TunnelProxy(const TunnelProxy&) = delete;
  TunnelProxy& operator=(const TunnelProxy&) = delete;
  ~TunnelProxy() { listener_.shut(); }

  [[nodiscard]] std::string url() const { return fmt::format("http://127.0.0.1:{}", port_); }

  /// The request line of each CONNECT.
  Record requests;

 private:
  struct Tunnel {
    Tunnel(rig::Socket from, rig::Socket to) : client(std::move(from)), server(std::move(to)) {}
    Tunnel(const Tunnel&) = delete;
    Tunnel& operator=(const Tunnel&) = delete;
    ~Tunnel() {
      client.shut();
      server.shut();
    }

    static void copy(const rig::Socket& from, const rig::Socket& to) {
      for (std::string bytes; !(bytes = from.read()).empty();) to.write(bytes);
      to.shut();
    }

    rig::Socket client;
    rig::Socket server;
    std::jthread upward{[this] { copy(client, server); }};
    std::jthread downward{[this] { copy(server, client); }};
  };

  void accept_all() {
    std::list<Tunnel> tunnels;
    while (true) {
      rig::Socket client = listener_.accept();
      if (!client.is_open()) return;
      const std::string head = client.read();
      requests.add(head.substr(0, head.find('\r')));
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      tunnels.emplace_back(std::move(client),
                           rig::Socket::connect(std::stoi(head.substr(head.find(':') + 1))));
    }
  }

  const std::uint16_t port_ = rig::free_port();
  const rig::Socket listener_ = rig::Socket::listen(port_);
  std::jthread acceptor_{[this] { accept_all(); }};
};

// Sends one event to three receivers under this host name, of which one has a good certificate.
void check_certificates(const std::string& host, Strings flags) {
  TestAuthority authority;
  TestAuthority stranger;
  flags.insert(flags.end(), {"--endpoint-ca", authority.certificate()});
  const Site site(Mode::single_node, flags);
  std::deque<Receiver> receivers;
  for (const TestAuthority::Issued& issued :
       {authority.issue("right", "DNS:" + host), authority.issue("other", "DNS:other.test"),
        stranger.issue("right", "DNS:" + host)}) {
    const Receiver& receiver = receivers.emplace_back(
        200, http::ServerSettings{"127.0.0.1:0", issued.certificate, issued.key});
    const std::string url = "https://" + host + receiver.url().substr(receiver.url().rfind(':'));
    site.admin.subscribe(receiver, {{"endpoint", url}});
  }
  site.admin.publish(envelope(7));
  for (const json::value& dead : site.admin.await("dead-letters", 2))
    check_mentions(text(dead.at("last_error")), {"certificate"});
  REQUIRE(receivers[0].reaches(1));
  CHECK(receivers[0].arrivals().at(0).header("Host").starts_with(host + ':'));
  CHECK(receivers[1].count() + receivers[2].count() == 0);
}

TEST_CASE(
    "webhooks over HTTPS reach only a receiver whose certificate is trusted and has its name") {
  check_certificates("localhost", {});
}

TEST_CASE("through a proxy the receiver's certificate is checked in the same way") {
  const TunnelProxy proxy;
  check_certificates("partner.test", {"--proxy", proxy.url()});
  CHECK(proxy.requests.has("CONNECT partner.test:"));
}

}  // namespace
}  // namespace busway::test
