#pragma once

#include <string>
#include <thread>

#include "service/core.h"

namespace busway::service {

/// Throws Error: `conflict` when the name is taken.
stored::Tenant create_tenant(Core& core, const std::string& name);
/// Stops its deliveries and erases all that it had. Throws Error.
void delete_tenant(Core& core, const std::string& name);

/// Does on a thread what no request asks for: it sees that `default` exists, finishes deletions
/// that a crash cut short, and keeps each tenant's journal up to date.
class TenantMaintainer {
 public:
  /// Throws Error.
  explicit TenantMaintainer(Core& core);

 private:
  void make_round(const std::stop_token& stop);

  Core& core_;
  std::jthread thread_;
};

}  // namespace busway::service
