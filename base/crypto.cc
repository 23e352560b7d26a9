#include "base/crypto.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace busway {
namespace {

void require_openssl(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed");
}

using Mac = std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)>;

// Looking an algorithm up by name costs more than using it on an event.
Mac new_hmac() {
  static EVP_MAC* const algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  Mac mac(EVP_MAC_CTX_new(algorithm), EVP_MAC_CTX_free);
  std::string digest = "SHA256";
  const std::array settings{
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_end()};
  require_openssl(mac && EVP_MAC_CTX_set_params(mac.get(), settings.data()) == 1);
  return mac;
}

}  // namespace

std::string sha256(std::string_view bytes) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  require_openssl(
      EVP_Digest(bytes.data(), bytes.size(), as_writable(hash), nullptr, algorithm, nullptr) == 1);
  return hash;
}

std::string hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts) {
  thread_local const Mac mac = new_hmac();
  // OpenSSL takes a null key to mean the key of the previous call.
  require_openssl(
      EVP_MAC_init(mac.get(), as_unsigned(key.empty() ? "" : key), key.size(), nullptr) == 1);
  for (const std::string_view part : parts) {
    require_openssl(EVP_MAC_update(mac.get(), as_unsigned(part), part.size()) == 1);
  }
  std::string code(SHA256_DIGEST_LENGTH, '\0');
  require_openssl(EVP_MAC_final(mac.get(), as_writable(code), nullptr, code.size()) == 1);
  return code;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require_openssl(RAND_bytes(as_writable(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * bytes.size());
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    text += digits[byte >> 4U];
    text += digits[byte & 0xFU];
  }
  return text;
}

}  // namespace busway
