#include <atomic>
#include <limits>

#include "jetstream/records.h"
#include "service/store/growing_stream.h"
#include "service/store/jetstream_history.h"
#include "service/store/jetstream_overflow.h"
#include "service/store/node_messages.h"

namespace busway::service {
namespace {

constexpr std::uint64_t record_stream_bytes = 64 * mebibyte;

class JetStreamRecords final : public KeyValueStore {
 public:
  JetStreamRecords(Streams& streams, std::string_view kind)
      : streams_(streams), kind_(kind), stream_(streams.locate(kind)) {
    ensure_stream(/*existed=*/false);
  }

  Record get(const std::string& key) override {
    const auto message = with_stream([&] { return records().get(stream_.prefix + key); });
    return message ? Record{key, message->sequence, message->data} : Record{key};
  }

  std::vector<Record> changed_since(std::uint64_t revision, const std::string& group) override {
    constexpr std::size_t all = std::numeric_limits<std::size_t>::max();
    const std::string filter = stream_.prefix + (group.empty() ? ">" : group + ".>");
    std::vector<Record> found;
    for (auto& message :
         with_stream([&] { return streams_.scan(stream_, filter, revision, {all, all}); })) {
      found.push_back({message.subject.substr(stream_.prefix.size()), message.sequence,
                       std::move(message.data)});
    }
    return found;
  }

  std::optional<std::uint64_t> compare_and_set(const Record& record) override {
    if (const auto revision = write(record)) return revision;
    // The conflict may have been with this call's own earlier try.
    const Record present = get(record.key);
    if (present.revision > record.revision && present.value == record.value)
      return present.revision;
    return {};
  }

  void purge(const Record& record) override {
    streams_.batch.delete_messages(stream_.name, {&record.revision, 1});
  }

  [[nodiscard]] bool last_write_succeeded() const { return last_write_succeeded_; }

 private:
  std::optional<std::uint64_t> write(const Record& record) {
    try {
      const auto revision =
          records().replace(stream_.prefix + record.key, record.revision, record.value);
      last_write_succeeded_ = true;
      return revision;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::too_large) last_write_succeeded_ = false;
      throw;
    }
  }

  void ensure_stream(bool existed) {
    streams_.ensure_stream(kind_, "", record_stream_bytes, existed);
  }
  jetstream::Records records() { return {streams_.api(), stream_.name}; }

  // Recreates the stream if it is missing, because a server may restart with an empty store.
  template <class Function>
  std::invoke_result_t<Function> with_stream(Function read) {
    try {
      return read();
    } catch (const jetstream::ApiError& error) {
      if (error.api_code() == jetstream::stream_not_found) ensure_stream(/*existed=*/true);
      throw;
    }
  }

  Streams& streams_;
  const std::string_view kind_;
  const Stream stream_;
  std::atomic<bool> last_write_succeeded_ = true;
};

nats::Address state_address(const ServiceOptions& options) {
  nats::Address address = nats::parse_address(options.nats, options.jetstream.credentials);
  if (options.state_credentials) address.connect.credentials = *options.state_credentials;
  return address;
}

class JetStreamStore final : public Store {
 public:
  JetStreamStore(const ServiceOptions& options, std::shared_ptr<const StorageCodec> codec)
      : streams_(state_address(options), options, std::move(codec)) {
    streams_.locks = &progress_;
  }

  [[nodiscard]] bool is_shared() const override { return true; }
  // This is current, because the node writes its heartbeat to the config stream every second.
  [[nodiscard]] bool is_writable() const override { return config_.last_write_succeeded(); }
  KeyValueStore& config() override { return config_; }
  KeyValueStore& progress() override { return progress_; }

  void create_tenant(const std::string& tenant, std::uint64_t limit) override {
    GrowingStream(streams_, "letters", tenant, delivery_stream_bytes(limit)).create();
    GrowingStream(streams_, "log", tenant, log_stream_bytes(limit)).create();
  }

  std::unique_ptr<TenantStore> open_tenant(const std::string& tenant,
                                           std::uint64_t limit) override {
    return open_jetstream_tenant(streams_, tenant, limit);
  }

  std::unique_ptr<OverflowStore> open_overflow(const std::string& tenant) override {
    return open_jetstream_overflow(streams_, tenant);
  }

  std::unique_ptr<HistoryStore> open_history(const std::string& tenant,
                                             std::uint64_t budget) override {
    return open_jetstream_history(streams_, tenant, budget);
  }

  void erase_tenant(const std::string& tenant) override {
    for (const char* kind : {"log", "letters", "overflow", "history"})
      streams_.api().delete_stream(streams_.locate(kind, tenant).name);
  }

  void on_append(std::function<void(const std::string&, std::uint64_t)> listener) override {
    // NOLINTNEXTLINE(modernize-make-unique): a Listener cannot be moved
    append_listener_.reset(new jetstream::Listener(streams_.connection.listen(
        streams_.append_subject,
        [listener = std::move(listener)](const jetstream::Message& message) {
          std::string_view text = message.data();
          const std::string tenant(take_until(text, ' '));
          listener(tenant, parse_number<std::uint64_t>(text).value_or(0));
        })));
  }

  void send_to_node(const std::string& node, const std::string& message) override {
    service::send_to_node(streams_, node, message);
  }

  std::shared_ptr<void> listen_as_node(const std::string& node,
                                       const std::function<void(std::string)>& listener) override {
    return service::listen_as_node(streams_, node, listener);
  }

  void close() override {
    streams_.close();
    append_listener_.reset();
  }

 private:
  Streams streams_;
  JetStreamRecords config_{streams_, "config"};
  JetStreamRecords progress_{streams_, "progress"};
  std::unique_ptr<jetstream::Listener> append_listener_;
};

}  // namespace

std::unique_ptr<Store> open_jetstream_store(const ServiceOptions& options,
                                            std::shared_ptr<const StorageCodec> codec) {
  return std::make_unique<JetStreamStore>(options, std::move(codec));
}

}  // namespace busway::service
