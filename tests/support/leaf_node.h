#pragma once

#include <fmt/format.h>

#include "tests/support/nats_server.h"
#include "tests/support/waiting.h"

namespace busway::rig {

/// A hub with the JetStream domain "hub", and a leaf node of it that has no JetStream.
struct HubAndLeaf {
  HubAndLeaf() {
    if (!eventually([&] { return leaf.log().contains("JetStream using domains"); })) {
      throw std::runtime_error("the leaf node did not connect: " + leaf.log());
    }
  }

  [[nodiscard]] std::string address() const { return leaf.address() + "?domain=hub"; }
  [[nodiscard]] bool link_has_broken() const {
    return leaf.log().contains("connection closed: Maximum");
  }

  const std::uint16_t leaf_port = free_port();
  NatsServer hub{{.jetstream_lines = "domain: hub, max_file_store: 64GB",
                  .lines = fmt::format("leafnodes {{ listen: \"127.0.0.1:{}\" }}", leaf_port)}};
  NatsServer leaf{{.jetstream = false,
                   .lines = fmt::format(
                       "leafnodes {{ remotes: [{{url: \"nats://127.0.0.1:{}\"}}] }}", leaf_port)}};
};

}  // namespace busway::rig
