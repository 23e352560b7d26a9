#include "bindings/nats/consume/frame_assembler.h"

#include <nats/nats.h>

#include "tests/common/world.h"

namespace busway::test {
namespace {

/// An assembler for a member that receives every channel except "other".
struct AssemblerWorld {
  struct Frame {
    std::string publisher = "p";
    std::uint64_t frame_set = 1;
    /// The channels of the later frames of the set.
    Strings followed_by{};
    /// When the server stored it. This is the assembler's only clock.
    std::chrono::milliseconds stored_at{};
  };

  // nats.c can destroy a message only after it has been initialized.
  AssemblerWorld() { nats_Open(-1); }

  /// Adds a frame whose only event has the ID `number`.
  void add(int number, const Frame& frame) {
    nats::FrameWriter writer("a");
    writer.add(numbered(number, "a"), 0);
    std::string links;
    for (const std::string& channel : frame.followed_by) nats::FrameWriter(channel).link_to(links);
    writer.join_group(frame.publisher, frame.frame_set, links);

    natsMsg* raw = nullptr;
    REQUIRE(natsMsg_Create(&raw, layout.event_subject("a").c_str(), nullptr, writer.bytes().data(),
                           static_cast<int>(writer.bytes().size())) == NATS_OK);
    jetstream::Message message(raw);
    REQUIRE(natsMsgHeader_Set(raw, nats::events_header, "1") == NATS_OK);
    const jetstream::MessageId stamp{static_cast<std::uint64_t>(number),
                                     Time(rig::sample_time.to_chrono() + frame.stored_at)};
    assembler.add({{std::move(message), stamp, 1, 0}, layout, {}, StorageCodec()});
  }

  /// Takes each complete frame set, as the IDs of its events joined together.
  Strings take_ready() {
    Strings sets;
    while (assembler.has_ready()) {
      std::string& ids = sets.emplace_back();
      for (const nats::ReceivedFrame& frame : assembler.take())
        ids += frame.content.events.at(0).id();
    }
    return sets;
  }

  nats::Layout layout{"busway"};
  nats::FrameAssembler assembler{
      [](std::string_view channel, const jetstream::MessageId&) { return channel != "other"; }};
};

TEST_CASE_FIXTURE(AssemblerWorld,
                  "a frame set waits only for the frames that the member receives") {
  add(1, {.followed_by = {"b", "other", "c"}});
  CHECK(assembler.awaited() == 2);
  add(2, {.followed_by = {"other", "c"}});
  CHECK(assembler.awaited() == 1);
  CHECK(take_ready().empty());
  add(3, {.followed_by = {"other"}});
  CHECK(assembler.awaited() == 0);
  CHECK(take_ready() == Strings{"123"});
}

TEST_CASE_FIXTURE(AssemblerWorld, "frame sets are ready in the order in which they are completed") {
  add(1, {.publisher = "slow", .followed_by = {"b"}});
  add(2, {.publisher = "quick", .followed_by = {"b"}});
  add(3, {.publisher = "quick"});
  add(4, {.publisher = "slow"});
  CHECK(take_ready() == Strings{"23", "14"});
}

TEST_CASE_FIXTURE(AssemblerWorld,
                  "a publisher's next frame set releases its incomplete one first") {
  add(1, {.frame_set = 1, .followed_by = {"b"}});
  add(2, {.frame_set = 2});
  CHECK(take_ready() == Strings{"1", "2"});
}

TEST_CASE_FIXTURE(AssemblerWorld, "a stalled frame set is released by the times of later frames") {
  const std::chrono::milliseconds limit = nats::FrameAssembler::longest_stall;
  add(1, {.publisher = "stalled", .followed_by = {"b", "c"}});
  add(2, {.publisher = "stalled", .followed_by = {"c"}, .stored_at = 1s});
  add(3, {.frame_set = 1, .stored_at = 1s + limit});
  CHECK(take_ready() == Strings{"3"});
  add(4, {.frame_set = 2, .stored_at = 1s + limit + 1ms});
  CHECK(take_ready() == Strings{"12", "4"});
}

TEST_CASE_FIXTURE(AssemblerWorld, "the assembler counts frames until they are taken or cleared") {
  add(1, {.publisher = "one", .followed_by = {"b"}});
  const std::size_t frame_bytes = assembler.bytes();
  CHECK(frame_bytes > 0);
  add(2, {.publisher = "two", .followed_by = {"b"}});
  assembler.release_all();
  CHECK(assembler.events() == 2);
  CHECK(assembler.bytes() == 2 * frame_bytes);

  SUBCASE("taken") { CHECK(take_ready() == Strings{"1", "2"}); }
  SUBCASE("cleared") {
    add(3, {.followed_by = {"b"}});
    assembler.clear();
  }
  CHECK_FALSE(assembler.has_ready());
  CHECK(assembler.awaited() == 0);
  CHECK(assembler.events() == 0);
  CHECK(assembler.bytes() == 0);
}

}  // namespace
}  // namespace busway::test
