#include "jetstream/publish_window.h"

#include <atomic>
#include <future>

#include "jetstream/inbox.h"
#include "tests/jetstream/jetstream_world.h"

namespace busway::test {
namespace {

/// A window that has sent one message. The test sets its clock, and plays the server.
struct WindowWorld {
  static constexpr std::string_view stream_full = R"({"error":{"err_code":10077}})";
  static constexpr std::string_view no_leader = R"({"error":{"err_code":10008}})";
  static constexpr std::string_view undecided = R"({"seq":0,"duplicate":true})";

  WindowWorld() {
    stream.open();
    window.send({stream.prefix() + "frame", "data"}, now.load() + 30s,
                [this](const jetstream::PublishResult& outcome) { done.set_value(outcome); });
    first_id = receive_id();
  }

  /// Waits for the next try, and returns its Nats-Msg-Id.
  std::string receive_id() {
    const jetstream::Message message = stream.next(10s).message.value();
    reply_subject = message.reply();
    return std::string(message.header("Nats-Msg-Id"));
  }

  /// A marker that is published now arrives first only if the window has sent nothing.
  bool nothing_was_sent() {
    connection.publish({stream.prefix() + "marker"});
    return stream.next(10s).message.value().subject().ends_with("marker");
  }

  void refuse(std::string_view answer) {
    const int before = problems;
    connection.publish({reply_subject, answer});
    problems.wait(before);
  }

  void advance(std::chrono::milliseconds time) {
    now = now.load() + time;
    window.tick();
  }

  jetstream::PublishResult result() { return done.get_future().get(); }

  rig::NatsServer server{{.jetstream = false}};
  jetstream::Connection connection{
      {{server.host_and_port()}}, deadline_after(10s), [](bool, const std::string&) {}};
  jetstream::Inbox stream{connection};
  /// It starts in the past, so any later ping shows that an answer is overdue.
  std::atomic<Clock::time_point> now = Clock::now() - 1h;
  std::atomic<int> problems = 0;
  std::promise<jetstream::PublishResult> done;
  std::string first_id;
  std::string reply_subject;
  jetstream::PublishWindow window{connection,
                                  [this] {
                                    ++problems;
                                    problems.notify_all();
                                  },
                                  [this] { return now.load(); }};
};

TEST_CASE_FIXTURE(WindowWorld, "the publish window resends an unanswered message under its ID") {
  advance(1999ms);
  CHECK(nothing_was_sent());
  CHECK_FALSE(window.is_resending());

  advance(1ms);
  REQUIRE(eventually([&] {
    window.tick();
    return window.is_resending();
  }));
  CHECK(receive_id() == first_id);

  connection.publish({reply_subject, R"({"seq":7})"});
  CHECK(result().sequence == 7);
  CHECK_FALSE(window.is_resending());
}

TEST_CASE_FIXTURE(WindowWorld, "the publish window pauses after a temporary error") {
  refuse(no_leader);
  advance(49ms);
  CHECK(nothing_was_sent());
  advance(1ms);
  CHECK(receive_id() == first_id);
}

TEST_CASE_FIXTURE(WindowWorld, "the publish window changes the ID after a full stream") {
  refuse(stream_full);
  advance(50ms);
  CHECK(receive_id() != first_id);
}

TEST_CASE_FIXTURE(WindowWorld, "the publish window changes an ID that stays undecided") {
  refuse(undecided);
  advance(5s);
  CHECK(receive_id() == first_id);
  refuse(undecided);
  advance(50ms);
  CHECK(receive_id() == first_id);
  refuse(undecided);
  advance(50ms);
  CHECK(receive_id() != first_id);
}

TEST_CASE_FIXTURE(WindowWorld, "the publish window gives up at the deadline") {
  ErrorCode expected = ErrorCode::outcome_unknown;
  SUBCASE("without an answer") {}
  SUBCASE("after a refusal") {
    refuse(stream_full);
    expected = ErrorCode::full;
  }
  advance(30s);
  CHECK(result().code == expected);
  CHECK(nothing_was_sent());
}

TEST_CASE_FIXTURE(WindowWorld, "the publish window gives up at once on a permanent error") {
  connection.publish({reply_subject, R"({"error":{"err_code":10054}})"});
  CHECK(result().code == ErrorCode::too_large);
}

}  // namespace
}  // namespace busway::test
