#include <deque>
#include <map>

#include "tests/cli/program.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "the README's program is the example and runs on every kind of bus") {
  check_mentions(rig::read_file(source_dir + "/README.md"),
                 {rig::read_file(source_dir + "/examples/billing.cc")});
  const std::string program = built("busway_example_billing");
  const rig::Scratch scratch;
  CHECK(output_of(rig::run({{"env", "-C", scratch.path(), program}})) ==
        "acme spent 4200 micro-USD\n");
  CHECK(std::filesystem::exists(scratch.path("bus/journal.db")));
  CHECK(output_of(rig::run({{program, "inproc://"}})) == "acme spent 4200 micro-USD\n");
  CHECK(output_of(rig::run({{program, server.address()}})) == "acme spent 4200 micro-USD\n");
}

TEST_CASE_FIXTURE(OnServer, "three processes of the ledger example share its entries and agree") {
  const std::string program = built("busway_example_ledger");
  const rig::Scratch scratch;
  output_of(rig::run({{program, server.address(), "post"}}));
  std::deque<rig::Process> workers;
  for (int i = 0; i < 3; ++i) {
    workers.emplace_back(
        rig::Command{{program, server.address(), "work", scratch.path("ledger.db")}});
  }
  int booked = 0;
  for (rig::Process& worker : workers) {
    REQUIRE_MESSAGE(worker.wait() == 0, worker.errors());
    check_mentions(worker.output(), {"the ledger's total is 7000\n"});
    const int own = std::stoi(worker.output().substr(std::string_view("booked ").size()));
    CHECK(own < 200);
    booked += own;
  }
  CHECK(booked == 200);
}

TEST_CASE_FIXTURE(OnServer, "the coroutine example keeps each customer in order on both bindings") {
  for (const std::string& address : {std::string("inproc://"), server.address()}) {
    std::map<std::string, std::string> orders;
    for (const std::string& line :
         lines_of(output_of(rig::run({{built("busway_example_coroutines"), address}})))) {
      orders[line.substr(0, line.find(' '))] += line.back();
    }
    CHECK(orders.size() == 100);
    CHECK(std::ranges::all_of(orders, [](const auto& entry) { return entry.second == "123"; }));
  }
}

}  // namespace busway::test
