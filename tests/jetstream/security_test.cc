#include <fmt/format.h>
#include <nats/version.h>

#include "base/thread.h"
#include "tests/common/certificates.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

BusOptions with(const Credentials& credentials) {
  return {.jetstream = {.credentials = credentials, .connect_timeout = 1s}};
}

void check_works(const std::string& address, const Credentials& credentials) {
  const auto bus = open(address, with(credentials));
  Record seen;
  const auto subscription = bus->subscribe({}, seen.ids());
  bus->publish(numbered(0));
  bus->wait_idle();
  CHECK(seen.size() == 1);
}

std::string refusal(const std::string& address, const Credentials& credentials) {
  return refusal_of([&] { std::ignore = open(address, with(credentials)); });
}

std::string tls_lines(const TestAuthority::Issued& own, const std::string& more = {}) {
  return fmt::format("tls {{\ncert_file: \"{}\"\nkey_file: \"{}\"\n{}\n}}", own.certificate,
                     own.key, more);
}

std::string tls_address(std::string_view host, const rig::NatsServer& server) {
  return fmt::format("tls://{}:{}", host, server.port());
}

}  // namespace

TEST_CASE("a token or a password lets a bus in and the error for a wrong one does not show it") {
  const rig::NatsServer by_token({.lines = "authorization { token: s3cret }"});
  check_works(by_token.address(), {.token = "s3cret"});
  check_works("nats://s3cret@" + by_token.host_and_port(), {});
  const std::string message = refusal(by_token.address(), {.token = "guess"});
  check_mentions(message, {"credentials"});
  CHECK(!contains(message, "guess"));

  const rig::NatsServer by_password(
      {.lines = R"(authorization { user: me, password: "p@ss/,\"w" })"});
  check_works(by_password.address(), {.user = "me", .password = "p@ss/,\"w"});
  check_works("nats://me:p%40ss%2F%2C%22w@" + by_password.host_and_port() + "/staging", {});
  check_mentions(refusal(by_password.address(), {}), {"credentials"});
}

TEST_CASE("the subjects that the manual lists are all that a user needs") {
  const rig::NatsServer server({.lines = R"(
      needed = ["busway.>", "$JS.API.>", "$JS.ACK.>", "_INBOX.>"]
      authorization { users: [{user: me, password: pw, permissions: {publish: $needed, subscribe: $needed}}] })"});
  const Credentials credentials{.user = "me", .password = "pw"};
  check_works(server.address(), credentials);
  BusOptions options = with(credentials);
  options.publish_timeout = 500ms;
  const auto elsewhere = open(server.address("other"), options);
  check_mentions(refusal_of([&] { elsewhere->publish(numbered(0)); }), {"denied"});
}

TEST_CASE("TLS checks the authority and the host name") {
  TestAuthority authority;
  const TestAuthority stranger;
  const Credentials trusting{.ca_file = authority.certificate()};
  const rig::NatsServer named({.lines = tls_lines(authority.issue("named", "DNS:localhost"))});
  check_works(tls_address("localhost", named), trusting);
  check_mentions(refusal(tls_address("127.0.0.1", named), trusting), {"TLS"});
  check_mentions(refusal(tls_address("localhost", named), {.ca_file = stranger.certificate()}),
                 {"TLS"});
  check_mentions(refusal(tls_address("localhost", named), {}), {"TLS"});
  check_mentions(refusal(tls_address("localhost", named), {.ca_file = "missing.pem"}), {"CA file"});

  const rig::NatsServer other({.lines = tls_lines(authority.issue("other", "DNS:other.test"))});
  check_mentions(refusal(tls_address("localhost", other), trusting), {"TLS"});
}

TEST_CASE("a CA file replaces the authorities that the system trusts") {
  TestAuthority system_authority;
  const TestAuthority own_authority;
  const rig::NatsServer server({.lines = tls_lines(system_authority.issue("s", "DNS:localhost"))});
  setenv("SSL_CERT_FILE", system_authority.certificate().c_str(), 1);  // NOLINT(*-mt-unsafe)
  check_works(tls_address("localhost", server), {});
  CHECK(!contains(server.log(), "[ERR]"));
  check_mentions(
      refusal(tls_address("localhost", server), {.ca_file = own_authority.certificate()}), {"TLS"});
}

TEST_CASE("a server with handshake_first works, or the refusal names the nats.c that it needs") {
  TestAuthority authority;
  const auto own = authority.issue("server", "DNS:localhost");
  const Credentials trusting{.ca_file = authority.certificate()};
  const rig::NatsServer strict({.lines = tls_lines(own, "handshake_first: true")});
#if NATS_VERSION_NUMBER >= 0x030900
  check_works(tls_address("localhost", strict), trusting);
#else
  check_mentions(refusal(tls_address("localhost", strict), trusting),
                 {"handshake_first", "nats.c 3.9"});
#endif
  check_mentions(refusal(strict.address(), {}), {"handshake_first", "tls://"});
  const rig::NatsServer lenient({.lines = tls_lines(own, "handshake_first: auto")});
  check_works(tls_address("localhost", lenient), trusting);
}

TEST_CASE("a client certificate lets a bus in") {
  TestAuthority authority;
  const rig::NatsServer server(
      {.lines = tls_lines(authority.issue("server", "DNS:localhost"),
                          fmt::format("ca_file: \"{}\"\nverify: true", authority.certificate()))});
  const auto own = authority.issue("client", "DNS:client.test");
  check_works(tls_address("localhost", server), {.ca_file = authority.certificate(),
                                                 .certificate_file = own.certificate,
                                                 .key_file = own.key});
  check_mentions(refusal(tls_address("localhost", server), {.ca_file = authority.certificate()}),
                 {"cannot connect"});
}

TEST_CASE("tls never falls back to plaintext") {
  const rig::NatsServer server({.lines = "authorization { token: s3cret }"});
  rig::Proxy proxy(server.port());
  const std::string host = "127.0.0.1:" + std::to_string(proxy.port());
  for (const std::string& address : {"tls://" + host, fmt::format("nats://{0},tls://{0}", host)}) {
    check_mentions(refusal(address, {.token = "s3cret"}), {"TLS"});
  }
  CHECK(!contains(proxy.sent(), "s3cret"));
}

TEST_CASE("a server that stalls the TLS handshake does not hang open") {
  const std::uint16_t port = rig::free_port();
  const rig::Socket listener = rig::Socket::listen(port);
  std::string message;
  std::jthread opener = start_thread(
      "test-opener", [&] { message = refusal("tls://localhost:" + std::to_string(port), {}); });
  // The first connection only reads the greeting.
  const std::string greeting = R"(INFO {"version":"2.11.0","tls_required":true})"
                               "\r\n";
  listener.accept().write(greeting);
  const rig::Socket client = listener.accept();
  client.write(greeting);
  opener.join();
  check_mentions(message, {"cannot connect"});
}

TEST_CASE("TLS under full load in both directions loses nothing") {
  TestAuthority authority;
  const rig::NatsServer server({.lines = tls_lines(authority.issue("server", "DNS:localhost"))});
  const auto bus =
      open(tls_address("localhost", server), with({.ca_file = authority.certificate()}));
  Record seen;
  const auto subscription = bus->subscribe({.name = "n"}, seen.ids());
  constexpr int count = 100'000;
  for (int i = 0; i < count; ++i) bus->publish_async(numbered(i, i % 2 == 0 ? "a" : "b", 1000));
  bus->flush();
  bus->wait_idle(2min);
  CHECK(seen.entries() == ids_of(0, count));
}

}  // namespace busway::test
