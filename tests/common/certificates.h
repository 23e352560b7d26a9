#pragma once

#include <string>

#include "tests/support/process.h"

namespace busway::test {

/// A certificate authority that lives for one test.
class TestAuthority {
 public:
  struct Issued {
    std::string certificate;
    std::string key;
  };

  TestAuthority() { make("ca", {}); }

  [[nodiscard]] std::string certificate() const { return scratch_.path("ca.pem"); }

  /// `names` is a subjectAltName, such as "DNS:localhost,IP:127.0.0.1".
  Issued issue(const std::string& label, const std::string& names) {
    return make(label, {"-CA", certificate(), "-CAkey", scratch_.path("ca.key"), "-addext",
                        "subjectAltName=" + names, "-addext", "basicConstraints=CA:FALSE"});
  }

 private:
  Issued make(const std::string& label, const std::vector<std::string>& more) {
    Issued issued{scratch_.path(label + ".pem"), scratch_.path(label + ".key")};
    rig::Command command{{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                          "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj",
                          "/CN=" + label, "-out", issued.certificate, "-keyout", issued.key}};
    command.arguments.insert(command.arguments.end(), more.begin(), more.end());
    const rig::Outcome outcome = rig::run(command);
    if (outcome.status != 0) throw std::runtime_error("openssl: " + outcome.errors);
    return issued;
  }

  rig::Scratch scratch_;
};

}  // namespace busway::test
