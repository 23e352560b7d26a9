#include "base/text_file.h"

#include <fstream>
#include <sstream>
#include <system_error>

#include "base/fail.h"
#include "base/text.h"

namespace busway {

std::string read_binary_file(const std::string& name) {
  const std::ifstream file(name);
  if (!file) refuse("cannot read {}: {}", printable(name), std::generic_category().message(errno));
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

std::string read_text_file(const std::string& name) {
  const std::string bytes = read_binary_file(name);
  const std::string_view saved = without_byte_order_mark(bytes);
  if (!is_utf8(saved) || saved.contains('\0')) {
    refuse("{} is not text in UTF-8; save it so", printable(name));
  }
  if (trim(saved).empty()) refuse("{} is empty", printable(name));
  std::string text;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (!saved.substr(i).starts_with("\r\n")) text += saved[i] == '\r' ? '\n' : saved[i];
  }
  return text;
}

}  // namespace busway
