#pragma once

#include <string>

namespace busway {

/// How a client authenticates to NATS, and how it verifies the server's certificate.
struct Credentials {
  std::string token{};
  std::string user{};
  std::string password{};
  /// A `.creds` file: a JWT and its NKey seed.
  std::string credentials_file{};
  /// PEM files. Setting the CA or the certificate turns TLS on, as `tls://` does.
  std::string ca_file{};
  std::string certificate_file{};
  std::string key_file{};
};

}  // namespace busway
