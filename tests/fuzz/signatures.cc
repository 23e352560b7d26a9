#include <fmt/core.h>

#include <busway/webhook.h>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

constexpr std::string_view secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u";
constexpr std::int64_t signed_at = 1'780'000'000;
constexpr webhook::Freshness freshness{std::chrono::seconds(300), Time(signed_at + 300, 0)};

bool has_item(std::string_view list, char separator, std::string_view item) {
  return std::ranges::count(split(list, separator), item, trim) > 0;
}

// The fuzzer cannot forge a signature, so a header may pass only if it contains the real one.
void check_olivares(std::string_view header) {
  static const std::string genuine = webhook::sign(secret, signed_at, "body");
  static const auto items = split(genuine, ',');
  const auto is_time = [](std::string_view item) { return trim(item).starts_with("t="); };
  expect(is_accepted([&] { webhook::verify(secret, header, "body", freshness); }) ==
         (has_item(header, ',', items[0]) && has_item(header, ',', items[1]) &&
          std::ranges::count_if(split(header, ','), is_time) == 1));
}

void check_standard(std::string_view input) {
  static const std::string genuine = webhook::sign_standard(secret, "id", signed_at, "body");
  const webhook::StandardHeaders headers{take_until(input, '\n'), take_until(input, '\n'), input};
  expect(is_accepted([&] { webhook::verify_standard(secret, headers, "body", freshness); }) ==
         (headers.id == "id" && headers.timestamp == std::to_string(signed_at) &&
          has_item(headers.signature, ' ', genuine)));
}

// If a secret can sign a body, the signature must verify for that body and for no other.
void check_secret(std::string_view body) {
  const std::string_view key = take_until(body, '\n');
  const auto signature =
      unless_refused([&] { return webhook::sign_standard(key, "id", signed_at, body); });
  if (!signature) return;
  const std::string timestamp = std::to_string(signed_at);
  const auto verifies = [&](std::string_view text) {
    return is_accepted(
        [&] { webhook::verify_standard(key, {"id", timestamp, *signature}, text, freshness); });
  };
  expect(verifies(body) && !verifies(fmt::format("{} ", body)));
  const std::string_view encoded = key.substr(key.find('_') + 1);
  expect(base64_encode(base64_decode(encoded).value()).size() == encoded.size());
}

void check_signature(std::string_view input) {
  switch (take_mode(input)) {
    case 's': check_standard(input); break;
    case 'k': check_secret(input); break;
    default: check_olivares(input);
  }
}

Seeds signature_seeds() {
  return {fmt::format("o{}, v1=00,v0=x", webhook::sign(secret, signed_at, "body")),
          fmt::format("sid\n{}\nv1,AA== {} v2,x", signed_at,
                      webhook::sign_standard(secret, "id", signed_at, "body")),
          fmt::format("k{}\nbody", secret)};
}

}  // namespace

const Target signatures{"signatures", check_signature, signature_seeds};

}  // namespace busway::fuzz
