#include "base/text.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <simdjson.h>

#include <bit>
#include <charconv>

namespace busway {
namespace {

// simdjson creates its statics on first use. Creating them this early makes them outlive a static
// Bus.
struct EarlyUse {
  EarlyUse() noexcept { std::ignore = simdjson::validate_utf8("", 0); }
};
[[gnu::init_priority(101)]] const EarlyUse early_use;

bool starts_with_control(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const bool is_c1 = first == 0xC2 && text.size() > 1 && static_cast<unsigned char>(text[1]) < 0xA0;
  return first < 0x20 || first == 0x7F || is_c1;
}

}  // namespace

bool detail::is_utf8_slow_path(std::string_view text) { return simdjson::validate_utf8(text); }

bool detail::is_label_slow_path(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (starts_with_control(text.substr(i))) return false;
  }
  return simdjson::validate_utf8(text);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = lower_case(c);
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces(std::ranges::count(text, separator) + 1);
  for (auto& piece : pieces) piece = take_until(text, separator);
  return pieces;
}

std::string printable(std::string_view text, std::size_t max_bytes) {
  std::string result;
  while (!text.empty() && result.size() < max_bytes) {
    const auto first = static_cast<unsigned char>(text[0]);
    const std::string_view character = text.substr(0, std::max(1, std::countl_one(first)));
    const bool safe = is_label(character);
    result += safe ? std::string(character) : fmt::format("\\x{:02x}", first);
    text.remove_prefix(safe ? character.size() : 1);
  }
  return text.empty() ? result : result + "...";
}

std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

std::string escape(std::string_view text, char marker, bool (*keep)(char)) {
  std::string result;
  for (const char c : text) {
    if (c != marker && keep(c)) {
      result += c;
    } else {
      result += fmt::format("{}{:02X}", marker, static_cast<unsigned char>(c));
    }
  }
  return result;
}

std::string unescape(std::string_view text, char marker) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    std::uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == marker && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      result += static_cast<char>(byte);
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  // OpenSSL skips white space, takes '=' anywhere, and decodes the padding as zeros.
  const std::size_t digits = std::min(text.find('='), text.size());
  const std::size_t padding = text.size() - digits;
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && text.back() != '=')) return {};
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  if (size != std::ssize(bytes)) return {};
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace busway
