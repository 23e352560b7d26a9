#include "bindings/nats/consume/received_frame.h"

#include "base/fail.h"
#include "base/text.h"
#include "bus/catalog/channel_name.h"
#include "bus/cloudevents/codec.h"
#include "bus/delivery/admission.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/json_envelope.h"
#include "bus/event/event_access.h"

namespace busway::nats {
namespace {

Event read_plain(const jetstream::Delivered& delivered, const BusOptions& options) {
  // Every subscriber, on every delivery, must see the same ID and time.
  const jetstream::MessageId& stamp = delivered.stamp;
  const std::string id = fmt::format("nats-{}-{}", stamp.time.to_string(), stamp.sequence);
  const ReadOptions reading{[&](Envelope& envelope) {
    if (envelope.id.empty()) envelope.id = id;
    if (!envelope.time.is_set()) envelope.time = stamp.time;
  }};
  const std::string_view data = delivered.message.data();
  const jetstream::Headers headers = delivered.message.headers();
  const Event event = cloudevents::announced_mode(headers) == cloudevents::Announced::binary
                          ? read_binary(headers, data, cloudevents::Protocol::nats, reading)
                          : cloudevents::read_either(without_byte_order_mark(data), reading);
  check_for_bus(event, options);
  return owned_copy(event);
}

}  // namespace

ReceivedFrame::ReceivedFrame(jetstream::Delivered message, const Layout& layout,
                             const BusOptions& options, const StorageCodec& codec)
    : delivered(std::move(message)),
      channel(layout.channel_of(delivered.message.subject())),
      recipient(delivered.message.header(recipient_header)) {
  try {
    refuse_if_durable(channel);
    if (delivered.message.header(events_header).empty()) {
      content.events.push_back(read_plain(delivered, options));
    } else if (StorageCodec::is_encoded(delivered.message.data())) {
      decoded = std::make_unique<const std::string>(
          codec.decode_view(delivered.message.data(), delivered.message.subject()));
      content = read_frame(*decoded);
    } else {
      content = read_frame(delivered.message.data());
    }
    for (const Event& event : content.events) {
      if (event.type() != channel) {
        refuse("Type {} is not the channel of the subject, {}", quote(event.type()),
               quote(channel));
      }
    }
  } catch (const MissingKey&) {
    throw;
  } catch (const Error& error) {
    content = {};
    problem = error.what();
  }
}

std::string ReceivedFrame::raw() const {
  return jetstream::format_headers(delivered.message.headers()).append(delivered.message.data());
}

}  // namespace busway::nats
