#include "bench/service_http.h"

#include <fmt/format.h>
#include <poll.h>

#include <list>

#include "base/text.h"
#include "base/thread.h"
#include "tests/support/waiting.h"

namespace busway::bench {
namespace {

struct Peer {
  rig::Socket socket;
  std::string input{};
};

std::string_view header_in(std::string_view message, std::string_view name) {
  const std::size_t start = message.find(name);
  if (start == std::string_view::npos) return {};
  message.remove_prefix(start + name.size());
  return take_until(message, '\r');
}

bool is_whole(std::string_view message) {
  const std::size_t head = message.find("\r\n\r\n");
  return head != std::string_view::npos &&
         message.size() >=
             head + 4 +
                 parse_number<std::size_t>(header_in(message, "Content-Length: ")).value_or(0);
}

// Waits for input, and calls `take` with each peer that then has a whole message. Drops those that
// have closed. True when the listener has a connection to accept.
template <class Function>
bool read_messages(std::list<Peer>& peers, int listener, Function take) {
  std::vector<pollfd> watched{{listener, POLLIN, 0}};
  for (const Peer& peer : peers) watched.push_back({peer.socket.descriptor(), POLLIN, 0});
  poll(watched.data(), watched.size(), 50);
  auto next = watched.begin();
  peers.remove_if([&](Peer& peer) {
    if ((++next)->revents == 0) return false;
    const std::string part = peer.socket.read();
    peer.input += part;
    if (is_whole(peer.input)) {
      take(peer);
      peer.input.clear();
    }
    return part.empty();
  });
  return watched.front().revents != 0;
}

}  // namespace

std::string post_request(std::string_view path, std::string_view headers, std::string_view body) {
  return fmt::format("POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\n{}Content-Length: {}\r\n\r\n{}", path,
                     headers, body.size(), body);
}

std::int64_t post_all(std::uint16_t port, const std::vector<std::string>& requests,
                      int connections) {
  std::list<Peer> peers;
  std::size_t sent = 0;
  while (std::ssize(peers) < connections && sent < requests.size())
    peers.emplace_back(Peer{rig::Socket::connect(port)}).socket.write(requests[sent++]);
  std::int64_t stored = 0;
  for (std::size_t answered = 0, open = peers.size(); answered < requests.size();) {
    read_messages(peers, -1, [&](const Peer& peer) {
      if (!peer.input.starts_with("HTTP/1.1 200"))
        throw std::runtime_error("a run is void: " + peer.input.substr(0, 400));
      if (sent < requests.size()) peer.socket.write(requests[sent++]);
      ++answered;
      for (std::size_t at = 0; (at = peer.input.find(R"("stored")", at + 1)) != std::string::npos;)
        ++stored;
    });
    if (peers.size() < open)
      throw std::runtime_error("a run is void: the service closed a connection");
  }
  return stored;
}

CountingReceiver::CountingReceiver()
    : thread_(
          start_thread("bench-receiver", [this](const std::stop_token& stop) { serve(stop); })) {}

void CountingReceiver::serve(const std::stop_token& stop) {
  std::list<Peer> peers;
  while (!stop.stop_requested()) {
    const bool has_caller = read_messages(peers, listener_.descriptor(), [&](const Peer& peer) {
      peer.socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
      count_ +=
          seen_.insert(TextHash()(header_in(peer.input, "X-Olivares-Delivery: "))).second ? 1 : 0;
    });
    for (pollfd caller{listener_.descriptor(), POLLIN, 0}; has_caller && poll(&caller, 1, 0) > 0;)
      peers.push_back({listener_.accept()});
  }
}

void CountingReceiver::await(std::int64_t deliveries) const {
  if (!rig::eventually([&] { return count_ >= deliveries; }, std::chrono::minutes(2))) {
    throw std::runtime_error(
        fmt::format("a run is void: {} of {} webhooks arrived", count(), deliveries));
  }
}

}  // namespace busway::bench
