#pragma once

#include <memory>
#include <string>

#include <busway/options.h>

#include "bindings/nats/namespace/frame.h"
#include "bindings/nats/namespace/layout.h"
#include "jetstream/puller.h"

namespace busway::nats {

/// A message of the event stream, read: a frame of ours, or one event from a plain NATS client.
struct ReceivedFrame {
  /// Throws MissingKey. Any other fault of the message is put in `problem`.
  ReceivedFrame(jetstream::Delivered message, const Layout& layout, const BusOptions& options,
                const StorageCodec& codec);

  [[nodiscard]] const jetstream::MessageId& stamp() const { return delivered.stamp; }
  /// How much memory its events take.
  [[nodiscard]] std::size_t bytes() const {
    return decoded ? decoded->size() : delivered.message.data().size();
  }
  /// The whole message, for a dead letter.
  [[nodiscard]] std::string raw() const;

  jetstream::Delivered delivered;
  std::string channel;
  /// The one consumer that it is for, or empty.
  std::string recipient;
  /// The frame that `content` borrows, if the message was compressed or encrypted.
  std::unique_ptr<const std::string> decoded;
  FrameContent content;
  /// Why it cannot be delivered. It then has no events.
  std::string problem;
};

}  // namespace busway::nats
