// The Valkey baseline: one stream with a consumer group, and an append-only file.
// It pipelines 1,000 writes, and reads and acknowledges 1,000 entries at a time.

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <span>

#include "bench/own_event_runs.h"
#include "bench/servers.h"
#include "tests/support/sockets.h"

namespace busway::bench {
namespace {

class ValkeyClient {
 public:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  explicit ValkeyClient(std::uint16_t port) {
    const auto connects = [&] {
      context_.reset(redisConnect("127.0.0.1", port));
      return context_ && context_->err == 0;
    };
    require_valid_run(rig::eventually(connects), "Valkey did not start");
  }

  void send(std::span<const std::string_view> command) {
    words_.clear();
    sizes_.clear();
    for (const std::string_view word : command) {
      words_.push_back(word.data());  // NOLINT(*-stringview-data-usage)
      sizes_.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), int(words_.size()), words_.data(), sizes_.data());
  }

  Reply receive() {
    void* raw = nullptr;
    const bool has_reply = redisGetReply(context_.get(), &raw) == REDIS_OK;
    Reply reply(static_cast<redisReply*>(raw), freeReplyObject);
    if (!has_reply || reply->type == REDIS_REPLY_ERROR)
      throw std::runtime_error(
          fmt::format("Valkey: {}", has_reply ? reply->str : +context_->errstr));
    return reply;
  }

  Reply call(const std::vector<std::string_view>& command) {
    send(command);
    return receive();
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, redisFree};
  std::vector<const char*> words_;
  std::vector<std::size_t> sizes_;
};

void add_entries(ValkeyClient& client, const OrderBook& book, std::int64_t events,
                 std::int64_t at_once) {
  for (std::int64_t first = 0; first < events; first += at_once) {
    const std::int64_t end = std::min(first + at_once, events);
    for (std::int64_t i = first; i < end; ++i) {
      const OrderBook::Entry& order = book.at(i);
      client.send(std::to_array<std::string_view>({"XADD", "orders", "*", "type", order.channel,
                                                   "subject", order.subject, "json", order.json}));
    }
    for (std::int64_t i = first; i < end; ++i) client.receive();
  }
}

void read_entries(ValkeyClient& client, OrderChecker& checker, std::int64_t events,
                  std::int64_t at_once) {
  const std::string count = std::to_string(at_once);
  while (events > 0) {
    const auto reply = client.call({"XREADGROUP", "GROUP", "ledger", "one", "COUNT", count, "BLOCK",
                                    "60000", "STREAMS", "orders", ">"});
    require_valid_run(reply->elements == 1, "Valkey delivered nothing");
    const redisReply& entries = *reply->element[0]->element[1];
    std::vector<std::string_view> acknowledgement{"XACK", "orders", "ledger"};
    for (const redisReply* entry : std::span(entries.element, entries.elements)) {
      acknowledgement.emplace_back(entry->element[0]->str, entry->element[0]->len);
      const redisReply& json = *entry->element[1]->element[5];
      checker.take_text({json.str, json.len});
    }
    events -= client.call(acknowledgement)->integer;
  }
}

Sample run_valkey_with(const OrderBook& book, std::int64_t events, const std::string& sync) {
  const std::string program = rig::environment("VALKEY_SERVER");
  if (program.empty()) throw MissingServer("VALKEY_SERVER is not set; ./dev bench sets it");
  const rig::Scratch scratch;
  const std::uint16_t port = rig::free_port();
  const rig::Process server({{program, "--bind", "127.0.0.1", "--port", std::to_string(port),
                              "--dir", scratch.path(), "--appendonly", "yes", "--appendfsync", sync,
                              "--save", "", "--auto-aof-rewrite-percentage", "0"}});
  ValkeyClient publisher(port);
  ValkeyClient subscriber(port);
  subscriber.call({"XGROUP", "CREATE", "orders", "ledger", "0", "MKSTREAM"});
  // The client's buffers slow down once they hold many megabytes.
  const auto at_once = std::int64_t(std::min<std::size_t>(1000, mebibyte / book.json_bytes()));
  OrderChecker checker(book);
  const Meter meter;
  in_parallel(2, [&](int i) {
    if (i == 0) add_entries(publisher, book, events, at_once);
    if (i == 1) read_entries(subscriber, checker, events, at_once);
  });
  Sample sample = meter.finish(events);
  checker.require(events);
  return sample;
}

}  // namespace

Sample run_valkey(const OrderBook& book, std::int64_t events) {
  return run_valkey_with(book, events, "everysec");
}

Sample run_synced_valkey(const OrderBook& book, std::int64_t events) {
  return run_valkey_with(book, events, "always");
}

}  // namespace busway::bench
