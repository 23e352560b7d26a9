#pragma once

#include <memory>
#include <optional>
#include <span>

#include <busway/options.h>

#include "base/uuid.h"
#include "bench/load.h"
#include "bench/natsc.h"

namespace busway::bench {

inline constexpr std::int64_t timeout_ms = 60'000;

inline std::string_view data_of(natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

/// One connection of the nats.c baseline.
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

}  // namespace busway::bench
