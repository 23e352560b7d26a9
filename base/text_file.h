#pragma once

#include <string>

namespace busway {

/// A small file of UTF-8 as people save it, without its byte-order mark and with every line ending
/// in LF. Throws Error, naming the file, when it is unreadable, blank or in another encoding.
std::string read_text_file(const std::string& name);

}  // namespace busway
