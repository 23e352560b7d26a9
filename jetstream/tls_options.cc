#include "jetstream/tls_options.h"

#include <openssl/ssl.h>

#include "base/fail.h"

namespace busway::jetstream {
namespace {

constinit thread_local SSL_CTX* newest_tls_context = nullptr;

}  // namespace

// nats.c always trusts the system's authorities, and gives no access to its TLS context. OpenSSL
// can report each context as it is created, which is how this finds it.
void require_tls_without_system_authorities(natsOptions* options) {
  [[maybe_unused]] static const int registration = SSL_CTX_get_ex_new_index(
      0, nullptr,
      [](void* context, void*, CRYPTO_EX_DATA*, int, long, void*) {  // NOLINT(*-runtime-int)
        newest_tls_context = static_cast<SSL_CTX*>(context);
      },
      nullptr, nullptr);
  newest_tls_context = nullptr;
  if (natsOptions_SetSecure(options, true) != NATS_OK || newest_tls_context == nullptr) {
    refuse("cannot use the CA file: nats.c must be built with the same OpenSSL as Busway");
  }
  SSL_CTX_set_cert_store(newest_tls_context, X509_STORE_new());
}

}  // namespace busway::jetstream
