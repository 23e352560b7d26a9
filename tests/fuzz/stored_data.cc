#include "base/compression.h"
#include "base/storage_codec.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

const StorageCodec& codec_for(bool encrypts) {
  static const std::vector<std::string> keys{std::string(43, 'A') + '='};
  static StorageCodec clear(keys);
  static StorageCodec encrypting(keys);
  StorageCodec& codec = encrypts ? encrypting : clear;
  codec.apply({true, encrypts ? codec.first_key_id() : ""});
  return codec;
}

void check_stored_data(std::string_view input) {
  const StorageCodec& codec = codec_for(take_mode(input) % 2 == 0);
  std::ignore = decompress(input);
  is_accepted([&] { return codec.decode(std::string(input), "place"); });
  if (const auto stored = codec.compress_and_encrypt(input, "place"))
    expect_equal(codec.decode(*stored, "place"), input);
}

Seeds stored_data_seeds() {
  Seeds seeds;
  for (const bool encrypts : {false, true}) {
    const auto stored = codec_for(encrypts).compress_and_encrypt(std::string(900, 'a'), "place");
    seeds.push_back((encrypts ? "0" : "1") + stored.value_or(""));
  }
  return seeds;
}

}  // namespace

const Target stored_data{"stored-data", check_stored_data, stored_data_seeds};

}  // namespace busway::fuzz
