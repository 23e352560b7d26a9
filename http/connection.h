#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <map>
#include <set>

#include "base/clock.h"
#include "base/fail.h"
#include "base/memory_budget.h"
#include "http/server.h"

// One connection of the server. Asio and Beast are slow to compile, so only server.cc includes
// this.
namespace busway::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using SystemError = boost::system::error_code;
using Tcp = asio::ip::tcp;

inline constexpr std::uint32_t max_head_bytes = 64 * 1024;
/// The limit on the headers and bodies of all requests together. Small requests are not counted,
/// so they are never refused.
inline constexpr std::size_t request_budget = 3 * max_body_bytes;
/// The limit on all responses and feed parts that wait for their clients to read them.
inline constexpr std::size_t response_budget = 2 * max_body_bytes;
/// The limit on responses that other threads have made and the server's thread has yet to take.
inline constexpr std::size_t handover_budget = max_body_bytes / 2;
/// Without this limit, the kernel buffers several MiB for each client that does not read.
inline constexpr int max_unsent_bytes = 32 * 1024;
inline constexpr std::size_t small_body_bytes = std::size_t{16} * 1024;

enum class Phase : std::uint8_t { idle, head, body, handling, writing, streaming, lingering };

inline Clock::duration timeout_of(Phase phase) {
  switch (phase) {
    case Phase::head: return 10s;
    case Phase::lingering: return 5s;
    case Phase::idle: return 75s;
    case Phase::body:
    case Phase::writing: return 120s;
    default: return Clock::duration::max();
  }
}

inline std::string head_of(const Response& response, bool keep_alive) {
  const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                                 std::string_view(reason.data(), reason.size()),
                                 keep_alive ? "keep-alive" : "close");
  if (response.status != 204)
    head.append("Content-Type: ").append(response.content_type).append("\r\n");
  if (response.status != 204 && !response.feed)
    fmt::format_to(std::back_inserter(head), "Content-Length: {}\r\n", response.body.size());
  for (const auto& [name, value] : response.headers)
    head.append(name).append(": ").append(value).append("\r\n");
  return head + "\r\n";
}

/// About how much memory the parsed request line and headers take.
inline std::size_t memory_of(const beast::http::request_header<>& head) {
  constexpr std::size_t bytes_per_field = 96;
  std::size_t bytes = head.target().size();
  for (const auto& field : head)
    bytes += bytes_per_field + field.name_string().size() + field.value().size();
  return bytes;
}

class Connection;

/// The open connections of a server and the limits that they share. Only the server's thread uses
/// it, apart from `handover`.
struct ConnectionPool {
  /// Closes the matching connection that has been longest in its phase. Returns false if none
  /// matches.
  template <class Predicate>
  bool evict(Predicate matches);
  /// Adds up `weight` expired the connections of each API key. If the largest sum is above `floor`,
  /// evicts one of that key's connections whose weight is not 0, and returns true.
  template <class Weight>
  bool evict_from_heaviest_key(Weight weight, std::size_t floor = 0);

  MemoryBudget& handover;
  Handler handler{};
  std::optional<asio::ssl::context> tls{};
  std::set<std::shared_ptr<Connection>> connections{};
  std::size_t request_bytes = 0;
  std::size_t response_bytes = 0;
  std::size_t free_feed_slots = 0;
  bool stopping = false;
};

// NOLINTBEGIN(misc-no-recursion): each call returns before its completion makes the next
class Connection : public std::enable_shared_from_this<Connection> {
  // Makes a completion handler that calls `next`, unless the operation failed or the connection has
  // been closed.
  template <class Function>
  auto then(Function next) {
    return [self = shared_from_this(), next = std::move(next)](SystemError failure, auto... size) {
      if (failure || !self->socket_.is_open()) {
        self->close();
      } else {
        next(size...);
      }
    };
  }

  // Runs a function, which holds `bytes` of memory, on the server's thread. Other threads wait here
  // when they make large responses faster than that thread takes them.
  template <class Function>
  void post_to_server_thread(std::size_t bytes, Function run) {
    if (bytes <= small_body_bytes || context_.get_executor().running_in_this_thread()) {
      asio::post(context_, std::move(run));
      return;
    }
    asio::post(context_,
               [memory = pool_.handover.reserve(bytes), run = std::move(run)]() mutable { run(); });
  }

 public:
  Connection(ConnectionPool& pool, asio::io_context& context, Tcp::socket socket)
      : pool_(pool), context_(context), socket_(std::move(socket)) {}

  void start() {
    SystemError ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    std::ignore = socket_.non_blocking(true, ignored);
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &max_unsent_bytes,
               sizeof max_unsent_bytes);
    if (!pool_.tls) {
      begin_request();
      return;
    }
    enter(Phase::head);
    tls_.emplace(socket_, *pool_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, then([this] { begin_request(); }));
  }

  void close() {
    const std::shared_ptr<Connection> self = shared_from_this();
    SystemError ignored;
    std::ignore = socket_.close(ignored);
    set_request_bytes(0);
    set_response_bytes(0);
    if (const std::shared_ptr<Feed> feed = std::exchange(feed_, nullptr)) {
      ++pool_.free_feed_slots;
      feed->cancel();
    }
    pool_.connections.erase(self);
  }

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] bool is_streaming() const { return feed_ != nullptr; }
  /// A hash of the last request's Authorization header. It tells which connections share a key.
  [[nodiscard]] std::size_t key_hash() const { return key_hash_; }

 private:
  void enter(Phase phase) {
    phase_ = phase;
    since_ = Clock::now();
  }

  void set_request_bytes(std::size_t bytes) {
    pool_.request_bytes -= request_bytes_;
    request_bytes_ = bytes > small_body_bytes ? bytes : 0;
    pool_.request_bytes += request_bytes_;
  }

  void set_response_bytes(std::size_t bytes) {
    pool_.response_bytes += bytes - std::exchange(response_bytes_, bytes);
  }

  void evict_for_response() {
    const auto bytes_of_others = [this](const Connection& other) {
      return &other == this ? 0 : other.response_bytes_;
    };
    while (pool_.response_bytes > response_budget) {
      if (!pool_.evict_from_heaviest_key(bytes_of_others)) return;
    }
  }

  // When all feed slots are taken, a key that has more than its share loses one.
  bool evict_for_feed() {
    if (pool_.free_feed_slots > 0) return true;
    const std::size_t own = std::ranges::count_if(pool_.connections, [this](const auto& other) {
      return other->key_hash_ == key_hash_ && other->is_streaming();
    });
    return pool_.evict_from_heaviest_key(
        [](const Connection& other) { return other.is_streaming() ? 1U : 0U; }, own + 1);
  }

  bool evict_for_request() {
    const auto is_slow = [this](const Connection& other) {
      return &other != this && other.request_bytes_ > 0 && other.phase_ != Phase::handling &&
             Clock::now() - other.since_ > 2s;
    };
    while (request_bytes_ > 0 && pool_.request_bytes > request_budget) {
      if (!pool_.evict(is_slow)) return false;
    }
    return true;
  }

  void read(std::function<void()> next) {
    // Only requests that count against the budget get a large buffer, so other connections stay
    // small.
    const auto space =
        input_.prepare(std::clamp(request_bytes_, small_body_bytes / 4, 4 * small_body_bytes));
    auto done = then([this, next = std::move(next)](std::size_t size) {
      input_.commit(size);
      next();
    });
    tls_ ? tls_->async_read_some(space, std::move(done))
         : socket_.async_read_some(space, std::move(done));
  }

  void write(std::string head, std::string body, std::function<void()> next) {
    output_ = {std::move(head), std::move(body)};
    set_response_bytes(output_[1].size());
    evict_for_response();
    const std::array parts{asio::buffer(output_[0]), asio::buffer(output_[1])};
    auto done = then([this, next = std::move(next)](std::size_t) {
      std::array<std::string, 2>().swap(output_);
      set_response_bytes(0);
      next();
    });
    tls_ ? asio::async_write(*tls_, parts, std::move(done))
         : asio::async_write(socket_, parts, std::move(done));
  }

  void begin_request() {
    enter(Phase::idle);
    parser_.emplace();
    parser_->header_limit(max_head_bytes);
    parser_->body_limit(max_body_bytes);
    head_bytes_ = 0;
    parse();
  }

  SystemError parse_some() {
    try {
      SystemError failure;
      input_.consume(parser_->put(input_.data(), failure));
      return failure;
    } catch (const std::length_error&) {
      // Beast does not apply the header limit to a chunked body's trailer, and throws on a long
      // field.
      return beast::http::error::header_limit;
    }
  }

  void parse() {
    while (input_.size() > 0 && !parser_->is_done()) {
      if (phase_ == Phase::idle) enter(Phase::head);
      const SystemError failure = parse_some();
      if (phase_ == Phase::head) head_bytes_ = memory_of(parser_->get());
      if (failure == beast::http::error::need_more) break;
      if (failure) {
        refuse_unreadable(failure);
        return;
      }
      if (phase_ == Phase::head && parser_->is_header_done()) {
        enter(Phase::body);
        if (!parser_->is_done() &&
            beast::iequals(parser_->get()[beast::http::field::expect], "100-continue")) {
          set_request_bytes(head_bytes_);
          write("HTTP/1.1 100 Continue\r\n\r\n", {}, [this] { parse(); });
          return;
        }
      }
    }
    set_request_bytes(input_.size() + head_bytes_ + parser_->get().body().size());
    if (input_.size() > 2 * max_head_bytes && !parser_->is_done()) {
      refuse_unreadable(beast::http::error::header_limit);
    } else if (!evict_for_request()) {
      send_error(503, "too many large requests are under way");
    } else if (parser_->is_done()) {
      dispatch();
    } else {
      read([this] { parse(); });
    }
  }

  void refuse_unreadable(SystemError failure) {
    if (failure == beast::http::error::body_limit) {
      send_error(413, "a request's body may be 32 MiB");
    } else if (failure == beast::http::error::header_limit) {
      send_error(431, "a request's headers may be 64 KiB");
    } else {
      send_error(400, "the request is not valid HTTP: " + failure.message());
    }
  }

  void send_error(int status, std::string_view message) {
    parser_.reset();
    keep_alive_ = is_head_ = false;
    send(error_response(status, message));
  }

  void dispatch() {
    enter(Phase::handling);
    keep_alive_ = parser_->keep_alive();
    auto& message = parser_->get();
    is_head_ = message.method() == beast::http::verb::head;
    Request request{is_head_ ? "GET" : std::string(message.method_string()),
                    std::string(message.target()),
                    {},
                    std::move(message.body())};
    request.headers.reserve(8);
    for (const auto& field : message)
      request.headers.emplace_back(field.name_string(), field.value());
    parser_.reset();
    key_hash_ = std::hash<std::string_view>()(request.header("Authorization"));
    pool_.handler(std::move(request), [self = shared_from_this()](Response response) {
      const std::size_t bytes = response.body.size();
      self->post_to_server_thread(
          bytes, [self, ready = std::move(response)]() mutable { self->send(std::move(ready)); });
    });
  }

  [[nodiscard]] bool has_client_left() {
    pollfd state{.fd = socket_.native_handle(), .events = POLLRDHUP, .revents = 0};
    return !socket_.is_open() || poll(&state, 1, 0) > 0;
  }

  void send(Response response) {
    if (response.if_client_has_left && has_client_left()) {
      close();
      response.if_client_has_left();
    }
    if (!socket_.is_open()) return;
    set_request_bytes(0);
    if (response.feed && (pool_.stopping || !evict_for_feed()))
      response = error_response(503, "too many event streams are open");
    keep_alive_ = keep_alive_ && !response.feed && !pool_.stopping;
    if (!keep_alive_) input_.clear();
    if (input_.capacity() > small_body_bytes) input_.shrink_to_fit();
    enter(Phase::writing);
    std::string head = head_of(response, keep_alive_);
    if (response.feed && !is_head_) {
      --pool_.free_feed_slots;
      feed_ = std::move(response.feed);
      discard_input();
    }
    write(std::move(head), is_head_ ? "" : std::move(response.body), [this] {
      if (feed_) {
        request_next_part();
      } else if (keep_alive_ && !pool_.stopping) {
        begin_request();
      } else {
        linger();
      }
    });
  }

  void request_next_part() {
    enter(Phase::streaming);
    feed_->next([self = shared_from_this()](std::optional<std::string> given) {
      const std::size_t bytes = given ? given->size() : 0;
      self->post_to_server_thread(bytes, [self, part = std::move(given)]() mutable {
        if (!part || !self->feed_) {
          self->close();
          return;
        }
        self->enter(Phase::writing);
        self->write({}, *std::move(part),
                    [connection = self.get()] { connection->request_next_part(); });
      });
    });
  }

  // Closing with unread input resets the connection, and the client may then never see the
  // response.
  void linger() {
    enter(Phase::lingering);
    SystemError ignored;
    std::ignore = socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    discard_input();
  }

  void discard_input() {
    input_.clear();
    read([this] { discard_input(); });
  }

  ConnectionPool& pool_;
  asio::io_context& context_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  beast::flat_buffer input_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  std::array<std::string, 2> output_;
  std::shared_ptr<Feed> feed_;
  Phase phase_ = Phase::idle;
  Clock::time_point since_ = Clock::now();
  std::size_t key_hash_ = 0;
  std::size_t head_bytes_ = 0;
  // This connection's shares of request_budget and response_budget.
  std::size_t request_bytes_ = 0;
  std::size_t response_bytes_ = 0;
  bool keep_alive_ = false;
  bool is_head_ = false;
};
// NOLINTEND(misc-no-recursion)

template <class Predicate>
bool ConnectionPool::evict(Predicate matches) {
  Connection* oldest = nullptr;
  for (const std::shared_ptr<Connection>& connection : connections) {
    if (matches(*connection) && (oldest == nullptr || connection->since() < oldest->since()))
      oldest = connection.get();
  }
  if (oldest != nullptr) oldest->close();
  return oldest != nullptr;
}

template <class Weight>
bool ConnectionPool::evict_from_heaviest_key(Weight weight, std::size_t floor) {
  std::map<std::size_t, std::size_t> sums;
  for (const std::shared_ptr<Connection>& connection : connections)
    sums[connection->key_hash()] += weight(*connection);
  const auto heaviest =
      std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; });
  return heaviest != sums.end() && heaviest->second > floor &&
         evict([&](const Connection& connection) {
           return connection.key_hash() == heaviest->first && weight(connection) > 0;
         });
}

}  // namespace busway::http
