#include "cli/backends/publisher.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include <busway/busway.h>

#include "bus/catalog/channel_name.h"
#include "bus/cloudevents/codec.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/json_envelope.h"
#include "bus/event/json_text.h"
#include "cli/common/output.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

void apply_defaults(const EventDefaults& defaults, Envelope& envelope) {
  if (envelope.tenant.empty()) envelope.tenant = defaults.tenant;
  if (envelope.source.empty()) envelope.source = defaults.source;
}

class BusPublisher : public Publisher {
 public:
  BusPublisher(const Target& target, EventDefaults defaults)
      : defaults_(std::move(defaults)), bus_(open(target.bus_address(), target.bus_options())) {}

  Event parse(std::string_view text) override {
    if (defaults_.type.empty()) return cloudevents::read_either(text, read_options_);
    return encode_event(
        {.type = defaults_.type, .tenant = defaults_.tenant, .source = defaults_.source},
        Json{text}, Destination::bus);
  }

  void publish(const Event& event, const InputLocation& /*location*/) override {
    bus_->publish_async(event);
    count_accepted(1);
  }

  std::optional<std::string> finish() override {
    try {
      bus_->flush();
      return {};
    } catch (const PublishError& error) {
      count_failures(error);
      return error.what();
    }
  }

  [[nodiscard]] client::PublishCounts counts() const override { return counts_; }

 protected:
  [[nodiscard]] Bus& bus() const { return *bus_; }
  void count_accepted(std::size_t events) { counts_.stored += events; }
  void count_failures(const PublishError& error) {
    for (const PublishFailure& failure : error.failures()) {
      counts_.stored -= failure.events.size();
      if (failure.code == ErrorCode::outcome_unknown) counts_.unconfirmed += failure.events.size();
    }
  }

 private:
  const EventDefaults defaults_;
  const ReadOptions read_options_{
      [this](Envelope& envelope) { apply_defaults(defaults_, envelope); }};
  const std::unique_ptr<Bus> bus_;
  client::PublishCounts counts_;
};

class SchedulingPublisher final : public BusPublisher {
 public:
  SchedulingPublisher(const Target& target, EventDefaults defaults, const Due& due)
      : BusPublisher(target, std::move(defaults)), due_(due) {
    // The bus checks the due time even without events, so a wrong one is refused before any input.
    check_usage([&] { schedule({}); });
  }

  void publish(const Event& event, const InputLocation& /*location*/) override {
    refuse_if_durable(event.type());
    queued_bytes_ += queued_.emplace_back(event).protobuf().size();
    if (queued_bytes_ >= mebibyte) store_queued();
  }

  void before_waiting() override { store_queued(); }

  std::optional<std::string> finish() override {
    try {
      store_queued();
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  }

 private:
  void schedule(std::span<const Event> events) const {
    if (const Time* time = std::get_if<Time>(&due_)) {
      bus().publish_at(*time, events);
    } else {
      bus().publish_after(std::get<std::chrono::milliseconds>(due_), events);
    }
  }

  void store_queued() {
    const std::vector<Event> events = std::exchange(queued_, {});
    queued_bytes_ = 0;
    try {
      schedule(events);
    } catch (const PublishError& error) {
      report_stored(events, error.failures());
      count_failures(error);
      throw;
    }
    report_stored(events, {});
  }

  // An event whose outcome is unknown is printed too, because it may need to be cancelled.
  void report_stored(std::span<const Event> events, std::span<const PublishFailure> failures) {
    count_accepted(events.size());
    std::set<std::string_view> refused;
    for (const PublishFailure& failure : failures) {
      if (failure.code == ErrorCode::outcome_unknown) continue;
      for (const Event& event : failure.events) refused.insert(event.protobuf());
    }
    std::string ids;
    for (const Event& event : events) {
      if (!refused.contains(event.protobuf())) ids.append(event.id()).push_back('\n');
    }
    write_out(ids);
  }

  const Due due_;
  std::vector<Event> queued_;
  std::size_t queued_bytes_ = 0;
};

// Removes a member from a JSON envelope. The search cannot match inside an earlier string, because
// quotes are escaped there.
void erase_member(std::string& envelope, std::string_view key, std::string_view next_key) {
  const std::size_t start = envelope.find(fmt::format(R"(,"{}":)", key));
  envelope.erase(start, envelope.find(fmt::format(R"(,"{}":)", next_key), start) - start);
}

class ServicePublisher final : public Publisher {
 public:
  ServicePublisher(const Target& target, EventDefaults defaults)
      : defaults_(std::move(defaults)),
        service_(target.service_client()),
        uploader_(service_, target.bus_options().publish_timeout) {}

  // An event without an ID gets one here, so that sending it again is safe. A missing time or
  // tenant is left for the service to fill in.
  Event parse(std::string_view text) override {
    if (defaults_.type.empty() && cloudevents::has_specversion(text)) {
      line_ = compact_event_json("the CloudEvent", text);
      return cloudevents::read_structured(text, read_options_);
    }
    Envelope bare{.type = defaults_.type};
    Event event = defaults_.type.empty() ? read_json_envelope(text, read_options_)
                                         : read_options_.encode(bare, Json{text});
    line_.clear();
    append_json_envelope(line_, event);
    if (!has_time_) erase_member(line_, "Time", "Payload");
    if (tenant_.empty()) erase_member(line_, "Tenant", "Source");
    return event;
  }

  void publish(const Event& event, const InputLocation& location) override {
    uploader_.switch_tenant(tenant_);
    // A durable channel requires the producer's own ID and time. The service checks the time, but
    // cannot tell that an ID was generated here.
    if (has_time_ && !has_id_ && is_registered_as_durable(event.type())) {
      throw std::runtime_error(fmt::format("{}: {}: ID is required on a durable channel",
                                           location.to_string(), event.type()));
    }
    uploader_.add(line_, location.to_string());
  }

  void before_waiting() override { uploader_.flush(); }

  std::optional<std::string> finish() override {
    try {
      uploader_.flush();
      return {};
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  [[nodiscard]] client::PublishCounts counts() const override { return uploader_.counts(); }

 private:
  void complete(Envelope& envelope) {
    apply_defaults(defaults_, envelope);
    tenant_ = envelope.tenant;
    has_time_ = envelope.time.is_set();
    has_id_ = !envelope.id.empty();
  }

  bool is_registered_as_durable(std::string_view type) {
    const auto [channels, is_new] = durable_channels_by_tenant_.try_emplace(tenant_);
    if (is_new) {
      for (const client::Schema& schema : service_.schemas()) {
        if (schema.durable) channels->second.insert(schema.type);
      }
    }
    return channels->second.contains(type);
  }

  const EventDefaults defaults_;
  const ReadOptions read_options_{[this](Envelope& envelope) { complete(envelope); },
                                  Destination::log};
  client::ServiceClient service_;
  client::EventUploader uploader_;
  std::map<std::string, std::set<std::string, std::less<>>> durable_channels_by_tenant_;

  // These describe the event that was parsed last.
  std::string line_;
  std::string tenant_;
  bool has_time_ = false;
  bool has_id_ = false;
};

}  // namespace

std::unique_ptr<Publisher> open_publisher(const Target& target, const EventDefaults& defaults) {
  if (target.is_service()) return std::make_unique<ServicePublisher>(target, defaults);
  return std::make_unique<BusPublisher>(target, defaults);
}

std::unique_ptr<Publisher> open_scheduling_publisher(const Target& target,
                                                     const EventDefaults& defaults,
                                                     const Due& due) {
  if (target.is_service()) throw UsageError("--at and --after need --nats");
  return std::make_unique<SchedulingPublisher>(target, defaults, due);
}

}  // namespace busway::cli
