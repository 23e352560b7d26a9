#include "tests/cli/program.h"

namespace busway::test {

TEST_CASE_FIXTURE(OnServer, "the README's program is the example and runs on both bindings") {
  check_mentions(rig::read_file(source_dir + "/README.md"),
                 {rig::read_file(source_dir + "/examples/billing.cc")});
  const std::string program = built("busway_example_billing");
  CHECK(output_of(rig::run({{program}})) == "acme spent 4200 micro-USD\n");
  CHECK(output_of(rig::run({{program, server.address()}})) == "acme spent 4200 micro-USD\n");
}

}  // namespace busway::test
