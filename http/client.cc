#include "http/client.h"

#include <curl/curl.h>

#include <array>

#include "base/fail.h"

namespace busway::http {
namespace {

// Collects the response to one request, from the callbacks of libcurl.
struct ResponseCollector {
  CURL* handle;
  const Client::Reader& reader;
  std::string body{};
  bool ended = false;
  std::exception_ptr failure{};

  [[nodiscard]] int status() const {
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  // An exception must not pass through libcurl.
  bool take(std::string_view part) {
    try {
      if (reader && (part.empty() || status() == 200)) {
        ended = ended || !reader(part);
      } else {
        body += part;
      }
    } catch (...) {
      failure = std::current_exception();
      ended = true;
    }
    return !ended;
  }
};

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

HeaderList header_list(const Request& request, const ClientSettings& settings) {
  Headers headers = request.headers;
  if (!settings.key.empty()) headers.emplace_back("Authorization", "Bearer " + settings.key);
  if (!settings.tenant.empty()) headers.emplace_back("X-Olivares-Tenant", settings.tenant);
  if (request.header("Content-Type").empty())
    headers.emplace_back("Content-Type", "application/json");
  headers.emplace_back("Expect", "");
  HeaderList list(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (!is_label(value)) refuse("the value for the header {} has a control character", name);
    list.reset(curl_slist_append(list.release(), fmt::format("{}: {}", name, value).c_str()));
  }
  return list;
}

}  // namespace

Client::Client(ClientSettings given)
    : settings(std::move(given)), handle_(curl_easy_init(), curl_easy_cleanup) {
  while (settings.url.ends_with('/')) settings.url.pop_back();
  // A key that was read from a file often ends with a newline.
  settings.key = std::string(trim(settings.key));
  if (!is_label(settings.key)) refuse("the key has a control character");
}

Response Client::send(const Request& request) { return follow(request, {}); }

Response Client::follow(const Request& request, const Reader& reader) {
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle_.get(), option, value);
  };
  const HeaderList headers = header_list(request, settings);
  ResponseCollector collector{handle_.get(), reader};
  std::array<char, CURL_ERROR_SIZE> error{};
  set(CURLOPT_URL, (settings.url + request.target).c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  // The key must not go to a proxy that happens to be in the environment.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT_MS, reader ? 0L : static_cast<long>(settings.timeout.count()));
  if (!settings.ca_file.empty()) {
    set(CURLOPT_CAINFO, settings.ca_file.c_str());
    set(CURLOPT_CAPATH, nullptr);
  }
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
  set(CURLOPT_POSTFIELDS, request.body.c_str());
  if (request.body.empty() && request.method != "POST") set(CURLOPT_HTTPGET, 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_WRITEDATA, &collector);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* data, std::size_t, std::size_t size, void* context) {
        return static_cast<ResponseCollector*>(context)->take({data, size}) ? size : 0;
      });
  set(CURLOPT_NOPROGRESS, reader ? 0L : 1L);
  set(CURLOPT_XFERINFODATA, &collector);
  set(
      CURLOPT_XFERINFOFUNCTION, +[](void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        return static_cast<ResponseCollector*>(context)->take({}) ? 0 : 1;
      });
  const CURLcode result = curl_easy_perform(handle_.get());
  set(CURLOPT_ERRORBUFFER, nullptr);
  if (collector.failure) std::rethrow_exception(collector.failure);
  if (result != CURLE_OK && !collector.ended) {
    long sent = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_REQUEST_SIZE, &sent);
    fail(sent == 0 ? ErrorCode::unavailable : ErrorCode::outcome_unknown,
         "no response from the service at {}: {}", printable(settings.url),
         printable(error[0] == '\0' ? curl_easy_strerror(result) : error.data()));
  }
  return {collector.status(), std::move(collector.body)};
}

bool is_temporary(const Error& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
    return refusal->status() == 429 || (refusal->status() >= 502 && refusal->status() <= 504);
  }
  return error.code() == ErrorCode::unavailable || error.code() == ErrorCode::outcome_unknown;
}

std::string percent_encode(std::string_view text) {
  return escape(text, '%', [](char c) {
    return is_lower_or_digit(lower_case(c)) || c == '-' || c == '_' || c == '.';
  });
}

}  // namespace busway::http
