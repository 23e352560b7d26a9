#include "service/log/overflow_block.h"

#include <zstd.h>

#include "service/store/codec.h"

namespace busway::service {
namespace {

// Compression must keep up with the intake, and higher levels gain little on events.
constexpr int compression_level = 1;
// Far more than any block that is written.
constexpr std::uint64_t max_content_bytes = 16 * mebibyte;

}  // namespace

std::string compress_block(std::span<const EntryPtr> entries) {
  stored::OverflowBlock::Content content;
  for (const EntryPtr& entry : entries) {
    content.add_seqs(entry->seq);
    content.add_entries(entry->bytes().data(), entry->bytes().size());
  }
  const std::string plain = content.SerializeAsString();
  stored::OverflowBlock block;
  std::string& compressed = *block.mutable_content();
  compressed.resize(ZSTD_compressBound(plain.size()));
  const std::size_t size = ZSTD_compress(compressed.data(), compressed.size(), plain.data(),
                                         plain.size(), compression_level);
  if (ZSTD_isError(size) != 0)
    fail(ErrorCode::unavailable, "cannot compress events: {}", ZSTD_getErrorName(size));
  compressed.resize(size);
  return encode_record(std::move(block));
}

std::vector<EntryPtr> decompress_block(const std::string& bytes) {
  const auto block = decode<stored::OverflowBlock>(bytes);
  const std::string& compressed = block.content();
  const std::uint64_t size = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  std::string plain(size <= max_content_bytes ? size : 0, '\0');
  stored::OverflowBlock::Content content;
  if (plain.empty() ||
      ZSTD_decompress(plain.data(), plain.size(), compressed.data(), compressed.size()) != size ||
      !content.ParseFromString(plain) || content.seqs_size() != content.entries_size()) {
    fail(ErrorCode::unavailable, "a block of the overflow is damaged");
  }
  std::vector<EntryPtr> entries;
  entries.reserve(content.seqs_size());
  for (int i = 0; i < content.seqs_size(); ++i)
    entries.push_back(
        std::make_shared<Entry>(content.seqs(i), std::move(*content.mutable_entries(i))));
  return entries;
}

}  // namespace busway::service
