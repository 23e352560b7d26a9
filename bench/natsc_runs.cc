// The nats.c baseline, tuned: asynchronous publishes with 4,000 in flight and message IDs, and
// pulls of 1,000 with one acknowledgement for each pull. It borrows Busway's encoder, which is
// faster than generated Protocol Buffers code, so that only the transport is compared.

#include <nats/nats.h>

#include <atomic>
#include <deque>
#include <span>

#include "base/uuid.h"
#include "bench/runs.h"
#include "bus/event/event_wire.h"
#include "tests/support/waiting.h"

namespace busway::bench {
namespace {

constexpr int publishes_in_flight = 4000;
constexpr int messages_per_pull = 1000;
constexpr std::int64_t timeout_ms = 60'000;

void require(natsStatus status) {
  if (status != NATS_OK)
    throw std::runtime_error(std::string("nats.c: ") + nats_GetLastError(nullptr));
}

class Client {
 public:
  explicit Client(const std::string& address) {
    require(natsConnection_ConnectTo(&connection_, address.substr(0, address.rfind('/')).c_str()));
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = timeout_ms;
    options.PublishAsync.MaxPending = publishes_in_flight;
    options.PublishAsync.StallWait = timeout_ms;
    require(natsConnection_JetStream(&context_, connection_, &options));
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    natsConnection_Close(connection_);
    natsSubscription_Destroy(subscription_);
    jsCtx_Destroy(context_);
    natsConnection_Destroy(connection_);
  }

  // The settings of Busway's own stream.
  void create_stream(const std::string& name) {
    const std::string subjects = name + ".>";
    const char* subject_list = subjects.c_str();
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name.c_str();
    config.Subjects = &subject_list;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.Discard = js_DiscardNew;
    config.MaxBytes = std::int64_t{4} << 30;
    config.Replicas = 3;
    if (js_AddStream(nullptr, context_, &config, nullptr, nullptr) == NATS_OK) return;
    config.Replicas = 1;
    require(js_AddStream(nullptr, context_, &config, nullptr, nullptr));
  }

  void delete_stream(const std::string& name) {
    require(js_DeleteStream(context_, name.c_str(), nullptr, nullptr));
  }

  void subscribe(const std::string& stream, const std::string& durable) {
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Config.AckPolicy = js_AckAll;
    options.Config.MaxAckPending = 20'000;
    jsConsumerConfig& config = options.Config;
    const std::string filter = stream + ".>";
    config.Durable = durable.c_str();
    config.FilterSubject = filter.c_str();
    require(js_AddConsumer(nullptr, context_, stream.c_str(), &config, nullptr, nullptr));
    jsSubOptions binding;
    jsSubOptions_Init(&binding);
    binding.Stream = stream.c_str();
    binding.Consumer = durable.c_str();
    require(js_PullSubscribe(&subscription_, context_, filter.c_str(), durable.c_str(), nullptr,
                             &binding, nullptr));
  }

  void publish_all(const std::string& stream, const Load& load, int publisher) {
    std::string subject;
    std::string id;
    produce(load, publisher, [&](const Envelope& envelope, const Payload& payload) {
      const Event event = EventWire::encode(envelope, payload, Destination::bus);
      subject.assign(stream).append(".").append(event.type());
      id = event.id();
      jsPubOptions options;
      jsPubOptions_Init(&options);
      options.MsgId = id.c_str();
      require(js_PublishAsync(context_, subject.c_str(), event.protobuf().data(),
                              static_cast<int>(event.protobuf().size()), &options));
    });
    require(js_PublishAsyncComplete(context_, nullptr));
  }

  void consume_all(Checker& checker) {
    while (!checker.has_all()) {
      natsMsgList list{};
      require(natsSubscription_Fetch(&list, subscription_, messages_per_pull, timeout_ms, nullptr));
      for (natsMsg* message : std::span(list.Msgs, list.Count)) {
        checker.take(EventWire::view(
            {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))}));
      }
      natsMsg* last = list.Msgs[list.Count - 1];
      require(checker.has_all() ? natsMsg_AckSync(last, nullptr, nullptr)
                                : natsMsg_Ack(last, nullptr));
      natsMsgList_Destroy(&list);
    }
  }

 private:
  natsConnection* connection_ = nullptr;
  jsCtx* context_ = nullptr;
  natsSubscription* subscription_ = nullptr;
};

}  // namespace

double run_natsc(const std::string& address, const Load& load) {
  const std::string stream = "natsc-" + random_token();
  Client publisher(address);
  publisher.create_stream(stream);
  std::deque<Checker> checkers(load.subscribers, Checker(load));
  std::deque<Client> subscribers;
  for (int i = 0; i < load.subscribers; ++i) {
    subscribers.emplace_back(address).subscribe(stream, "s" + std::to_string(i));
  }
  const rig::Stopwatch stopwatch;
  in_parallel(load.subscribers + load.publishers, [&](int i) {
    if (i < load.subscribers) {
      subscribers[i].consume_all(checkers[i]);
    } else {
      publisher.publish_all(stream, load, i - load.subscribers);
    }
  });
  const double seconds = stopwatch.seconds();
  publisher.delete_stream(stream);
  for (const Checker& checker : checkers) checker.require_all_in_order();
  return double(load.total()) / seconds;
}

}  // namespace busway::bench
