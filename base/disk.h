#pragma once

#include <filesystem>

namespace busway {

/// Makes a file's content, or a folder's list of names, survive a power cut. Throws
/// std::filesystem::filesystem_error.
void sync_to_disk(const std::filesystem::path& path);

/// Creates the folder and its missing parents so that they survive a power cut. Only its owner can
/// enter a new folder. Returns false if it exists. Throws std::filesystem::filesystem_error.
bool create_private_folder(const std::filesystem::path& folder);

}  // namespace busway
