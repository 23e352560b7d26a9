#pragma once

#include <span>
#include <string>
#include <vector>

#include "service/store/entry.h"

namespace busway::service {

/// Returns an encoded stored::OverflowBlock.
std::string compress_block(std::span<const EntryPtr> entries);
/// Throws Error if the block is damaged or of an unknown format.
std::vector<EntryPtr> decompress_block(const std::string& bytes);

}  // namespace busway::service
