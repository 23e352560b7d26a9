// The nats.c baseline, tuned for each load. For throughput it has asynchronous publishes with 4,000
// in flight and message IDs, and pulls of 1,000 with one acknowledgement for each pull. For latency
// it has SetSendAsap and a push consumer. It borrows Busway's encoder, which is faster than
// generated Protocol Buffers code, so that only the transport is compared.

#include <deque>
#include <fstream>
#include <span>

#include "base/uuid.h"
#include "bench/natsc.h"
#include "bench/orders.h"
#include "bench/runs.h"
#include "bus/encoding/encode.h"
#include "bus/event/event_access.h"

namespace busway::bench {
namespace {

constexpr std::int64_t timeout_ms = 60'000;

std::string_view data_of(natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

class Client {
 public:
  Client(const std::string& address, std::string stream, const Load& load)
      : stream_(std::move(stream)), load_(load) {
    natsOptions* options = nullptr;
    require(natsOptions_Create(&options));
    const std::unique_ptr<natsOptions, void (*)(natsOptions*)> owner(options, natsOptions_Destroy);
    require(natsOptions_SetURL(options, address.substr(0, address.find_last_of('/')).c_str()));
    require(natsOptions_SetSendAsap(options, load.rate > 0));
    require(natsConnection_Connect(&connection_, options));
    jsOptions settings;
    jsOptions_Init(&settings);
    settings.Wait = timeout_ms;
    settings.PublishAsync.MaxPending = at_most(4000);
    settings.PublishAsync.StallWait = timeout_ms;
    require(natsConnection_JetStream(&context_, connection_, &settings));
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    natsConnection_Close(connection_);
    natsSubscription_Destroy(subscription_);
    jsCtx_Destroy(context_);
    natsConnection_Destroy(connection_);
  }

  void create_stream() { add_stream(context_, stream_, filter_); }
  void delete_stream() { require(js_DeleteStream(context_, stream_.c_str(), nullptr, nullptr)); }

  void subscribe(const std::string& durable, const std::string& channel = ">") {
    const std::string filter = stream_ + '.' + channel;
    const std::string inbox = "_INBOX." + random_token();
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.AckPolicy = js_AckAll;
    config.MaxAckPending = 20'000;
    config.Durable = durable.c_str();
    config.FilterSubject = filter.c_str();
    if (load_.rate > 0) config.DeliverSubject = inbox.c_str();
    require(js_AddConsumer(nullptr, context_, stream_.c_str(), &config, nullptr, nullptr));
    jsSubOptions binding;
    jsSubOptions_Init(&binding);
    binding.Stream = stream_.c_str();
    binding.Consumer = durable.c_str();
    require(load_.rate > 0 ? js_SubscribeSync(&subscription_, context_, filter.c_str(), nullptr,
                                              &binding, nullptr)
                           : js_PullSubscribe(&subscription_, context_, filter.c_str(),
                                              durable.c_str(), nullptr, &binding, nullptr));
  }

  /// May be called from any thread.
  void publish(std::string_view channel, std::string_view id, std::string_view data) {
    thread_local std::string subject;
    thread_local std::string message_id;
    subject.assign(stream_).append(".").append(channel);
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = message_id.assign(id).c_str();
    const auto size = static_cast<int>(data.size());
    require(
        load_.confirmed
            ? js_Publish(nullptr, context_, subject.c_str(), data.data(), size, &options, nullptr)
            : js_PublishAsync(context_, subject.c_str(), data.data(), size, &options));
  }

  void flush() { require(js_PublishAsyncComplete(context_, nullptr)); }

  /// Calls `take` with each message's data, for all of the load or for `count` messages.
  template <class Function>
  void consume(Function take, std::optional<std::int64_t> count = {}) {
    for (std::int64_t left = count.value_or(load_.total()); left > 0;) {
      const Messages messages(*this, static_cast<int>(std::min(left, at_most(1000))));
      for (natsMsg* message : messages.all()) take(data_of(message));
      left -= std::ssize(messages.all());
      natsMsg* last = messages.all().back();
      require(left == 0 ? natsMsg_AckSync(last, nullptr, nullptr) : natsMsg_Ack(last, nullptr));
    }
  }

 private:
  /// The next pull's messages, or the next pushed one.
  class Messages {
   public:
    Messages(const Client& client, int most) {
      require(
          client.load_.rate > 0
              ? natsSubscription_NextMsg(&pushed_, client.subscription_, timeout_ms)
              : natsSubscription_Fetch(&pulled_, client.subscription_, most, timeout_ms, nullptr));
    }
    Messages(const Messages&) = delete;
    Messages& operator=(const Messages&) = delete;
    ~Messages() {
      natsMsg_Destroy(pushed_);
      natsMsgList_Destroy(&pulled_);
    }

    [[nodiscard]] std::span<natsMsg* const> all() const {
      if (pushed_ != nullptr) return {&pushed_, 1};
      return {pulled_.Msgs, static_cast<std::size_t>(pulled_.Count)};
    }

   private:
    natsMsg* pushed_ = nullptr;
    natsMsgList pulled_{};
  };

  // Large messages are limited to 8 MiB at a time, or the server would drop the client as too slow.
  [[nodiscard]] std::int64_t at_most(std::size_t messages) const {
    return static_cast<std::int64_t>(std::min(messages, 8 * mebibyte / load_.payload_bytes));
  }

  const std::string stream_;
  const std::string filter_ = stream_ + ".>";
  const Load load_;
  natsConnection* connection_ = nullptr;
  jsCtx* context_ = nullptr;
  natsSubscription* subscription_ = nullptr;
};

/// A stream, with one connection for all publishers and one for each subscriber.
struct Clients {
  Clients(const std::string& address, const Load& load) : publisher(address, stream, load) {
    publisher.create_stream();
    for (int i = 0; i < load.subscribers; ++i) {
      subscribers.emplace_back(address, stream, load).subscribe("s" + std::to_string(i));
    }
  }

  const std::string stream = "natsc-" + random_token();
  Client publisher;
  std::deque<Client> subscribers;
};

}  // namespace

Sample run_natsc(const std::string& address, const Load& load) {
  Clients clients(address, load);
  Traffic traffic(load);
  traffic.start();
  in_parallel(load.subscribers + load.publishers, [&](int i) {
    if (i < load.subscribers) {
      clients.subscribers[i].consume(
          [&](std::string_view data) { traffic.checker(i).take(EventAccess::view(data)); });
      return;
    }
    traffic.produce(i - load.subscribers, [&](const Envelope& envelope, const Payload& payload) {
      const Event event = encode_event(envelope, payload, Destination::bus);
      clients.publisher.publish(event.type(), event.id(), event.protobuf());
    });
    clients.publisher.flush();
  });
  Sample sample = traffic.finish();
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_partitioned(const std::string& address, std::int64_t events, int partitions) {
  const Load load{.events = events, .subscribers = 0};
  Clients clients(address, load);
  for (int i = 0; i < partitions; ++i) {
    clients.subscribers.emplace_back(address, clients.stream, load)
        .subscribe("s" + std::to_string(i), std::to_string(i));
  }
  const auto produce = [&](Orders& orders, const auto& use) {
    for (std::int64_t i = 0; i < events; ++i) {
      orders.next([&](const Envelope& envelope, const Payload& payload) {
        const Event event = encode_event(envelope, payload, Destination::bus);
        use(event, Orders::account_of(event) % partitions);
      });
    }
  };
  std::vector<std::int64_t> expected(partitions);
  Orders rehearsal;
  produce(rehearsal, [&](const Event&, std::size_t partition) { ++expected[partition]; });
  Orders orders;
  const Meter meter;
  in_parallel(partitions + 1, [&](int i) {
    if (i == partitions) {
      produce(orders, [&](const Event& event, std::size_t partition) {
        clients.publisher.publish(std::to_string(partition), event.id(), event.protobuf());
      });
      clients.publisher.flush();
      return;
    }
    std::vector<std::uint32_t> counts(10'000);
    const auto check = [&](std::string_view data) {
      const Event event = EventAccess::view(data);
      require_valid_run(Orders::count_in(event) == ++counts.at(Orders::account_of(event)),
                        "out of order");
    };
    clients.subscribers[i].consume(check, expected[i]);
  });
  Sample sample = meter.finish(events);
  clients.publisher.delete_stream();
  return sample;
}

Sample run_natsc_on_lines(const std::string& address, const std::string& file, std::int64_t lines) {
  Clients clients(address, {.events = lines});
  const rig::Scratch scratch;
  const Meter meter;
  in_parallel(2, [&](int i) {
    if (i == 0) {
      std::ofstream output(scratch.path("output"));
      clients.subscribers[0].consume([&](std::string_view line) { output << line << '\n'; });
      return;
    }
    std::ifstream input(file);
    std::int64_t number = 0;
    for (std::string line; std::getline(input, line);) {
      clients.publisher.publish("lines", std::to_string(++number), line);
    }
    clients.publisher.flush();
  });
  Sample sample = meter.finish(lines);
  clients.publisher.delete_stream();
  require_valid_run(rig::read_file(scratch.path("output")) == rig::read_file(file),
                    "other lines came out than went in");
  return sample;
}

}  // namespace busway::bench
