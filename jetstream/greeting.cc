#include "jetstream/greeting.h"

#include <boost/json.hpp>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/fail.h"
#include "base/text.h"

namespace busway::jetstream {
namespace {

constexpr std::chrono::seconds socket_timeout{2};
constexpr std::size_t max_greeting_bytes = 65'536;

using OwnedBio = std::unique_ptr<BIO, decltype(&BIO_free_all)>;

OwnedBio connect_to(const std::string& server) {
  const std::size_t colon = server.rfind(':');
  std::string host = server.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), &server[colon + 1], &hints, &found); error != 0) {
    fail(ErrorCode::unavailable, "its name cannot be resolved: {}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) continue;
    OwnedBio bio(BIO_new_socket(descriptor, BIO_CLOSE), BIO_free_all);
    const timeval timeout{socket_timeout.count(), 0};
    // On Linux, the timeout for sending also limits `connect`.
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) == 0) return bio;
  }
  fail(ErrorCode::unavailable, "nothing answers there");
}

// Whether the server's first byte arrives in time and begins a greeting that is not encrypted.
bool greets_in_plain_text(BIO* socket, std::chrono::milliseconds timeout) {
  pollfd readable{static_cast<int>(BIO_get_fd(socket, nullptr)), POLLIN, 0};
  char first = 0;
  return poll(&readable, 1, static_cast<int>(timeout.count())) == 1 &&
         recv(readable.fd, &first, 1, MSG_PEEK) == 1 && first == 'I';
}

// Reads one byte at a time, because the TLS handshake may follow the line.
std::string read_line(BIO* source) {
  std::string line;
  for (char c = 0; c != '\n' && line.size() < max_greeting_bytes && BIO_read(source, &c, 1) == 1;) {
    line += c;
  }
  return line;
}

// Reads the line that comes before or after the handshake. The handshake is completed in either
// case, because the server logs an error for an unfinished handshake.
std::string read_line_with_tls(BIO* socket, const Credentials& credentials,
                               std::chrono::milliseconds wait_before_tls, bool& after_tls) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  if (!credentials.certificate_file.empty()) {
    SSL_CTX_use_certificate_chain_file(context.get(), credentials.certificate_file.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), credentials.key_file.c_str(), SSL_FILETYPE_PEM);
  }
  const OwnedBio tls(BIO_new_ssl(context.get(), /*client=*/1), BIO_free_all);
  SSL* ssl = nullptr;
  BIO_get_ssl(tls.get(), &ssl);
  std::string line;
  if (greets_in_plain_text(socket, wait_before_tls)) line = read_line(socket);
  if (!line.empty() && !line.contains("\"tls_")) return line;

  // The first call has nothing to read from, so it only sends the client's hello.
  BIO_up_ref(socket);
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), socket);
  SSL_connect(ssl);
  if (line.empty() && greets_in_plain_text(socket, socket_timeout)) line = read_line(socket);
  BIO_up_ref(socket);
  SSL_set0_rbio(ssl, socket);
  after_tls = SSL_connect(ssl) == 1 && line.empty();
  if (after_tls) line = read_line(tls.get());
  ERR_clear_error();
  return line;
}

}  // namespace

Greeting read_greeting(const std::string& server, const ConnectOptions& options,
                       std::chrono::milliseconds wait_before_tls) {
  const OwnedBio socket = connect_to(server);
  Greeting greeting;
  const std::string line = options.tls ? read_line_with_tls(socket.get(), options.credentials,
                                                            wait_before_tls, greeting.after_tls)
                                       : read_line(socket.get());
  if (line.empty()) {
    fail(ErrorCode::unavailable, "it accepts the connection and sends no greeting; if {}",
         options.tls ? "it asks for a client certificate, check that certificate"
                     : "it is configured with handshake_first, use a tls:// address");
  }
  std::string_view text = line;
  boost::system::error_code error;
  const bool is_info = take_until(text, ' ') == "INFO";
  const boost::json::value info = boost::json::parse(text, error);
  const boost::json::value* version = info.find_pointer("/version", error);
  if (!is_info || version == nullptr || !version->is_string()) {
    fail(ErrorCode::unavailable, "what answers there is not a NATS server");
  }
  greeting.version_text = version->get_string();
  std::string_view numbers = greeting.version_text;
  numbers = take_until(numbers, '-');
  for (int& number : greeting.version) {
    number = parse_number<int>(take_until(numbers, '.')).value_or(0);
  }
  greeting.has_jetstream = info.get_object().contains("jetstream");
  return greeting;
}

}  // namespace busway::jetstream
