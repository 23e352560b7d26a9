#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace busway::service {

/// Seals secrets with AES-256-GCM. Sealed, one is a byte for the format, the nonce, the cipher text
/// and the tag. `place` says where it is kept, so that it opens nowhere else.
class SecretCipher {
 public:
  /// Each key is 32 bytes in base64. Throws Error.
  explicit SecretCipher(const std::vector<std::string>& master_keys);

  /// Under the first key.
  [[nodiscard]] std::string seal(std::string_view secret, std::string_view place) const;
  /// Empty when no key opens it.
  [[nodiscard]] std::optional<std::string> open(std::string_view sealed,
                                                std::string_view place) const;

 private:
  std::vector<std::string> keys_;
};

}  // namespace busway::service
