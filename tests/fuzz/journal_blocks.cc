#include "bindings/journal/block.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

void check_block(std::string_view input) {
  const journal::Block block{{}, std::string(input)};
  journal::BlockWriter writer;
  std::vector<Event> events;
  is_accepted([&] {
    for (journal::BlockReader reader(block); reader.next();)
      writer.add(events.emplace_back(reader.event()));
  });
  journal::BlockReader again(*writer.block);
  for (const Event& event : events)
    expect(again.next() && again.event().protobuf() == event.protobuf());
  expect(!again.next());
}

Seeds block_seeds() {
  Seeds seeds;
  for (const Event& event : seed_events()) {
    journal::BlockWriter writer;
    writer.add(event);
    writer.skip(3);
    writer.add(event);
    seeds.push_back(writer.block->data);
  }
  return seeds;
}

}  // namespace

const Target journal_blocks{"journal-blocks", check_block, block_seeds};

}  // namespace busway::fuzz
