#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct __natsMsg;  // NOLINT(*-reserved-identifier,*-identifier-naming)

namespace busway::jetstream {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// The header block as NATS puts it before a message's data. It is empty if there are no headers.
std::string format_headers(const Headers& headers);
/// Removes and reads such a block, if the text starts with one.
Headers take_headers(std::string_view& text);

/// A message from the server. One thread at a time may use it.
class Message {
 public:
  /// Takes ownership.
  explicit Message(__natsMsg* message) : message_(message) {}

  [[nodiscard]] std::string_view subject() const;
  [[nodiscard]] std::string_view reply() const;
  [[nodiscard]] std::string_view data() const;
  /// Returns an empty string if the header is absent.
  [[nodiscard]] std::string_view header(const char* name) const;
  [[nodiscard]] Headers headers() const;

 private:
  struct Destroy {
    void operator()(__natsMsg* message) const;
  };
  std::unique_ptr<__natsMsg, Destroy> message_;
};

}  // namespace busway::jetstream
