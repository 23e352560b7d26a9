#pragma once

#include <string>

#include <busway/error.h>

namespace busway::http {

/// An Error that has its own HTTP status.
class Refusal : public Error {
 public:
  Refusal(int status, ErrorCode code, const std::string& message)
      : Error(code, message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

}  // namespace busway::http
