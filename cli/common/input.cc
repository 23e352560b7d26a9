#include "cli/common/input.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/text.h"

namespace busway::cli {
namespace {

[[noreturn]] void fail_to_read(const std::string& name, int error = errno) {
  throw std::system_error(error, std::generic_category(), "cannot read " + printable(name));
}

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_file(const std::string& name) {
  if (name == "-") return {stdin, [](std::FILE*) { return 0; }};
  File file(std::fopen(name.c_str(), "rb"), std::fclose);
  if (!file) fail_to_read(name);
  return file;
}

}  // namespace

std::string InputLocation::to_string() const { return fmt::format("{}:{}", file, line); }

void check_readable(const std::vector<std::string>& files) {
  for (const std::string& name : files) {
    if (name == "-") continue;
    if (access(name.c_str(), R_OK) != 0) fail_to_read(name);
    if (std::filesystem::is_directory(name)) fail_to_read(name, EISDIR);
  }
}

void read_events(const std::vector<std::string>& files, const JsonStream::Parser& parser,
                 const EventListener& listener) {
  for (const std::string& name : files.empty() ? std::vector<std::string>{"-"} : files) {
    const File file = open_file(name);
    // Unlike fread, read returns what a pipe has, so that a line is published when it is written.
    const auto read_some = [&](std::span<char> buffer) {
      if (listener.before_waiting) listener.before_waiting();
      const ssize_t size = read(fileno(file.get()), buffer.data(), buffer.size());
      if (size < 0) fail_to_read(name);
      return static_cast<std::size_t>(size);
    };
    const std::string shown = name == "-" ? "standard input" : printable(name);
    JsonStream stream(read_some, parser);
    while (true) {
      try {
        const std::optional<Event> event = stream.next();
        if (!event) break;
        listener.on_event(*event, {shown, stream.line()});
      } catch (const Error& error) {
        listener.on_error(InputLocation{shown, stream.line()}.to_string(), error);
      }
    }
  }
}

}  // namespace busway::cli
