#include "service/webhooks/address_guard.h"

#include <curl/curl.h>

#include <memory>

#include "service/common/errors.h"

namespace busway::service {
namespace {

constexpr std::size_t max_endpoint_bytes = 2048;

class Url {
 public:
  explicit Url(const std::string& text) {
    const bool is_plain = text.size() <= max_endpoint_bytes && is_printable_ascii(text);
    if (!is_plain || curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK ||
        (part(CURLUPART_SCHEME) != "https" && part(CURLUPART_SCHEME) != "http")) {
      refuse(
          "endpoint must be a URL such as https://example.com/hook, in ASCII and of {} bytes at "
          "most",
          max_endpoint_bytes);
    }
  }

  [[nodiscard]] std::string part(CURLUPart which) const {
    char* text = nullptr;
    curl_url_get(url_.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text == nullptr ? "" : text;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
};

// The addresses that are known without DNS. Empty for an ordinary host name.
std::vector<IpAddress> evident_addresses(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  if (host == "localhost" || host.ends_with(".localhost"))
    return {*IpAddress::parse("127.0.0.1"), *IpAddress::parse("::1")};
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (const auto address = IpAddress::parse(host)) return {*address};
  return {};
}

}  // namespace

AddressGuard::AddressGuard(const std::vector<std::string>& allowed_ranges)
    : allowed_(allowed_ranges.size()) {
  std::ranges::transform(allowed_ranges, allowed_.begin(), IpRange::parse);
}

std::string AddressGuard::objection_to(const IpAddress& address, bool with_tls) const {
  if (is_in_any(allowed_, address) || (with_tls && is_public(address))) return {};
  return fmt::format(
      "{1} {0}; the service's flag --allow-endpoint {1}/{2} would allow it",
      is_public(address) ? "may be reached only over HTTPS" : "is not a public address",
      address.to_string(), address.is_v4() ? 32 : 128);
}

std::string AddressGuard::check_endpoint(const std::string& url) const {
  const Url parsed(url);
  if (!(parsed.part(CURLUPART_USER) + parsed.part(CURLUPART_PASSWORD)).empty()) {
    refuse("endpoint must not hold a user or password; put them in headers, which are sealed");
  }
  const bool with_tls = parsed.part(CURLUPART_SCHEME) == "https";
  const std::vector<IpAddress> addresses =
      evident_addresses(lower_case(parsed.part(CURLUPART_HOST)));
  if (addresses.empty() && !with_tls && allowed_.empty()) {
    refuse(
        "endpoint must be HTTPS; the service's flag --allow-endpoint CIDR allows plain HTTP to a "
        "range");
  }
  const auto is_refused = [&](const IpAddress& address) {
    return !objection_to(address, with_tls).empty();
  };
  if (!addresses.empty() && std::ranges::all_of(addresses, is_refused))
    refuse("endpoint: {}", objection_to(addresses[0], with_tls));
  return host_of(url);
}

std::string host_of(const std::string& url) {
  const Url parsed(url);
  return lower_case(parsed.part(CURLUPART_HOST)) + ':' + parsed.part(CURLUPART_PORT);
}

}  // namespace busway::service
