#include "service/api/api.h"

#include <fmt/format.h>

#include "bus/delivery/log.h"
#include "bus/event/json_text.h"
#include "client/receipt_status.h"
#include "service/api/event_request.h"

namespace busway::service {
namespace {

constexpr std::size_t most_waiting_requests = 2048;
// A request this small is parsed on the server's thread, which is quicker than a handover.
constexpr std::size_t small_request_bytes = 4096;
constexpr std::size_t large_request_bytes = 128 * 1024UL;

bool is_large(const http::Request& request) { return request.body.size() > large_request_bytes; }

// About how much memory a request takes between its parsing and its answer.
std::size_t memory_for(std::size_t body_bytes, std::size_t events) {
  constexpr std::size_t bytes_per_event = 640;
  return 2 * body_bytes + events * bytes_per_event;
}

// An upper bound on that, for a request whose events have not been counted yet.
std::size_t most_memory_for(const http::Request& request) {
  constexpr std::size_t shortest_event = std::string_view(R"({"Type":"a"})").size();
  const std::size_t size = request.body.size();
  return memory_for(size, std::min(size / shortest_event + 1, max_events_per_request));
}

std::string_view path_of(const http::Request& request) {
  std::string_view target = request.target;
  return take_until(target, '?');
}

std::optional<std::vector<std::string>> match_path(std::string_view pattern,
                                                   std::string_view path) {
  std::vector<std::string> values;
  while (!pattern.empty() || !path.empty()) {
    const std::string_view wanted = take_until(pattern, '/');
    const std::string_view given = take_until(path, '/');
    if (wanted.starts_with('{') && !given.empty()) {
      values.push_back(unescape(given, '%'));
    } else if (wanted != given) {
      return {};
    }
  }
  return values;
}

int status_of(const Error& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->status();
  switch (error.code()) {
    case ErrorCode::invalid:
    case ErrorCode::durable_channel: return 400;
    case ErrorCode::not_found: return 404;
    case ErrorCode::conflict: return 409;
    case ErrorCode::too_large: return 413;
    default: return 503;
  }
}

http::Response receipts_reply(const Receipts& receipts) {
  const auto conflict = std::ranges::find(receipts, Receipt::Status::conflict, &Receipt::status);
  http::Response response{200, "{"};
  if (conflict != receipts.end()) {
    response = http::error_response(
        409,
        fmt::format("event {}: {}", conflict - receipts.begin() + 1, describe_conflict(*conflict)));
    response.body.pop_back();
  }
  std::string& body = response.body;
  body.reserve(receipts.size() * 96);
  append_json_key(body, "results") += '[';
  for (const Receipt& receipt : receipts) {
    body += body.back() == '[' ? "{" : ",{";
    append_json_string(append_json_key(body, "id"), receipt.id);
    append_json_integer(append_json_key(body, "seq"), static_cast<std::int64_t>(receipt.seq));
    append_json_string(append_json_key(body, "status"),
                       client::receipt_statuses.at(static_cast<std::size_t>(receipt.status)));
    body += '}';
  }
  body += "]}";
  return response;
}

}  // namespace

struct Api::Exchange {
  void answer(http::Response response) const {
    ++counters.responses.at(response.status / 100);
    respond(std::move(response));
  }

  /// Answers with the failure, if `work` throws one.
  template <class Function>
  void attempt(Function work) const {
    try {
      work();
    } catch (const Error& error) {
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      answer(http::error_response(status_of(error), error.what(),
                                  refusal == nullptr ? http::ErrorDetails() : refusal->details()));
    } catch (const std::exception& error) {
      report(logger, LogLevel::error, "{} {} failed: {}", printable(request.method),
             printable(path_of(request)), error.what());
      answer(
          http::error_response(500, "internal error; the details are in the log of the service"));
    }
  }

  Counters& counters;
  const Logger& logger;
  http::Request request;
  http::Respond respond;
  bool needs_key = true;
  const Route* route = nullptr;
  std::vector<std::string> path{};
  std::optional<RequestMemory::Reservation> memory{};
};

Api::Api(std::vector<Route> routes, StaticFiles static_files, const Authenticator& authenticator,
         ConfigCache& config, const Store& store, EventIntake& intake, RequestMemory& memory,
         JobSupervisor& supervisor, Counters& counters, const Logger& logger)
    : routes_{
          {"POST", "/v1/events", Access::editor, nullptr,
           "Store one envelope, an array, JSON Lines, or CloudEvents in any HTTP mode", "Events",
           "Receipts"},
          {"GET", "/healthz", Access::anyone, nullptr, "Whether the process is alive", "", "Probe"},
          {"GET", "/readyz", Access::anyone, nullptr,
           "Whether it can read and write its store, and is not stopping", "", "Probe"},
      },
      static_files_(std::move(static_files)),
      authenticator_(authenticator),
      config_(config),
      store_(store),
      intake_(intake),
      memory_(memory),
      supervisor_(supervisor),
      counters_(counters),
      logger_(logger) {
  std::ranges::move(routes, std::back_inserter(routes_));
  std::ranges::move(document_routes(routes_), std::back_inserter(routes_));
}

void Api::handle(http::Request request, http::Respond respond) {
  dispatch(std::make_shared<Exchange>(
      Exchange{counters_, logger_, std::move(request), std::move(respond)}));
}

void Api::handle_probe(http::Request request, http::Respond respond) {
  const std::string_view path = path_of(request);
  if (path == metrics_path || path == "/healthz" || path == "/readyz") {
    dispatch(std::make_shared<Exchange>(
        Exchange{counters_, logger_, std::move(request), std::move(respond), /*needs_key=*/false}));
  } else {
    respond(http::error_response(404, "this port has only /metrics, /healthz and /readyz"));
  }
}

void Api::dispatch(const ExchangePtr& exchange) {
  const http::Request& request = exchange->request;
  const std::string_view path = path_of(request);
  for (const Route& route : routes_) {
    if (auto values =
            route.method == request.method ? match_path(route.path, path) : std::nullopt) {
      exchange->route = &route;
      exchange->path = *std::move(values);
      break;
    }
  }
  const Route* route = exchange->route;
  if (auto file =
          route == nullptr && request.method == "GET" ? static_files_(path) : std::nullopt) {
    exchange->answer(*std::move(file));
    return;
  }
  const bool is_built_in = route != nullptr && route->is_built_in();
  if (is_built_in && route->access == Access::anyone) {
    exchange->answer(probe(route->path));
    return;
  }
  std::optional<Caller> caller;
  try {
    const ConfigSnapshotPtr snapshot =
        is_built_in && request.body.size() <= small_request_bytes ? config_.trusted() : nullptr;
    if (snapshot) caller = authorize(*exchange, snapshot);
  } catch (const Error&) {
    // The key may be newer than the snapshot. A worker can refresh it and check again.
    caller.reset();
  }
  // Checking a schema can be slow, and every client depends on this thread.
  if (caller && !caller->tenant->types.empty()) caller.reset();
  if (auto memory = caller ? memory_.try_reserve_small(caller->tenant->id, most_memory_for(request))
                           : std::nullopt) {
    exchange->attempt([&] { take_events(exchange, *caller, *std::move(memory)); });
  } else {
    hand_to_worker(exchange);
  }
}

http::Response Api::probe(std::string_view path) const {
  if (path == "/readyz" && stopping_) return http::error_response(503, "the service is stopping");
  if (path == "/readyz" && !config_.is_reachable())
    return http::error_response(503, "the store cannot be reached");
  if (path == "/readyz" && !store_.is_writable())
    return http::error_response(503, "the store cannot be written; its disk may be full");
  return {200, R"({"status":"ok"})"};
}

FairPool& Api::pool_for(const Exchange& exchange) {
  const Route* route = exchange.route;
  if (route == nullptr) return managers_;
  if (route->handle_pull) return pullers_;
  if (route->is_built_in()) return is_large(exchange.request) ? bulk_workers_ : workers_;
  // The metrics must be answered even while every reader waits for the store.
  return route->method == "GET" && route->path != metrics_path ? readers_ : managers_;
}

// This decides only whose turn a request takes. Requests without a known key share the empty ID.
std::string Api::tenant_of(const http::Request& request) const {
  try {
    return authenticator_.authenticate(config_.last_read(), credentials_of(request)).tenant->id;
  } catch (const Error&) {
    return {};
  }
}

void Api::hand_to_worker(const ExchangePtr& exchange) {
  FairPool& pool = pool_for(*exchange);
  const std::string tenant = tenant_of(exchange->request);
  if (pool.has_its_share(tenant, most_waiting_requests)) {
    exchange->answer(http::error_response(503, "too many requests of this tenant are waiting"));
    return;
  }
  pool.add(tenant, [this, exchange] {
    if (!stopped_) exchange->attempt([&] { work_on(exchange); });
  });
}

Caller Api::authorize(const Exchange& exchange, ConfigSnapshotPtr snapshot) const {
  const Route* route = exchange.route;
  Caller caller =
      authenticator_.authenticate(std::move(snapshot), credentials_of(exchange.request));
  if (route == nullptr || route->handle_pull) return caller;
  if (caller.key != nullptr && !caller.key->subscription().empty())
    forbid("this key may only pull the subscription {}", caller.key->subscription());
  if (route->access != Access::admin_key) {
    require_role(caller, static_cast<Role>(route->access), "this");
  } else if (caller.key != nullptr) {
    forbid("this needs the admin key");
  }
  return caller;
}

void Api::serve_pull(const ExchangePtr& exchange, ConfigSnapshotPtr snapshot) {
  const Route& route = *exchange->route;
  route.handle_pull(Call(exchange->request, authorize(*exchange, std::move(snapshot)),
                         exchange->path, route.parameters),
                    [exchange](http::Response response) { exchange->answer(std::move(response)); });
}

void Api::work_on(const ExchangePtr& exchange) {
  const Route* route = exchange->route;
  if (route != nullptr && route->handle_pull) {
    try {
      serve_pull(exchange, config_.current());
    } catch (const Error&) {
      serve_pull(exchange, config_.refresh());
    }
    return;
  }
  const http::Request& request = exchange->request;
  Caller caller;
  // Authorizing a request for the metrics must not need the store, since they report when it is
  // down.
  const bool is_public =
      route != nullptr &&
      (route->access == Access::anyone || !exchange->needs_key ||
       (route->path == metrics_path && authenticator_.is_admin_key(credentials_of(request).key)));
  if (!is_public) caller = authorize(*exchange, config_.refresh());
  if (route == nullptr) {
    std::vector<std::string_view> methods;
    for (const Route& other : routes_) {
      if (match_path(other.path, path_of(request))) methods.push_back(other.method);
    }
    if (methods.empty())
      fail(ErrorCode::not_found, "there is no such route; /openapi.json lists them");
    http::Response response =
        http::error_response(405, fmt::format("this route takes {}", fmt::join(methods, ", ")));
    response.headers.emplace_back("Allow", fmt::format("{}", fmt::join(methods, ", ")));
    exchange->answer(std::move(response));
  } else if (route->is_built_in()) {
    const std::size_t bytes = most_memory_for(request);
    take_events(exchange, caller,
                is_large(request) ? memory_.reserve_large(bytes)
                                  : memory_.reserve_small(caller.tenant->id, bytes));
  } else {
    const Call call(request, std::move(caller), exchange->path, route->parameters);
    http::Response response = route->handle(call);
    if (request.method != "GET") supervisor_.wake();
    exchange->answer(std::move(response));
  }
}

void Api::take_events(const ExchangePtr& exchange, const Caller& caller,
                      RequestMemory::Reservation memory) {
  http::Request& request = exchange->request;
  if (const std::string_view encoding = request.header("Content-Encoding");
      !encoding.empty() && encoding != "identity") {
    throw Refusal(415, ErrorCode::invalid, "the body must not be compressed");
  }
  const std::size_t body_bytes = request.body.size();
  std::vector<NewEntry> entries =
      read_request(intake_, caller, request.headers, std::exchange(request.body, {}));
  memory.shrink_to(memory_for(body_bytes, entries.size()));
  exchange->memory.emplace(std::move(memory));
  intake_.submit(*caller.tenant, std::move(entries),
                 [exchange](const std::exception_ptr& failure, const Receipts& receipts) {
                   exchange->attempt([&] {
                     if (failure) std::rethrow_exception(failure);
                     exchange->answer(receipts_reply(receipts));
                   });
                 });
}

}  // namespace busway::service
