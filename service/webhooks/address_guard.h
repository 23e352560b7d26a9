#pragma once

#include <string>
#include <vector>

#include "service/common/ip_address.h"

namespace busway::service {

/// Decides where webhooks may go.
class AddressGuard {
 public:
  /// Throws Error on a malformed range.
  explicit AddressGuard(const std::vector<std::string>& allowed_ranges);

  /// Empty when the address may be dialled. Otherwise it says which flag would allow it.
  [[nodiscard]] std::string objection_to(const IpAddress& address, bool with_tls) const;

  /// Throws Error if the URL alone shows that the endpoint is not allowed. Returns its host and
  /// port.
  [[nodiscard]] std::string check_endpoint(const std::string& url) const;

 private:
  std::vector<IpRange> allowed_;
};

/// The host and port of an endpoint that `check_endpoint` has accepted.
std::string host_of(const std::string& url);

}  // namespace busway::service
