#include "service/config/options.h"

#include "base/pattern.h"
#include "service/common/errors.h"
#include "service/common/ip_address.h"
#include "service/common/unix_time.h"
#include "service/config/secret_cipher.h"

namespace busway::service {

void check_options(const ServiceOptions& options) {
  if (options.data.empty() == options.nats.empty())
    refuse("give either a data folder or a NATS address, for the service's state");
  if (std::min(options.log_bytes, options.tenant_log_bytes) < mebibyte)
    refuse("a log's size must be at least 1 MiB");
  if (options.max_durable_events == 0) refuse("the limit on durable events must be at least 1");
  if (options.retention < 1s) refuse("the retention must be at least a second");
  if (options.overflow_factor < 1 || options.overflow_factor > 1000)
    refuse("the overflow factor must be from 1 to 1000");
  if (options.suspend_after < 1s) refuse("the time until a suspension must be at least a second");
  if (options.max_connections < 2) refuse("the limit on connections must be at least 2");
  if (options.tls_certificate_file.empty() != options.tls_key_file.empty())
    refuse("TLS needs both a certificate and its key");
  for (const std::chrono::milliseconds wait : options.retry_ladder) {
    if (wait < 0ms || wait > std::chrono::days(365))
      refuse("each wait of the retry ladder must be from 0 to 365 days");
  }
  std::ranges::for_each(options.capture, check_pattern);
  std::ranges::for_each(options.allowed_endpoints, IpRange::parse);
  std::ignore = SecretCipher(options.master_keys);
  if (options.data.empty() && (options.admin_keys.empty() || options.master_keys.empty())) {
    refuse(
        "on NATS, every node needs the same admin key and master key. This makes them: "
        "export BUSWAY_ADMIN_KEY=$(openssl rand -hex 24) BUSWAY_MASTER_KEY=$(openssl rand -base64 "
        "32)");
  }
}

}  // namespace busway::service
