#pragma once

#include <string>

namespace busway {

/// Reads a small UTF-8 file. Removes its byte-order mark, and converts every line ending to LF.
/// Throws Error, naming the file, when it is unreadable, blank or in another encoding.
std::string read_text_file(const std::string& name);

/// Returns the bytes of a file as they are. Throws Error.
std::string read_binary_file(const std::string& name);

}  // namespace busway
