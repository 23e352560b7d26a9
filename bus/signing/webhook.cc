#include <busway/webhook.h>

#include "base/crypto.h"
#include "base/fail.h"
#include "base/text.h"

namespace busway::webhook {
namespace {

std::string olivares_signature(std::string_view secret, std::string_view timestamp,
                               std::string_view body) {
  if (secret.empty()) refuse("the secret is empty");
  return hex(hmac_sha256(secret, {timestamp, ".", body}));
}

std::string standard_signature(std::string_view secret, std::string_view id,
                               std::string_view timestamp, std::string_view body) {
  constexpr std::string_view prefix = "whsec_";
  const std::string key =
      secret.starts_with(prefix) ? base64_decode(secret.substr(prefix.size())).value_or("") : "";
  if (key.size() < 24 || key.size() > 64) {
    refuse("a secret for standard-webhooks is whsec_ and then 24 to 64 bytes in base64");
  }
  return base64_encode(hmac_sha256(key, {id, ".", timestamp, ".", body}));
}

// Returns the rest of each item of the list that starts with the prefix.
std::vector<std::string_view> values_with_prefix(std::string_view list, char separator,
                                                 std::string_view prefix) {
  std::vector<std::string_view> values;
  while (!list.empty()) {
    const std::string_view item = trim(take_until(list, separator));
    if (item.starts_with(prefix)) values.push_back(item.substr(prefix.size()));
  }
  return values;
}

void check(const std::vector<std::string_view>& offered, std::string_view expected,
           std::string_view timestamp, const Freshness& freshness) {
  const auto seconds = parse_number<std::uint32_t>(timestamp);
  if (!seconds) refuse("the signature's timestamp is not a number of seconds");
  if (offered.empty()) refuse("there is no v1 signature");
  if (std::ranges::count_if(
          offered, [&](auto signature) { return same_secret(signature, expected); }) == 0) {
    refuse("the signature does not match: the secret is different, or the body was changed");
  }
  const std::int64_t distance = std::abs(freshness.now.seconds() - *seconds);
  if (distance > freshness.tolerance.count()) {
    refuse("the signature's time is {} s from now, and {} s are allowed", distance,
           freshness.tolerance.count());
  }
}

}  // namespace

void verify(std::string_view secret, std::string_view signature, std::string_view body,
            const Freshness& freshness) {
  const std::vector<std::string_view> times = values_with_prefix(signature, ',', "t=");
  if (times.size() != 1) refuse("the signature must have the form t=<seconds>,v1=<hex>");
  check(values_with_prefix(signature, ',', "v1="), olivares_signature(secret, times[0], body),
        times[0], freshness);
}

void verify_standard(std::string_view secret, const StandardHeaders& headers, std::string_view body,
                     const Freshness& freshness) {
  check(values_with_prefix(headers.signature, ' ', "v1,"),
        standard_signature(secret, headers.id, headers.timestamp, body), headers.timestamp,
        freshness);
}

std::string sign(std::string_view secret, std::int64_t unix_seconds, std::string_view body) {
  const std::string timestamp = std::to_string(unix_seconds);
  return fmt::format("t={},v1={}", timestamp, olivares_signature(secret, timestamp, body));
}

std::string sign_standard(std::string_view secret, std::string_view id, std::int64_t unix_seconds,
                          std::string_view body) {
  return "v1," + standard_signature(secret, id, std::to_string(unix_seconds), body);
}

}  // namespace busway::webhook
