#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <busway/error.h>

namespace busway::http {

/// The optional fields of an error response, which let a client act without reading the message.
struct ErrorDetails {
  /// Which event of the request was refused, counted from 1. It is 0 if the error is about none.
  std::uint64_t event = 0;
  /// Why that event was refused.
  std::string reason{};
  /// The tenant that the request named, if no such tenant exists.
  std::string unknown_tenant{};
};

/// An Error with the HTTP status that a server should send for it, or that a client received.
class Refusal : public Error {
 public:
  Refusal(int status, ErrorCode code, const std::string& message, ErrorDetails details = {})
      : Error(code, message),
        status_(status),
        details_(std::make_shared<ErrorDetails>(std::move(details))) {}

  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] const ErrorDetails& details() const { return *details_; }

 private:
  int status_;
  // Shared, so that copying the exception cannot throw.
  std::shared_ptr<const ErrorDetails> details_;
};

}  // namespace busway::http
