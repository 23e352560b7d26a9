#pragma once

#include <string>

#include <busway/options.h>

#include "bindings/nats/namespace/frame.h"
#include "bindings/nats/namespace/layout.h"
#include "jetstream/puller.h"

namespace busway::nats {

/// A message of the event stream, read: a frame of ours, or one event from a plain NATS client.
struct ReceivedFrame {
  ReceivedFrame(jetstream::Delivered message, const Layout& layout, const BusOptions& options);

  [[nodiscard]] const jetstream::MessageId& stamp() const { return delivered.stamp; }
  /// The whole message, for a dead letter.
  [[nodiscard]] std::string raw() const;

  jetstream::Delivered delivered;
  std::string channel;
  /// The one consumer that it is for, or empty.
  std::string recipient;
  FrameContent content;
  /// Why it cannot be delivered. It then has no events.
  std::string problem;
};

}  // namespace busway::nats
