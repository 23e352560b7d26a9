#include "jetstream/message.h"

#include <nats/nats.h>

#include <cstdlib>
#include <span>

#include "base/text.h"

namespace busway::jetstream {
namespace {

constexpr std::string_view version_line = "NATS/1.0\r\n";

std::string_view view_of(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

std::string format_headers(const Headers& headers) {
  if (headers.empty()) return {};
  std::string block(version_line);
  for (const auto& [name, value] : headers) {
    block.append(name).append(": ").append(value).append("\r\n");
  }
  return block + "\r\n";
}

Headers take_headers(std::string_view& text) {
  Headers headers;
  if (!text.starts_with(version_line)) return headers;
  text.remove_prefix(version_line.size());
  while (true) {
    std::string_view line = trim(take_until(text, '\n'));
    if (line.empty()) return headers;
    const std::string_view name = take_until(line, ':');
    headers.emplace_back(name, trim(line));
  }
}

std::string_view Message::subject() const { return view_of(natsMsg_GetSubject(message_.get())); }

std::string_view Message::reply() const { return view_of(natsMsg_GetReply(message_.get())); }

std::string_view Message::data() const {
  return {natsMsg_GetData(message_.get()),
          static_cast<std::size_t>(natsMsg_GetDataLength(message_.get()))};
}

std::string_view Message::header(const char* name) const {
  const char* value = nullptr;
  return natsMsgHeader_Get(message_.get(), name, &value) == NATS_OK ? view_of(value) : "";
}

Headers Message::headers() const {
  const char** names = nullptr;
  int count = 0;
  Headers headers;
  if (natsMsgHeader_Keys(message_.get(), &names, &count) != NATS_OK) return headers;
  const std::unique_ptr<const char*, void (*)(void*)> owner(names, std::free);
  for (const char* name : std::span(names, count)) headers.emplace_back(name, header(name));
  return headers;
}

void Message::Destroy::operator()(natsMsg* message) const { natsMsg_Destroy(message); }

}  // namespace busway::jetstream
