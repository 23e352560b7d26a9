#include "service/webhooks/curl_transfer.h"

#include <openssl/ssl.h>

#include "service/common/errors.h"
#include "service/common/unix_time.h"

namespace busway::service {
namespace {

constexpr std::size_t most_reply_bytes = std::size_t{64} * 1024;
constexpr std::size_t kept_reply_bytes = 1024;
constexpr std::chrono::seconds longest_retry_after = 8h;

// 0 for a header that cannot be read.
std::chrono::milliseconds read_retry_after(std::string_view value) {
  value = trim(value);
  const std::int64_t longest = longest_retry_after.count();
  const std::int64_t seconds =
      !value.empty() && std::ranges::all_of(value, is_digit)
          ? parse_number<std::int64_t>(value).value_or(longest)
          : curl_getdate(std::string(value).c_str(), nullptr) - Time::now().seconds();
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, longest));
}

}  // namespace

TransferSettings::TransferSettings(const ServiceOptions& options, const AddressGuard& own_guard)
    : guard(own_guard), proxy(options.proxy), authorities(X509_STORE_new(), X509_STORE_free) {
  X509_STORE_set_default_paths(authorities.get());
  X509_STORE_set_flags(authorities.get(), X509_V_FLAG_PARTIAL_CHAIN);
  const std::string& file = options.endpoint_ca_file;
  if (!file.empty() && X509_STORE_load_file(authorities.get(), file.c_str()) != 1) {
    refuse("cannot read a PEM certificate from {}", printable(file));
  }
}

Transfer::Transfer(const TransferSettings& settings) : settings_(settings) {
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle(), option, value);
  };
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_TIMEOUT, static_cast<long>(Sender::attempt_timeout.count()));
  set(CURLOPT_NOSIGNAL, 1L);
  // libcurl allocates both for each request.
  set(CURLOPT_BUFFERSIZE, 1024L);
  set(CURLOPT_UPLOAD_BUFFERSIZE, 16 * 1024L);
  // Otherwise a timeout waits for the name look-up to end, and so does every other attempt.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_USERAGENT, "Busway/" BUSWAY_VERSION);
  set(CURLOPT_ERRORBUFFER, error_.data());
  // Setting these two, even to an empty text, overrides the environment's proxy variables.
  set(CURLOPT_PROXY, settings.proxy.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_CAINFO, nullptr);
  set(CURLOPT_CAPATH, nullptr);
  set(CURLOPT_SSL_CTX_DATA, settings.authorities.get());
  set(
      CURLOPT_SSL_CTX_FUNCTION, +[](CURL*, void* context, void* authorities) {
        SSL_CTX_set1_cert_store(static_cast<SSL_CTX*>(context),
                                static_cast<X509_STORE*>(authorities));
        return CURLE_OK;
      });
  for (const CURLoption option :
       {CURLOPT_OPENSOCKETDATA, CURLOPT_PREREQDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
    set(option, this);
  // When a reused connection closes without an answer, libcurl sends the request again, up to five
  // times, and has no option against that. It calls this before each request.
  set(
      CURLOPT_PREREQFUNCTION, +[](void* self, char*, char*, int, int) {
        const bool is_resend = std::exchange(static_cast<Transfer*>(self)->request_started_, true);
        return is_resend ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
      });
  set(
      CURLOPT_OPENSOCKETFUNCTION, +[](void* self, curlsocktype, curl_sockaddr* address) {
        return static_cast<Transfer*>(self)->open_socket(*address);
      });
  set(
      CURLOPT_HEADERFUNCTION, +[](char* line, std::size_t, std::size_t size, void* self) {
        static_cast<Transfer*>(self)->read_header({line, size});
        return static_cast<Transfer*>(self)->accept_bytes(size) ? size : 0;
      });
  set(
      CURLOPT_WRITEFUNCTION, +[](char* part, std::size_t, std::size_t size, void* self) {
        static_cast<Transfer*>(self)->read_body({part, size});
        return static_cast<Transfer*>(self)->accept_bytes(size) ? size : 0;
      });
}

void Transfer::load(WebhookRequest request) {
  request_ = std::move(request);
  outcome_ = {};
  reply_bytes_ = 0;
  dialled_ = false;
  guard_refused_ = false;
  request_started_ = false;
  error_[0] = '\0';
  // An empty value removes the Expect header that libcurl would add.
  request_.headers.emplace_back("Expect:");
  header_list_.resize(request_.headers.size());
  for (std::size_t i = 0; i < header_list_.size(); ++i) {
    header_list_[i] = {request_.headers[i].data(),
                       i + 1 < header_list_.size() ? &header_list_[i + 1] : nullptr};
  }
  curl_easy_setopt(handle(), CURLOPT_URL, request_.url.c_str());
  curl_easy_setopt(handle(), CURLOPT_FRESH_CONNECT, request_.needs_new_connection ? 1L : 0L);
  curl_easy_setopt(handle(), CURLOPT_HTTPHEADER, header_list_.data());
  curl_easy_setopt(handle(), CURLOPT_POSTFIELDSIZE, static_cast<long>(request_.body.size()));
  curl_easy_setopt(handle(), CURLOPT_POSTFIELDS, request_.body.data());
}

// libcurl calls this with each address that it is about to connect to. So the guard checks the real
// address, and DNS rebinding cannot get past it.
curl_socket_t Transfer::open_socket(const curl_sockaddr& address) {
  const std::optional<IpAddress> ip = IpAddress::of(address.addr);
  // A connection that is dialled after the request has started would be for a resend.
  if (!ip || request_started_) return CURL_SOCKET_BAD;
  const bool with_tls = equal_ignoring_case(std::string_view(request_.url).substr(0, 6), "https:");
  if (std::string objection = settings_.guard.objection_to(*ip, with_tls);
      !objection.empty() && settings_.proxy.empty()) {
    outcome_.error = std::move(objection);
    guard_refused_ = true;
    return CURL_SOCKET_BAD;
  }
  dialled_ = true;
  return socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
}

void Transfer::read_header(std::string_view line) {
  if (equal_ignoring_case(take_until(line, ':'), "retry-after"))
    outcome_.retry_after = read_retry_after(line);
}

void Transfer::read_body(std::string_view part) {
  outcome_.reply += part.substr(0, kept_reply_bytes - outcome_.reply.size());
}

bool Transfer::accept_bytes(std::size_t size) { return (reply_bytes_ += size) <= most_reply_bytes; }

void Transfer::finish(CURLcode result) {
  long status = 0;
  curl_off_t micros = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle(), CURLINFO_TOTAL_TIME_T, &micros);
  outcome_.took = std::chrono::microseconds(micros);
  // The status decides, however the rest of the reply ends.
  outcome_.status = status >= 200 ? static_cast<int>(status) : 0;
  if (outcome_.succeeded()) outcome_.reply.clear();
  outcome_.blocked = outcome_.status == 0 && !dialled_ && guard_refused_;
  outcome_.reused_connection_closed =
      request_started_ && !dialled_ && reply_bytes_ == 0 && result != CURLE_OPERATION_TIMEDOUT;
  if (outcome_.reused_connection_closed) {
    outcome_.error = "the endpoint closed a reused connection without an answer";
  } else if (outcome_.status != 0) {
    outcome_.error = outcome_.succeeded() ? "" : fmt::format("the endpoint answered {}", status);
  } else if (!outcome_.blocked) {
    outcome_.error = printable(error_[0] == '\0' ? curl_easy_strerror(result) : error_.data());
  }
  std::exchange(request_, {}).done(outcome_);
}

}  // namespace busway::service
