#include "http/message.h"

#include <boost/json.hpp>
#include <fmt/format.h>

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

ErrorCode error_code_of(int status) {
  switch (status) {
    case 400:
    case 403: return ErrorCode::invalid;
    case 404: return ErrorCode::not_found;
    case 409: return ErrorCode::conflict;
    case 413: return ErrorCode::too_large;
    default: return ErrorCode::unavailable;
  }
}

}  // namespace

Response error_response(int status, std::string_view message, const ErrorDetails& details) {
  constexpr std::size_t max_text_bytes = 2000;
  boost::json::object error{{"code", code_of(status)},
                            {"message", printable(message, max_text_bytes)}};
  if (details.event != 0) {
    error["event"] = details.event;
    error["reason"] = printable(details.reason, max_text_bytes);
  }
  if (!details.unknown_tenant.empty()) error["unknown_tenant"] = printable(details.unknown_tenant);
  Response response{status, R"({"error":)" + boost::json::serialize(error) + '}'};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

void require_success(const Response& response) {
  if (response.status / 100 == 2) return;
  boost::system::error_code ignored;
  const boost::json::value body = boost::json::parse(response.body, ignored);
  const auto text_at = [&](std::string_view pointer) {
    const boost::json::value* value = body.find_pointer(pointer, ignored);
    return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
  };
  const std::string message = text_at("/error/message");
  if (message.empty()) {
    throw Refusal(
        response.status, ErrorCode::unavailable,
        fmt::format("the response, with status {}, is not from a Busway service", response.status));
  }
  const boost::json::value* event = body.find_pointer("/error/event", ignored);
  throw Refusal(response.status, error_code_of(response.status), message,
                {.event = event == nullptr ? 0 : event->to_number<std::uint64_t>(ignored),
                 .reason = text_at("/error/reason"),
                 .unknown_tenant = text_at("/error/unknown_tenant")});
}

}  // namespace busway::http
