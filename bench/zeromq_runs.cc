// The ZeroMQ baseline: inproc sockets that lose nothing, a socket and a thread for each client, an
// event a message, and queues as long as Busway's. It borrows Busway's encoder.

#include <zmq.h>

#include "bench/runs.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::bench {
namespace {

int require(int result) {
  if (result < 0) throw std::runtime_error(std::string("ZeroMQ: ") + zmq_strerror(zmq_errno()));
  return result;
}

class Socket {
 public:
  Socket(void* context, int type) : socket_(zmq_socket(context, type), zmq_close) {
    require(socket_ ? 0 : -1);
    const auto queue_events = static_cast<int>(SubscribeOptions().queue_events);
    set(ZMQ_SNDHWM, queue_events);
    set(ZMQ_RCVHWM, queue_events);
    set(ZMQ_LINGER, 0);
  }

  void set(int option, int value) const {
    require(zmq_setsockopt(get(), option, &value, sizeof value));
  }
  [[nodiscard]] void* get() const { return socket_.get(); }

 private:
  std::unique_ptr<void, int (*)(void*)> socket_;
};

std::string endpoint(int subscriber) { return "inproc://s" + std::to_string(subscriber); }

// One socket that shares each message among the subscribers, or a socket for each of them.
std::vector<Socket> connect_publisher(void* context, Sockets kind, int subscribers) {
  std::vector<Socket> sockets;
  if (kind == Sockets::pub_sub) {
    sockets.emplace_back(context, ZMQ_XPUB).set(ZMQ_XPUB_NODROP, 1);
    sockets.back().set(ZMQ_XPUB_VERBOSE, 1);
  }
  for (int i = 0; i < subscribers; ++i) {
    if (kind == Sockets::push_pull) sockets.emplace_back(context, ZMQ_PUSH);
    require(zmq_connect(sockets.back().get(), endpoint(i).c_str()));
  }
  return sockets;
}

// What is sent before a subscription has reached its publisher is lost.
void await_subscription(const Socket& subscriber, const std::vector<std::vector<Socket>>& all) {
  require(zmq_setsockopt(subscriber.get(), ZMQ_SUBSCRIBE, "", 0));
  // Asking makes the socket attach the publishers that have connected.
  zmq_pollitem_t item{subscriber.get(), 0, ZMQ_POLLIN, 0};
  require(zmq_poll(&item, 1, 0));
  char subscription = 0;
  for (const auto& sockets : all) require(zmq_recv(sockets[0].get(), &subscription, 1, 0));
}

void consume(const Socket& socket, Checker& checker) {
  zmq_msg_t message;
  zmq_msg_init(&message);
  while (checker.missing() > 0) {
    const std::size_t size = require(zmq_msg_recv(&message, socket.get(), 0));
    checker.take(EventAccess::view({static_cast<const char*>(zmq_msg_data(&message)), size}));
  }
  zmq_msg_close(&message);
}

}  // namespace

Sample run_zeromq(Sockets sockets, const Load& load) {
  const std::unique_ptr<void, int (*)(void*)> context(zmq_ctx_new(), zmq_ctx_term);
  require(zmq_ctx_set(context.get(), ZMQ_IO_THREADS, 0));
  std::vector<Socket> subscribers;
  for (int i = 0; i < load.subscribers; ++i) {
    subscribers.emplace_back(context.get(), sockets == Sockets::pub_sub ? ZMQ_SUB : ZMQ_PULL);
    require(zmq_bind(subscribers.back().get(), endpoint(i).c_str()));
  }
  std::vector<std::vector<Socket>> publishers(load.publishers);
  for (auto& own : publishers) own = connect_publisher(context.get(), sockets, load.subscribers);
  if (sockets == Sockets::pub_sub) {
    for (const Socket& subscriber : subscribers) await_subscription(subscriber, publishers);
  }
  Traffic traffic(load);
  traffic.start();
  in_parallel(load.subscribers + load.publishers, [&](int i) {
    if (i < load.subscribers) {
      consume(subscribers[i], traffic.checker(i));
      return;
    }
    const int publisher = i - load.subscribers;
    traffic.produce(publisher, [&](const Envelope& envelope, const Payload& payload) {
      const Event event = encode_event(envelope, payload, Destination::bus);
      for (const Socket& socket : publishers[publisher]) {
        require(zmq_send(socket.get(), event.protobuf().data(), event.protobuf().size(), 0));
      }
    });
  });
  return traffic.finish();
}

}  // namespace busway::bench
