#include "base/storage_codec.h"

#include <array>

#include "base/compression.h"
#include "base/crypto.h"
#include "base/fail.h"
#include "base/text.h"

namespace busway {
namespace {

constexpr char encoding_format = 1;
constexpr std::uint8_t compressed_flag = 1;
constexpr std::uint8_t encrypted_flag = 2;
// The zero byte, the format and the flags.
constexpr std::size_t prefix_bytes = 3;
constexpr std::size_t key_id_digits = 16;
constexpr std::size_t salt_bytes = 16;
constexpr std::size_t encrypted_header_bytes = prefix_bytes + key_id_digits + salt_bytes;
constexpr std::size_t least_compressed_bytes = 512;

std::string prefix_with(std::uint8_t flags) {
  return {'\0', encoding_format, static_cast<char>(flags)};
}

// Random nonces would allow only 2^32 messages for each key, which a busy bus sends in days. So
// each message has a key of its own, derived from its random salt, and the nonce can be constant.
class MessageKey {
 public:
  MessageKey(std::string_view key, std::string_view header, std::string_view place)
      : key_(hmac_sha256(key, {header})), place_(place) {}

  [[nodiscard]] GcmParameters parameters() const {
    static constexpr std::array<char, gcm_nonce_bytes> zeros{};
    return {key_, {zeros.data(), zeros.size()}, place_};
  }

 private:
  std::string key_;
  std::string_view place_;
};

}  // namespace

MissingKey::MissingKey(std::string_view key_id)
    : Error(ErrorCode::unavailable,
            fmt::format("the encryption key {} is needed, and this process does not have it; add "
                        "it to encryption_keys, or for the busway program to "
                        "BUSWAY_ENCRYPTION_KEYS",
                        printable(key_id))) {}

StorageCodec::StorageCodec(const std::vector<std::string>& keys) {
  for (const std::string& text : keys) {
    std::string key = parse_aes_key(fmt::format("encryption key {}", keys_.size() + 1), text);
    keys_.push_back({hex(hmac_sha256(key, {"key id"})).substr(0, key_id_digits), std::move(key)});
  }
}

StorageCodec::Settings StorageCodec::settings() const {
  const MutexLock lock(mutex_);
  return settings_;
}

void StorageCodec::apply(const Settings& settings) {
  const MutexLock lock(mutex_);
  settings_.compress = settings.compress;
  if (!settings.key_id.empty()) settings_.key_id = settings.key_id;
}

void StorageCodec::require_key() const {
  if (const std::string id = settings().key_id; !id.empty()) std::ignore = find_key(id);
}

const StorageCodec::Key& StorageCodec::find_key(std::string_view id) const {
  const auto key = std::ranges::find(keys_, id, &Key::id);
  if (key == keys_.end()) throw MissingKey(id);
  return *key;
}

std::string StorageCodec::encrypt_with(std::string_view key_id, std::uint8_t flags,
                                       std::string_view bytes, std::string_view place) const {
  const Key& key = find_key(key_id);
  std::string stored = prefix_with(flags | encrypted_flag) + key.id + random_bytes(salt_bytes);
  append_encrypted(stored, bytes, MessageKey(key.bytes, stored, place).parameters());
  return stored;
}

std::optional<std::string> StorageCodec::compress_and_encrypt(std::string_view bytes,
                                                              std::string_view place) const {
  const auto [compress, key_id] = settings();
  if (compress && bytes.size() >= least_compressed_bytes) {
    std::string stored = prefix_with(compressed_flag);
    append_compressed(stored, bytes);
    if (stored.size() < bytes.size()) {
      if (key_id.empty()) return stored;
      return encrypt_with(key_id, compressed_flag, std::string_view(stored).substr(prefix_bytes),
                          place);
    }
  }
  if (key_id.empty()) return {};
  return encrypt_with(key_id, 0, bytes, place);
}

std::string StorageCodec::encrypt(std::string bytes, std::string_view place) const {
  const std::string key_id = settings().key_id;
  return key_id.empty() ? std::move(bytes) : encrypt_with(key_id, 0, bytes, place);
}

std::string StorageCodec::decode(std::string stored, std::string_view place) const {
  return is_encoded(stored) ? decode_view(stored, place) : std::move(stored);
}

std::string StorageCodec::decode_view(std::string_view stored, std::string_view place) const {
  const auto flags = static_cast<std::uint8_t>(stored.size() < prefix_bytes ? 0 : stored[2]);
  if (flags == 0 || flags > (compressed_flag | encrypted_flag) || stored[1] != encoding_format) {
    refuse("the data is compressed or encrypted in a format that this version cannot read");
  }
  std::optional<std::string> bytes;
  if ((flags & encrypted_flag) != 0 && stored.size() >= encrypted_header_bytes) {
    const MessageKey key(find_key(stored.substr(prefix_bytes, key_id_digits)).bytes,
                         stored.substr(0, encrypted_header_bytes), place);
    bytes = decrypt(stored.substr(encrypted_header_bytes), key.parameters());
  }
  if ((flags & encrypted_flag) != 0 && !bytes) {
    refuse("the encrypted data was changed, or was moved here from another place");
  }
  if ((flags & compressed_flag) != 0)
    bytes = decompress(bytes ? *bytes : stored.substr(prefix_bytes));
  if (!bytes) refuse("the compressed data is damaged");
  return *std::move(bytes);
}

}  // namespace busway
