#pragma once

#include <cstddef>
#include <initializer_list>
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
/// Encodes the bytes as lower-case hex digits.
std::string hex(std::string_view bytes);

inline const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline unsigned char* as_writable(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace busway
