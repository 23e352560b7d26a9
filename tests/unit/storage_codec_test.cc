#include "base/storage_codec.h"

#include "tests/common/encryption_keys.h"
#include "tests/unit/generators.h"

namespace busway::test {

TEST_CASE("encoded data comes back whole, and encrypted data only unchanged and in its place") {
  check_property([] {
    StorageCodec codec({first_key, second_key});
    const bool encrypts = below(2) == 0;
    codec.apply({below(2) == 0, encrypts ? codec.first_key_id() : ""});
    std::string bytes = "\x08secret";
    for (int left = below(one_of({2, 200})); left > 0; --left) bytes += any_text() + "again";
    std::string stored = codec.compress_and_encrypt(bytes, "here").value_or(bytes);
    RC_ASSERT(StorageCodec({second_key, first_key}).decode(stored, "here") == bytes);
    if (!encrypts) return;
    RC_ASSERT(!contains(stored, "secret"));
    RC_ASSERT(codec.compress_and_encrypt(bytes, "here") != stored);
    RC_ASSERT_THROWS_AS(std::ignore = codec.decode(stored, "there"), Error);
    RC_ASSERT_THROWS_AS(std::ignore = StorageCodec({second_key}).decode(stored, "here"),
                        MissingKey);
    const std::size_t changed = 1 + below(static_cast<int>(stored.size()) - 1);
    RC_ASSERT_THROWS_AS(std::ignore = codec.decode(stored.substr(0, changed), "here"), Error);
    stored[changed] = static_cast<char>(stored[changed] + 1 + below(255));
    RC_ASSERT_THROWS_AS(std::ignore = codec.decode(stored, "here"), Error);
  });
}

TEST_CASE("a codec that has encrypted never writes clear text") {
  StorageCodec codec({first_key});
  codec.apply({.key_id = codec.first_key_id()});
  codec.apply({});
  CHECK(StorageCodec::is_encoded(codec.encrypt("text", "here")));
  codec.apply({.key_id = StorageCodec({second_key}).first_key_id()});
  CHECK_THROWS_AS(std::ignore = codec.encrypt("text", "here"), MissingKey);
  check_mentions(refusal_of([] { StorageCodec({first_key, "c2hvcnQ="}); }), {"key 2", "32 bytes"});
}

}  // namespace busway::test
