#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace busway {

/// Appends the bytes as their size, in four bytes with the lowest first, and one LZ4 block.
void append_compressed(std::string& out, std::string_view bytes);

/// Returns nothing if the block is damaged, or holds more than 16 MiB. That is far more than Busway
/// ever compresses at once.
std::optional<std::string> decompress(std::string_view compressed);

}  // namespace busway
