#include "http/message.h"

#include "bus/event/json_text.h"

namespace busway::http {
namespace {

std::string_view code_of(int status) {
  switch (status) {
    case 400: return "invalid";
    case 401: return "unauthenticated";
    case 403: return "forbidden";
    case 404: return "not_found";
    case 405: return "method_not_allowed";
    case 409: return "conflict";
    case 413:
    case 431: return "too_large";
    case 415: return "unsupported_media_type";
    case 429: return "too_many_requests";
    case 503: return "unavailable";
    case 507: return "insufficient_storage";
    default: return "internal";
  }
}

}  // namespace

Response error_response(int status, std::string_view message) {
  Response response{status, R"({"error":{)"};
  append_json_string(append_json_key(response.body, "code"), code_of(status));
  append_json_string(append_json_key(response.body, "message"), printable(message, 2000));
  response.body += "}}";
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace busway::http
