#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// These functions take and return raw bytes, not hex or base64.
namespace busway {

std::string sha256(std::string_view bytes);
/// The HMAC of the concatenated parts.
std::string hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts);
/// The bytes are cryptographically secure, so they can be used as keys.
std::string random_bytes(std::size_t count);
/// Compares in constant time: how long it takes depends only on the sizes.
bool same_secret(std::string_view a, std::string_view b);

inline constexpr std::size_t aes_key_bytes = 32;
inline constexpr std::size_t gcm_nonce_bytes = 12;
inline constexpr std::size_t gcm_tag_bytes = 16;

/// What encrypting and decrypting one message with AES-256-GCM must agree on.
struct GcmParameters {
  std::string_view key;
  std::string_view nonce;
  /// It is authenticated, but it is not part of the result.
  std::string_view associated_data;
};
/// Appends the ciphertext, and then the tag.
void append_encrypted(std::string& out, std::string_view clear, const GcmParameters& parameters);
/// Returns nothing if the bytes were changed, or were encrypted with other parameters.
std::optional<std::string> decrypt(std::string_view encrypted, const GcmParameters& parameters);
/// Reads a key that is written in base64. Throws Error, whose message calls the key `what`.
std::string parse_aes_key(std::string_view what, std::string_view text);

/// Encodes the bytes as lower-case hex digits.
std::string hex(std::string_view bytes);

inline const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline unsigned char* as_writable(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace busway
