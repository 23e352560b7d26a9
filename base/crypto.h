#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

// Bytes in, bytes out.
namespace busway {

std::string sha256(std::string_view bytes);
/// Of the parts joined.
std::string hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts);
/// Fit for keys.
std::string random_bytes(std::size_t count);
/// Its time depends on the sizes alone.
bool same_secret(std::string_view a, std::string_view b);
/// In lower case.
std::string hex(std::string_view bytes);

inline const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline unsigned char* as_writable(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace busway
