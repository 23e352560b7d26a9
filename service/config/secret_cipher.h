#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace busway::service {

/// Encrypts ("seals") secrets with AES-256-GCM. A sealed secret is one byte for the format, the
/// nonce, the cipher text and the tag. It opens only with the `owner_id` that it was sealed with,
/// so it cannot be copied to another subscription.
class SecretCipher {
 public:
  /// Each key is 32 bytes in base64. Throws Error.
  explicit SecretCipher(const std::vector<std::string>& master_keys);

  /// Encrypts with the first key.
  [[nodiscard]] std::string seal(std::string_view secret, std::string_view owner_id) const;
  /// Empty when no key opens it.
  [[nodiscard]] std::optional<std::string> open(std::string_view sealed,
                                                std::string_view owner_id) const;

  [[nodiscard]] std::size_t key_count() const { return keys_.size(); }

 private:
  std::vector<std::string> keys_;
};

}  // namespace busway::service
