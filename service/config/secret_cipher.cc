#include "service/config/secret_cipher.h"

#include "base/crypto.h"

namespace busway::service {
namespace {

constexpr char sealed_format = 1;

}  // namespace

SecretCipher::SecretCipher(const std::vector<std::string>& master_keys) {
  for (const std::string& text : master_keys)
    keys_.push_back(parse_aes_key("master key " + std::to_string(keys_.size() + 1), text));
}

std::string SecretCipher::seal(std::string_view secret, std::string_view owner_id) const {
  const std::string nonce = random_bytes(gcm_nonce_bytes);
  std::string sealed = sealed_format + nonce;
  append_encrypted(sealed, secret, {keys_.at(0), nonce, owner_id});
  return sealed;
}

std::optional<std::string> SecretCipher::open(std::string_view sealed,
                                              std::string_view owner_id) const {
  if (sealed.size() < 1 + gcm_nonce_bytes || sealed.front() != sealed_format) return {};
  const std::string_view nonce = sealed.substr(1, gcm_nonce_bytes);
  for (const std::string& key : keys_) {
    if (auto secret = decrypt(sealed.substr(1 + gcm_nonce_bytes), {key, nonce, owner_id}))
      return secret;
  }
  return {};
}

}  // namespace busway::service
