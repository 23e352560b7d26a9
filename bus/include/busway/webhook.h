#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <busway/error.h>
#include <busway/time.h>

/// Signing and verifying webhooks. A receiver needs only `verify` or `verify_standard`.
namespace busway::webhook {

struct Freshness {
  /// How far the signed time may be before or after `now`.
  std::chrono::seconds tolerance = std::chrono::minutes(5);
  Time now = Time::now();
};

/// Checks the value of the X-Olivares-Signature header, comparing in constant time. Pass the body
/// exactly as it arrived. Throws an Error that says what is wrong.
void verify(std::string_view secret, std::string_view signature, std::string_view body,
            const Freshness& freshness = {});

/// The values of webhook-id, webhook-timestamp and webhook-signature.
struct StandardHeaders {
  std::string_view id;
  std::string_view timestamp;
  std::string_view signature;
};

/// Like `verify`, for the Standard Webhooks scheme. Its secret is `whsec_` followed by 24 to 64
/// bytes in base64.
void verify_standard(std::string_view secret, const StandardHeaders& headers, std::string_view body,
                     const Freshness& freshness = {});

/// Returns the value for the X-Olivares-Signature header.
std::string sign(std::string_view secret, std::int64_t unix_seconds, std::string_view body);
/// Returns the value for the webhook-signature header. Throws Error unless the secret has the
/// `whsec_` form.
std::string sign_standard(std::string_view secret, std::string_view id, std::int64_t unix_seconds,
                          std::string_view body);

}  // namespace busway::webhook
