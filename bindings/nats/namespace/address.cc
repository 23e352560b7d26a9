#include "bindings/nats/namespace/address.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace busway::nats {
namespace {

constexpr std::size_t max_namespace_bytes = 64;

std::string with_port(std::string_view server) {
  const std::size_t bracket = server.rfind(']');
  const std::size_t colon = server.find(':', bracket == std::string::npos ? 0 : bracket);
  const std::string_view host = server.substr(0, colon);
  const bool host_is_plain = std::ranges::all_of(host, [](char c) {
    return is_lower_or_digit(lower_case(c)) || std::string_view(".-_[]:").contains(c);
  });
  if (host.empty() || !host_is_plain) refuse("the address lacks a host, or has a malformed one");
  if (colon == std::string::npos) return std::string(host) + ":4222";
  if (parse_number<std::uint16_t>(server.substr(colon + 1)).value_or(0) == 0) {
    refuse("the port in the address must be a number from 1 to 65535");
  }
  return std::string(server);
}

void take_user_info(std::string_view& server, Credentials& credentials) {
  const std::size_t end = server.rfind('@');
  if (end == std::string::npos) return;
  std::string_view info = server.substr(0, end);
  server.remove_prefix(end + 1);
  if (!info.contains(':')) {
    credentials.token = unescape(info, '%');
  } else {
    credentials.user = unescape(take_until(info, ':'), '%');
    credentials.password = unescape(info, '%');
  }
}

void take_namespace(std::string_view& server, std::string& name_space) {
  const std::size_t slash = server.find('/');
  if (slash == std::string::npos) return;
  std::string_view name = server.substr(slash + 1);
  server = server.substr(0, slash);
  if (name.ends_with('/')) name.remove_suffix(1);
  if (name.empty()) return;
  const auto is_plain = [](char c) { return is_lower_or_digit(lower_case(c)); };
  if (name.size() > max_namespace_bytes || !is_plain(name.front()) ||
      !std::ranges::all_of(name, [&](char c) { return is_plain(c) || c == '-' || c == '_'; })) {
    refuse("a namespace is a letter or digit, then up to 63 letters, digits, - or _");
  }
  if (!name_space.empty() && name_space != name) refuse("the address has two namespaces");
  name_space = name;
}

// A password may hold a question mark, so the query begins after the last @.
std::string take_domain(std::string_view& address) {
  const std::size_t at = address.rfind('@');
  const std::size_t start = address.find('?', at == std::string::npos ? 0 : at);
  if (start == std::string::npos) return {};
  std::string_view domain = address.substr(start + 1);
  address = address.substr(0, start);
  if (take_until(domain, '=') != "domain" || domain.empty() || !is_printable_ascii(domain) ||
      domain.find_first_of(" .*>&,/") != std::string::npos) {
    refuse("an address can end only in ?domain= and the name of one JetStream domain");
  }
  return std::string(domain);
}

}  // namespace

Address parse_address(std::string_view text, const Credentials& credentials) {
  Address address{{{}, !(credentials.ca_file + credentials.certificate_file).empty(), credentials},
                  {}};
  address.connect.domain = take_domain(text);
  for (std::string_view server : split(text, ',')) {
    server = trim(server);
    const std::size_t scheme_end = server.find("://");
    const std::string scheme = lower_case(server.substr(0, scheme_end));
    if (scheme_end != std::string::npos && (scheme == "nats" || scheme == "tls")) {
      // One tls:// applies to every server in the list, so that a failover cannot drop TLS.
      address.connect.tls = address.connect.tls || scheme == "tls";
      server.remove_prefix(scheme_end + 3);
    } else if (scheme_end != std::string::npos || address.connect.servers.empty()) {
      refuse("an address is inproc://, file:///folder, nats://host:port or tls://host:port");
    }
    take_user_info(server, address.connect.credentials);
    take_namespace(server, address.name_space);
    address.connect.servers.push_back(with_port(server));
  }
  if (address.name_space.empty()) address.name_space = "busway";
  return address;
}

}  // namespace busway::nats
