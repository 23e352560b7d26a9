#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include <set>

#include "base/clock.h"
#include "base/fail.h"
#include "eventing/http/server.h"

// One connection of the server. Asio and Beast are slow to compile, so only server.cc includes
// this.
namespace busway::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using Failure = boost::system::error_code;
using Tcp = asio::ip::tcp;

inline constexpr std::uint32_t max_head_bytes = 64 * 1024;
/// For all bodies together. Small ones are not counted, and so never refused.
inline constexpr std::size_t body_budget = 3 * max_body_bytes;
inline constexpr std::size_t small_body = std::size_t{16} * 1024;

enum class Phase : std::uint8_t { idle, head, body, handling, writing, feeding, lingering };

inline Clock::duration time_allowed(Phase phase) {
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

class Session;

/// What the sessions of a server share. Only the server's thread uses it.
struct Commons {
  /// Cuts off the session that has been longest in its phase, of those that fit. False when none
  /// does.
  template <class Predicate>
  bool evict(Predicate fits);

  Handler handler;
  std::optional<asio::ssl::context> tls;
  std::set<std::shared_ptr<Session>> sessions;
  std::size_t body_bytes = 0;
  std::size_t free_feeds = 0;
  bool stopping = false;
};

// NOLINTBEGIN(misc-no-recursion): each call returns before its completion makes the next
class Session : public std::enable_shared_from_this<Session> {
  // A completion that goes on unless the operation failed or the session has been closed.
  template <class Function>
  auto then(Function next) {
    return [self = shared_from_this(), next = std::move(next)](Failure failure, auto... size) {
      if (failure || !self->socket_.is_open()) {
        self->close();
      } else {
        next(size...);
      }
    };
  }

 public:
  Session(Commons& commons, asio::io_context& context, Tcp::socket socket)
      : commons_(commons), context_(context), socket_(std::move(socket)) {}

  void start() {
    Failure ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    std::ignore = socket_.non_blocking(true, ignored);
    if (!commons_.tls) {
      begin_request();
      return;
    }
    enter(Phase::head);
    tls_.emplace(socket_, *commons_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, then([this] { begin_request(); }));
  }

  void close() {
    const std::shared_ptr<Session> self = shared_from_this();
    Failure ignored;
    std::ignore = socket_.close(ignored);
    hold(0);
    if (const std::shared_ptr<Feed> feed = std::exchange(feed_, nullptr)) {
      ++commons_.free_feeds;
      feed->cancel();
    }
    commons_.sessions.erase(self);
  }

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] bool is_fed() const { return feed_ != nullptr; }

 private:
  void enter(Phase phase) {
    phase_ = phase;
    since_ = Clock::now();
  }

  void hold(std::size_t bytes) {
    commons_.body_bytes -= held_;
    held_ = bytes > small_body ? bytes : 0;
    commons_.body_bytes += held_;
  }

  bool make_room() {
    const auto is_dawdling = [this](const Session& other) {
      return &other != this && other.held_ > 0 && other.phase_ != Phase::handling &&
             Clock::now() - other.since_ > 2s;
    };
    while (held_ > 0 && commons_.body_bytes > body_budget) {
      if (!commons_.evict(is_dawdling)) return false;
    }
    return true;
  }

  void read(std::function<void()> next) {
    const auto room = input_.prepare(
        phase_ == Phase::body || phase_ == Phase::lingering ? 4 * small_body : small_body / 4);
    auto done = then([this, next = std::move(next)](std::size_t size) {
      input_.commit(size);
      next();
    });
    tls_ ? tls_->async_read_some(room, std::move(done))
         : socket_.async_read_some(room, std::move(done));
  }

  void write(std::string head, std::string body, std::function<void()> next) {
    output_ = {std::move(head), std::move(body)};
    hold(output_[1].size());
    make_room();
    const std::array parts{asio::buffer(output_[0]), asio::buffer(output_[1])};
    auto done = then([this, next = std::move(next)](std::size_t) {
      std::array<std::string, 2>().swap(output_);
      hold(0);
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
    if (input_.capacity() > small_body) input_.shrink_to_fit();
    parse();
  }

  Failure parse_some() {
    try {
      Failure failure;
      input_.consume(parser_->put(input_.data(), failure));
      return failure;
    } catch (const std::length_error&) {
      // Beast holds a chunked body's trailer to no limit, and throws on a long field.
      return beast::http::error::header_limit;
    }
  }

  void parse() {
    while (input_.size() > 0 && !parser_->is_done()) {
      if (phase_ == Phase::idle) enter(Phase::head);
      const Failure failure = parse_some();
      if (failure == beast::http::error::need_more) break;
      if (failure) {
        refuse_unreadable(failure);
        return;
      }
      if (phase_ == Phase::head && parser_->is_header_done() && !parser_->is_done()) {
        enter(Phase::body);
        if (beast::iequals(parser_->get()[beast::http::field::expect], "100-continue")) {
          write("HTTP/1.1 100 Continue\r\n\r\n", {}, [this] { parse(); });
          return;
        }
      }
    }
    hold(parser_->get().body().size());
    if (input_.size() > 2 * max_head_bytes && !parser_->is_done()) {
      refuse_unreadable(beast::http::error::header_limit);
    } else if (!make_room()) {
      turn_away(503, "too many large requests are under way");
    } else if (parser_->is_done()) {
      dispatch();
    } else {
      read([this] { parse(); });
    }
  }

  void refuse_unreadable(Failure failure) {
    if (failure == beast::http::error::body_limit) {
      turn_away(413, "a request's body may be 32 MiB");
    } else if (failure == beast::http::error::header_limit) {
      turn_away(431, "a request's headers may be 64 KiB");
    } else {
      turn_away(400, "the request is not valid HTTP: " + failure.message());
    }
  }

  void turn_away(int status, std::string_view message) {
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
    commons_.handler(std::move(request), [self = shared_from_this()](Response response) {
      asio::post(self->context_,
                 [self, answer = std::move(response)]() mutable { self->send(std::move(answer)); });
    });
  }

  void send(Response response) {
    if (!socket_.is_open()) return;
    if (response.feed && (commons_.free_feeds == 0 || commons_.stopping))
      response = error_response(503, "too many event streams are open");
    keep_alive_ = keep_alive_ && !response.feed && !commons_.stopping;
    enter(Phase::writing);
    std::string head = head_of(response, keep_alive_);
    if (response.feed && !is_head_) {
      --commons_.free_feeds;
      feed_ = std::move(response.feed);
      discard_input();
    }
    write(std::move(head), is_head_ ? "" : std::move(response.body), [this] {
      if (feed_) {
        ask_feed();
      } else if (keep_alive_ && !commons_.stopping) {
        begin_request();
      } else {
        linger();
      }
    });
  }

  void ask_feed() {
    enter(Phase::feeding);
    feed_->next([self = shared_from_this()](std::optional<std::string> given) {
      asio::post(self->context_, [self, part = std::move(given)]() mutable {
        if (!part || !self->feed_) {
          self->close();
          return;
        }
        self->enter(Phase::writing);
        self->write({}, *std::move(part), [session = self.get()] { session->ask_feed(); });
      });
    });
  }

  // Closing with unread input resets the connection, and the client may then never see the answer.
  void linger() {
    enter(Phase::lingering);
    Failure ignored;
    std::ignore = socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    discard_input();
  }

  void discard_input() {
    input_.clear();
    read([this] { discard_input(); });
  }

  Commons& commons_;
  asio::io_context& context_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  beast::flat_buffer input_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  std::array<std::string, 2> output_;
  std::shared_ptr<Feed> feed_;
  Phase phase_ = Phase::idle;
  Clock::time_point since_ = Clock::now();
  std::size_t held_ = 0;
  bool keep_alive_ = false;
  bool is_head_ = false;
};
// NOLINTEND(misc-no-recursion)

template <class Predicate>
bool Commons::evict(Predicate fits) {
  Session* oldest = nullptr;
  for (const std::shared_ptr<Session>& session : sessions) {
    if (fits(*session) && (oldest == nullptr || session->since() < oldest->since()))
      oldest = session.get();
  }
  if (oldest != nullptr) oldest->close();
  return oldest != nullptr;
}

}  // namespace busway::http
