#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/error.h>

#include "base/mutex.h"

namespace busway {

/// Data needs an encryption key that this process was not given. Unlike damaged data, it can be
/// read by a process that has the key, so it must never be skipped.
class MissingKey : public Error {
 public:
  explicit MissingKey(std::string_view key_id);
};

/// Compresses and encrypts what a bus stores or sends, as its namespace's settings say.
/// docs/wire-format.md specifies the result. That begins with a zero byte, which no other format of
/// Busway does, so data from before a setting was turned on stays readable. Thread-safe.
///
/// A `place` says where the data belongs, such as its NATS subject. Encrypted data can be decoded
/// only with the same place.
class StorageCodec {
 public:
  struct Settings {
    bool compress = false;
    /// The key that encrypts new data, in hex. Empty means clear text.
    std::string key_id{};
  };

  /// Each key is 32 bytes in base64. Throws Error.
  explicit StorageCodec(const std::vector<std::string>& keys = {});

  /// Empty if there are no keys.
  [[nodiscard]] std::string first_key_id() const { return keys_.empty() ? "" : keys_[0].id; }
  [[nodiscard]] Settings settings() const;
  /// Once the codec has encrypted, it never goes back to clear text, whatever the settings say.
  void apply(const Settings& settings);
  [[nodiscard]] bool encrypts() const { return !settings().key_id.empty(); }
  /// Throws MissingKey if new data cannot be encrypted.
  void require_key() const;

  /// Returns nothing if the bytes are to be stored as they are. Throws MissingKey.
  [[nodiscard]] std::optional<std::string> compress_and_encrypt(std::string_view bytes,
                                                                std::string_view place) const;
  /// For data that is too small or too rare to be worth compressing. Throws MissingKey.
  [[nodiscard]] std::string encrypt(std::string bytes, std::string_view place) const;

  [[nodiscard]] static bool is_encoded(std::string_view stored) { return stored.starts_with('\0'); }
  /// Returns data that is not encoded as it is. Throws MissingKey, or Error if the data is damaged.
  [[nodiscard]] std::string decode(std::string stored, std::string_view place) const;
  /// The same, without a copy, for data that `is_encoded`.
  [[nodiscard]] std::string decode_view(std::string_view stored, std::string_view place) const;

 private:
  struct Key {
    std::string id;
    std::string bytes;
  };

  [[nodiscard]] const Key& find_key(std::string_view id) const;
  [[nodiscard]] std::string encrypt_with(std::string_view key_id, std::uint8_t flags,
                                         std::string_view bytes, std::string_view place) const;

  std::vector<Key> keys_;
  mutable Mutex mutex_;
  Settings settings_ GUARDED_BY(mutex_);
};

}  // namespace busway
