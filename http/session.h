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

#include <map>
#include <set>

#include "base/clock.h"
#include "base/fail.h"
#include "http/server.h"
#include "service/memory_budget.h"

// One connection of the server. Asio and Beast are slow to compile, so only server.cc includes
// this.
namespace busway::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using Failure = boost::system::error_code;
using Tcp = asio::ip::tcp;

inline constexpr std::uint32_t max_head_bytes = 64 * 1024;
/// For the headers and bodies of all requests together. Small requests are not counted, and so
/// never refused.
inline constexpr std::size_t request_budget = 3 * max_body_bytes;
/// For all answers and parts of feeds that wait for their clients to read them.
inline constexpr std::size_t answer_budget = 2 * max_body_bytes;
/// For answers that other threads have made, and the server's thread has yet to take.
inline constexpr std::size_t handover_budget = max_body_bytes / 2;
/// The kernel would otherwise take several MiB for each client that does not read.
inline constexpr int most_unsent_bytes = 32 * 1024;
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

/// About how much memory the parsed request line and headers take.
inline std::size_t memory_of(const beast::http::request_header<>& head) {
  constexpr std::size_t bytes_per_field = 96;
  std::size_t bytes = head.target().size();
  for (const auto& field : head)
    bytes += bytes_per_field + field.name_string().size() + field.value().size();
  return bytes;
}

class Session;

/// What the sessions of a server share. Only the server's thread uses it, apart from `handover`.
struct Commons {
  /// Cuts off the session that has been longest in its phase, of those that fit. False when none
  /// does.
  template <class Predicate>
  bool evict(Predicate fits);
  /// Adds up `weight` for each party. If the largest sum is above `floor`, cuts off that party's
  /// session that has been longest in its phase, of those that have weight, and returns true.
  template <class Weight>
  bool evict_from_heaviest_party(Weight weight, std::size_t floor = 0);

  service::MemoryBudget& handover;
  Handler handler{};
  std::optional<asio::ssl::context> tls{};
  std::set<std::shared_ptr<Session>> sessions{};
  std::size_t request_bytes = 0;
  std::size_t answer_bytes = 0;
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

  // Runs a function that holds so many bytes on the server's thread. Other threads wait here when
  // they make large answers faster than that thread takes them.
  template <class Function>
  void hand_over(std::size_t bytes, Function run) {
    if (bytes <= small_body || context_.get_executor().running_in_this_thread()) {
      asio::post(context_, std::move(run));
      return;
    }
    asio::post(context_, [memory = commons_.handover.reserve(bytes),
                          run = std::move(run)]() mutable { run(); });
  }

 public:
  Session(Commons& commons, asio::io_context& context, Tcp::socket socket)
      : commons_(commons), context_(context), socket_(std::move(socket)) {}

  void start() {
    Failure ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    std::ignore = socket_.non_blocking(true, ignored);
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent_bytes,
               sizeof most_unsent_bytes);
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
    hold_answer(0);
    if (const std::shared_ptr<Feed> feed = std::exchange(feed_, nullptr)) {
      ++commons_.free_feeds;
      feed->cancel();
    }
    commons_.sessions.erase(self);
  }

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] bool is_fed() const { return feed_ != nullptr; }
  /// Sessions whose last requests had the same Authorization header are of one party.
  [[nodiscard]] std::size_t party() const { return party_; }

 private:
  void enter(Phase phase) {
    phase_ = phase;
    since_ = Clock::now();
  }

  void hold(std::size_t bytes) {
    commons_.request_bytes -= held_;
    held_ = bytes > small_body ? bytes : 0;
    commons_.request_bytes += held_;
  }

  void hold_answer(std::size_t bytes) {
    commons_.answer_bytes += bytes - std::exchange(answer_bytes_, bytes);
  }

  void make_room_for_answer() {
    const auto bytes_of_others = [this](const Session& other) {
      return &other == this ? 0 : other.answer_bytes_;
    };
    while (commons_.answer_bytes > answer_budget) {
      if (!commons_.evict_from_heaviest_party(bytes_of_others)) return;
    }
  }

  // When all places are taken, a party that has more than its share gives one up.
  bool make_room_for_feed() {
    if (commons_.free_feeds > 0) return true;
    const std::size_t own = std::ranges::count_if(commons_.sessions, [this](const auto& other) {
      return other->party_ == party_ && other->is_fed();
    });
    return commons_.evict_from_heaviest_party(
        [](const Session& other) { return other.is_fed() ? 1U : 0U; }, own + 1);
  }

  bool make_room() {
    const auto is_dawdling = [this](const Session& other) {
      return &other != this && other.held_ > 0 && other.phase_ != Phase::handling &&
             Clock::now() - other.since_ > 2s;
    };
    while (held_ > 0 && commons_.request_bytes > request_budget) {
      if (!commons_.evict(is_dawdling)) return false;
    }
    return true;
  }

  void read(std::function<void()> next) {
    // The buffer grows with what is counted, so that uncounted connections stay small.
    const auto room = input_.prepare(std::clamp(held_, small_body / 4, 4 * small_body));
    auto done = then([this, next = std::move(next)](std::size_t size) {
      input_.commit(size);
      next();
    });
    tls_ ? tls_->async_read_some(room, std::move(done))
         : socket_.async_read_some(room, std::move(done));
  }

  void write(std::string head, std::string body, std::function<void()> next) {
    output_ = {std::move(head), std::move(body)};
    hold_answer(output_[1].size());
    make_room_for_answer();
    const std::array parts{asio::buffer(output_[0]), asio::buffer(output_[1])};
    auto done = then([this, next = std::move(next)](std::size_t) {
      std::array<std::string, 2>().swap(output_);
      hold_answer(0);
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
          hold(head_bytes_);
          write("HTTP/1.1 100 Continue\r\n\r\n", {}, [this] { parse(); });
          return;
        }
      }
    }
    hold(input_.size() + head_bytes_ + parser_->get().body().size());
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
    parser_.reset();
    party_ = std::hash<std::string_view>()(request.header("Authorization"));
    commons_.handler(std::move(request), [self = shared_from_this()](Response response) {
      const std::size_t bytes = response.body.size();
      self->hand_over(
          bytes, [self, answer = std::move(response)]() mutable { self->send(std::move(answer)); });
    });
  }

  void send(Response response) {
    if (!socket_.is_open()) return;
    hold(0);
    if (response.feed && (commons_.stopping || !make_room_for_feed()))
      response = error_response(503, "too many event streams are open");
    keep_alive_ = keep_alive_ && !response.feed && !commons_.stopping;
    if (!keep_alive_) input_.clear();
    if (input_.capacity() > small_body) input_.shrink_to_fit();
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
      const std::size_t bytes = given ? given->size() : 0;
      self->hand_over(bytes, [self, part = std::move(given)]() mutable {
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
  std::size_t party_ = 0;
  std::size_t head_bytes_ = 0;
  // Its shares of request_budget and answer_budget.
  std::size_t held_ = 0;
  std::size_t answer_bytes_ = 0;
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

template <class Weight>
bool Commons::evict_from_heaviest_party(Weight weight, std::size_t floor) {
  std::map<std::size_t, std::size_t> sums;
  for (const std::shared_ptr<Session>& session : sessions)
    sums[session->party()] += weight(*session);
  const auto heaviest =
      std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; });
  return heaviest != sums.end() && heaviest->second > floor && evict([&](const Session& session) {
           return session.party() == heaviest->first && weight(session) > 0;
         });
}

}  // namespace busway::http
