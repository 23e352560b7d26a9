#include "tests/cli/program.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer,
                  "pub schedules events that another program releases after it has gone") {
  const rig::Outcome later = call({"pub", "--type", "a", "--after", "1s"}, "2\n3\n");
  CHECK(later.errors == "2 events scheduled\n");
  const Strings ids = lines_of(output_of(later));
  REQUIRE(ids.size() == 2);
  output_of(call({"pub", "--type", "a", "--at", "2020-01-01T00:00:00+01:00"}, "1"));
  const Strings lines = lines_of(output_of(call({"sub", "--from-start", "--count", "3"})));
  REQUIRE(lines.size() == 3);
  check_mentions(lines[0] + lines[1] + lines[2], {R"("Payload":1)", ids[0], ids[1]});
}

TEST_CASE_FIXTURE(OnServer, "status counts scheduled events and cancel removes them") {
  const std::string events = R"({"ID":"a","Type":"t"} {"ID":"b","Type":"t"})";
  CHECK(output_of(call({"pub", "--after", "30d", "--tenant", "acme"}, events)) == "a\nb\n");
  check_mentions(output_of(call({"status", "--resize-scheduled", "2GiB"})),
                 {"busway_scheduled", "2 scheduled events waiting"});
  check_fails(call({"cancel", "a"}), 1, {"1 event could not be cancelled"});
  CHECK(output_of(call({"cancel", "--tenant", "acme", "a"})) == "a: cancelled\n");
  CHECK(json_of({"status"}).at("scheduled") == 1);
  CHECK(json_of({"cancel", "--tenant", "acme", "b"}).at("cancelled") == true);
  CHECK(json_of({"status"}).at("scheduled") == 0);
}

TEST_CASE_FIXTURE(OnServer, "pub refuses a wrong due time and says how many events it scheduled") {
  check_fails(call({"pub", "--after", "367d"}), 2, {"366 days"});
  check_fails(call({"pub", "--after", ""}), 2, {"--after"});
  check_fails(call({"pub", "--at", "tomorrow"}), 2, {"--at"});
  check_fails(call({"pub", "--at", "2020-01-01T00:00:00Z", "--after", "1s"}), 2, {"excludes"});
  check_fails(call({"pub", "--type", "a", "--after", "1h"}, "1\n{]\n"), 1, {"1 event scheduled"});
}

TEST_CASE_FIXTURE(OnServer, "the reminder example runs on both bindings") {
  for (const std::string& address : {std::string("inproc://"), server.address()}) {
    CHECK(output_of(rig::run({{built("busway_example_reminder"), address}})) ==
          "order-17 was paid in time\nreminder: please pay for order-18\n");
  }
}

}  // namespace busway::test
