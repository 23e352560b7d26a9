#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <busway/busway.h>

#include "tests/common/checks.h"
#include "tests/support/nats_server.h"
#include "tests/support/scratch.h"

namespace busway::test {

/// Records strings from any thread, in order and including duplicates.
class Record {
 public:
  void add(std::string_view entry);
  [[nodiscard]] Strings entries() const;
  [[nodiscard]] Strings sorted() const;
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool reaches(std::size_t count, std::chrono::milliseconds timeout = 30s) const;
  [[nodiscard]] bool has(std::string_view part) const;

  /// A handler that records IDs, and a logger that records lines.
  [[nodiscard]] Handler ids(std::string_view channel = {});
  [[nodiscard]] Logger lines();

 private:
  mutable std::mutex mutex_;
  Strings entries_;
};

/// Holds handlers until it is opened, or until their subscriber's time to finish runs out.
class Gate {
 public:
  void pass(const Delivery& delivery);
  void open();
  /// Waits until this many calls have reached the gate.
  [[nodiscard]] bool reached(int calls = 1) const;
  /// A handler that passes the gate and then records the ID.
  [[nodiscard]] Handler before(Record& record);

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any opened_;
  bool is_open_ = false;
  int calls_ = 0;
};

/// An event whose ID is its number, with about `bytes` of payload.
Event numbered(int number, std::string_view channel = "test.event", std::size_t bytes = 0);
std::vector<Event> numbered_range(int first, int last, std::string_view channel = "test.event");
/// The IDs of [first, last).
Strings ids_of(int first, int last);
Strings sorted(Strings strings);

enum class Binding : std::uint8_t { inproc, file, jetstream };

/// Opens a test's buses, in process, in a folder of its own, or on a NATS server of its own.
class World {
 public:
  explicit World(Binding binding, rig::ServerSettings settings = {});

  /// Logs go to `log`.
  [[nodiscard]] std::unique_ptr<Bus> open(BusOptions options = {});
  /// A bus on which about a mebibyte of unhandled events holds publishers back, for subscribers
  /// with `cramped_queue`.
  [[nodiscard]] std::unique_ptr<Bus> open_cramped(BusOptions options = {});
  static constexpr std::size_t cramped_queue = mebibyte;

  [[nodiscard]] std::string address() const;
  [[nodiscard]] rig::NatsServer& server() { return server_.value(); }  // NOLINT(*-optional-access)

  Record log;

 private:
  std::optional<rig::NatsServer> server_;
  std::optional<rig::Scratch> folder_;
};

}  // namespace busway::test

#define BUSWAY_CONFORMANCE(function, name) \
  static void function(World& world);      \
  TEST_CASE("inproc: " name) {             \
    World world(Binding::inproc);          \
    function(world);                       \
  }                                        \
  TEST_CASE("file: " name) {               \
    World world(Binding::file);            \
    function(world);                       \
  }                                        \
  TEST_CASE("jetstream: " name) {          \
    World world(Binding::jetstream);       \
    function(world);                       \
  }                                        \
  static void function(World& world)

/// Declares a test that runs once on each binding.
#define CONFORMANCE(name) BUSWAY_CONFORMANCE(DOCTEST_ANONYMOUS(conformance_), name)
