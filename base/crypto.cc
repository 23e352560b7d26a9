#include "base/crypto.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "base/fail.h"
#include "base/per_thread.h"
#include "base/text.h"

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

struct HmacContext {
  Mac mac = new_hmac();
};

struct GcmContext {
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher{EVP_CIPHER_CTX_new(),
                                                                    EVP_CIPHER_CTX_free};
};

// Writes as many bytes as the input has. The caller finishes the message through the result.
EVP_CIPHER_CTX* run_gcm(bool encrypts, const GcmParameters& parameters, std::string_view input,
                        unsigned char* output) {
  static const EVP_CIPHER* const algorithm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  EVP_CIPHER_CTX* gcm = per_thread<GcmContext>().cipher.get();
  const bool is_new = EVP_CIPHER_CTX_get0_cipher(gcm) == nullptr;
  const std::string_view associated = parameters.associated_data;
  int size = 0;
  require_openssl(
      EVP_CipherInit_ex2(gcm, is_new ? algorithm : nullptr, as_unsigned(parameters.key),
                         as_unsigned(parameters.nonce), encrypts ? 1 : 0, nullptr) == 1 &&
      EVP_CipherUpdate(gcm, nullptr, &size, as_unsigned(associated), int(associated.size())) == 1 &&
      EVP_CipherUpdate(gcm, output, &size, as_unsigned(input), int(input.size())) == 1);
  return gcm;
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
  const Mac& mac = per_thread<HmacContext>().mac;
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

void append_encrypted(std::string& out, std::string_view clear, const GcmParameters& parameters) {
  const std::size_t start = out.size();
  out.resize(start + clear.size() + gcm_tag_bytes);
  EVP_CIPHER_CTX* gcm = run_gcm(/*encrypts=*/true, parameters, clear, as_writable(out) + start);
  unsigned char* tag = as_writable(out) + start + clear.size();
  int size = 0;
  require_openssl(EVP_CipherFinal_ex(gcm, tag, &size) == 1 &&
                  EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, gcm_tag_bytes, tag) == 1);
}

std::optional<std::string> decrypt(std::string_view encrypted, const GcmParameters& parameters) {
  if (encrypted.size() < gcm_tag_bytes) return {};
  std::string clear(encrypted.size() - gcm_tag_bytes, '\0');
  std::string tag(encrypted.substr(clear.size()));
  EVP_CIPHER_CTX* gcm = run_gcm(/*encrypts=*/false, parameters, encrypted.substr(0, clear.size()),
                                as_writable(clear));
  require_openssl(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, gcm_tag_bytes, tag.data()) == 1);
  int size = 0;
  if (EVP_CipherFinal_ex(gcm, as_writable(tag), &size) != 1) return {};
  return clear;
}

std::string parse_aes_key(std::string_view what, std::string_view text) {
  std::string key = base64_decode(trim(text)).value_or("");
  if (key.size() != aes_key_bytes) {
    refuse("{} is not 32 bytes in base64; `openssl rand -base64 32` makes one", what);
  }
  return key;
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
