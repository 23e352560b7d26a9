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
  /// The trusted certificates are loaded once. libcurl would parse them again for each connection.
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> authorities;
};

/// A libcurl handle that makes one attempt after another.
class Transfer {
 public:
  explicit Transfer(const TransferSettings& settings);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  [[nodiscard]] CURL* handle() const { return handle_.get(); }
  void load(WebhookRequest request);
  /// Calls the request's `done`, and releases the request.
  void finish(CURLcode result);

 private:
  curl_socket_t open_socket(const curl_sockaddr& address);
  void read_header(std::string_view line);
  void read_body(std::string_view part);
  /// Returns false once the response has exceeded its size limit.
  bool accept_bytes(std::size_t size);

  const TransferSettings& settings_;
  const std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
  std::array<char, CURL_ERROR_SIZE> error_{};
  WebhookRequest request_;
  std::vector<curl_slist> header_list_;
  AttemptResult outcome_;
  std::size_t reply_bytes_ = 0;
  bool dialled_ = false;
  bool guard_refused_ = false;
  bool request_started_ = false;
};

}  // namespace busway::service
