#pragma once

#include <curl/curl.h>
#include <openssl/types.h>

#include <array>
#include <memory>
#include <string>

#include "service/webhooks/sender.h"

namespace busway::service {

/// What every attempt shares.
struct TransferSettings {
  /// Throws Error on a CA file that it cannot use.
  TransferSettings(const ServiceOptions& options, const AddressGuard& own_guard);

  const AddressGuard& guard;
  const std::string proxy;
  /// libcurl would read and parse the system's certificates again for each connection.
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> authorities;
};

/// A libcurl handle that makes one attempt after another.
class Transfer {
 public:
  explicit Transfer(const TransferSettings& settings);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  [[nodiscard]] CURL* handle() const { return handle_.get(); }
  void load(Post post);
  /// Tells the post's owner, and lets go of it.
  void finish(CURLcode result);

 private:
  curl_socket_t open_socket(const curl_sockaddr& address);
  void read_header(std::string_view line);
  /// False once the reply has had its share.
  bool accept_bytes(std::size_t size);

  const TransferSettings& settings_;
  const std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
  std::array<char, CURL_ERROR_SIZE> error_{};
  Post post_;
  std::vector<curl_slist> header_list_;
  Outcome outcome_;
  std::size_t reply_bytes_ = 0;
  bool dialled_ = false;
  bool request_started_ = false;
};

}  // namespace busway::service
