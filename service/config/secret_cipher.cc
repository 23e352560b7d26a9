#include "service/config/secret_cipher.h"

#include <openssl/evp.h>

#include <memory>

#include "base/crypto.h"
#include "service/common/errors.h"

namespace busway::service {
namespace {

constexpr char sealed_format = 1;
constexpr std::size_t master_key_bytes = 32;
constexpr std::size_t nonce_bytes = 12;
constexpr std::size_t tag_bytes = 16;

// Sealing writes the tag, and opening checks it.
std::optional<std::string> run_gcm(bool sealing, std::string_view key, std::string_view nonce,
                                   std::string_view owner_id, std::string_view input,
                                   std::string& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(),
                                                                         EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* gcm = owner.get();
  std::string output(input.size(), '\0');
  int size = 0;
  const bool succeeded =
      EVP_CipherInit_ex(gcm, EVP_aes_256_gcm(), nullptr, as_unsigned(key), as_unsigned(nonce),
                        sealing ? 1 : 0) == 1 &&
      EVP_CipherUpdate(gcm, nullptr, &size, as_unsigned(owner_id),
                       static_cast<int>(owner_id.size())) == 1 &&
      EVP_CipherUpdate(gcm, as_writable(output), &size, as_unsigned(input),
                       static_cast<int>(input.size())) == 1 &&
      (sealing || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, tag_bytes, tag.data()) == 1) &&
      EVP_CipherFinal_ex(gcm, as_writable(output) + output.size(), &size) == 1 &&
      (!sealing || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, tag_bytes, tag.data()) == 1);
  if (!succeeded) return {};
  return output;
}

}  // namespace

SecretCipher::SecretCipher(const std::vector<std::string>& master_keys) {
  for (const std::string& text : master_keys) {
    keys_.push_back(base64_decode(text).value_or(""));
    if (keys_.back().size() != master_key_bytes) {
      refuse("master key {} is not 32 bytes in base64; `openssl rand -base64 32` makes one",
             keys_.size());
    }
  }
}

std::string SecretCipher::seal(std::string_view secret, std::string_view owner_id) const {
  const std::string nonce = random_bytes(nonce_bytes);
  std::string tag(tag_bytes, '\0');
  const std::string cipher_text = run_gcm(true, keys_.at(0), nonce, owner_id, secret, tag).value();
  return sealed_format + nonce + cipher_text + tag;
}

std::optional<std::string> SecretCipher::open(std::string_view sealed,
                                              std::string_view owner_id) const {
  if (sealed.size() < 1 + nonce_bytes + tag_bytes || sealed.front() != sealed_format) return {};
  std::string tag(sealed.substr(sealed.size() - tag_bytes));
  const std::string_view cipher_text =
      sealed.substr(1 + nonce_bytes, sealed.size() - 1 - nonce_bytes - tag_bytes);
  for (const std::string& key : keys_) {
    if (auto secret =
            run_gcm(false, key, sealed.substr(1, nonce_bytes), owner_id, cipher_text, tag))
      return secret;
  }
  return {};
}

}  // namespace busway::service
