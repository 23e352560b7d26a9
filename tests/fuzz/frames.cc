#include <tuple>

#include "bindings/nats/namespace/frame.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

// Reading a frame checks only structure, so a subscriber may be handed any of these.
void check_unchecked(const Event& event) {
  // A copy is parsed again from its bytes, without using the frame's first event as a model.
  const auto describe = [](const Event& one) {
    return std::tuple(one.id(), one.type(), one.tenant(), one.source(), one.time(), one.metadata(),
                      unless_refused([&] { return one.to_json(); }));
  };
  expect(describe(Event(event)) == describe(event));
  is_accepted([&] { return event.natural_key(); });
  const auto checked = unless_refused([&] { return Event::from_protobuf(event.protobuf()); });
  if (checked) expect_round_trips(*checked);
}

void check_frame(std::string_view bytes) {
  const auto frame = unless_refused([&] { return nats::read_frame(bytes); });
  if (!frame) return;
  nats::FrameWriter writer("channel");
  for (std::size_t i = 0; i < frame->events.size(); ++i) {
    check_unchecked(frame->events[i]);
    writer.add(frame->events[i], frame->positions.empty() ? 0 : frame->positions.at(i));
  }
  std::string links;
  for (const std::string_view channel : frame->channels_after) {
    nats::FrameWriter(channel).link_to(links);
  }
  const bool alone = frame->positions.empty();
  writer.join_group(frame->publisher, frame->group, links, alone);
  const nats::FrameContent again = nats::read_frame(writer.bytes());
  expect(again.events == frame->events && again.positions == frame->positions);
  expect(again.publisher == frame->publisher && again.group == frame->group);
  expect(alone || again.channels_after == frame->channels_after);
}

Seeds frame_seeds() {
  Seeds seeds;
  for (const Event& event : seed_events()) {
    nats::FrameWriter writer(event.type());
    writer.add(event, 0);
    seeds.emplace_back(writer.bytes());
    writer.add(event, 300);
    std::string links;
    writer.link_to(links);
    writer.join_group("publisher", 9, links);
    seeds.emplace_back(writer.bytes());
  }
  return seeds;
}

}  // namespace

const Target frames{"frames", check_frame, frame_seeds};

}  // namespace busway::fuzz
