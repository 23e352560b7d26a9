#include "base/compression.h"

#include <lz4.h>

#include <cstdint>
#include <utility>

#include "base/bytes.h"

namespace busway {
namespace {

constexpr std::uint32_t max_decompressed_bytes = 16 * 1024 * 1024;
constexpr std::size_t size_field_bytes = sizeof(std::uint32_t);

}  // namespace

void append_compressed(std::string& out, std::string_view bytes) {
  const auto size = static_cast<int>(bytes.size());
  out.append(reinterpret_cast<const char*>(&size), size_field_bytes);
  const std::size_t start = out.size();
  const int bound = LZ4_compressBound(size);
  out.resize_and_overwrite(start + bound, [&](char* memory, std::size_t) {
    return start + LZ4_compress_default(bytes.begin(), memory + start, size, bound);
  });
}

std::optional<std::string> decompress(std::string_view compressed) {
  if (compressed.size() < size_field_bytes) return {};
  const auto size = load<std::uint32_t>(compressed.begin());
  if (size > max_decompressed_bytes) return {};
  compressed.remove_prefix(size_field_bytes);
  std::string bytes;
  int written = 0;
  bytes.resize_and_overwrite(size, [&](char* memory, std::size_t) {
    written = LZ4_decompress_safe(compressed.begin(), memory, int(compressed.size()), int(size));
    return written < 0 ? 0 : written;
  });
  if (std::cmp_not_equal(written, size)) return {};
  return bytes;
}

}  // namespace busway
