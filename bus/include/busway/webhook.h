#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <busway/error.h>
#include <busway/time.h>

/// The signatures on webhooks. A receiver needs only `verify` or `verify_standard`.
namespace busway::webhook {

struct Freshness {
  /// How far the signed time may be from `now`, either way.
  std::chrono::seconds tolerance = std::chrono::minutes(5);
  Time now = Time::now();
};

/// Checks the value of X-Olivares-Signature against the body exactly as it arrived, in constant
/// time. Throws Error, which says what is wrong.
void verify(std::string_view secret, std::string_view signature, std::string_view body,
            const Freshness& freshness = {});

/// The values of webhook-id, webhook-timestamp and webhook-signature.
struct StandardHeaders {
  std::string_view id;
  std::string_view timestamp;
  std::string_view signature;
};

/// The same for Standard Webhooks, whose secret is `whsec_` and 24 to 64 bytes in base64.
void verify_standard(std::string_view secret, const StandardHeaders& headers, std::string_view body,
                     const Freshness& freshness = {});

/// The value of X-Olivares-Signature.
std::string sign(std::string_view secret, std::int64_t unix_seconds, std::string_view body);
/// The value of webhook-signature. Throws Error on a secret of another form.
std::string sign_standard(std::string_view secret, std::string_view id, std::int64_t unix_seconds,
                          std::string_view body);

}  // namespace busway::webhook
