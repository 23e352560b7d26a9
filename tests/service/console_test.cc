#include "tests/service/site.h"

namespace busway::test {
namespace {

void check_in_browser(Mode mode, const std::string& story) {
  const Site site(mode);
  CHECK(output_of(node("console.js", {story, site.url(), rig::admin_key})) == "passed\n");
}

SERVICE_TEST("the console redrives failed deliveries to a mended receiver") {
  check_in_browser(mode, "recover");
}

SERVICE_TEST("the console shows events as text, through a flood and a lost connection") {
  check_in_browser(mode, "watch");
}

SERVICE_TEST("the console offers a key only what its role and tenant allow") {
  check_in_browser(mode, "access");
}

}  // namespace
}  // namespace busway::test
