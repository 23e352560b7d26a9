// The disk space that a single node takes and gives back.

#include "bus/storage/sqlite.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

std::uint64_t bytes_in(const std::string& folder) {
  std::uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) bytes += file.file_size();
  return bytes;
}

sqlite::Connection open_database(const Site& site) {
  return {site.store() + "/busway.db", SQLITE_OPEN_READWRITE};
}

TEST_CASE(
    "single node: the sizes of the log and the delivery records are those that they take on disk") {
  // Just over half a page is the worst case for large events, and indexes are for small ones.
  for (const std::size_t payload : {0, 500, 2000, 6100}) {
    CAPTURE(payload);
    const Site site(Mode::single_node);
    const Receiver receiver(400);
    const std::string id = site.admin.subscribe(receiver, {{"event_types", json::array{"dies"}}});
    site.admin.publish(envelopes(0, 200, "dies", payload) +
                       envelopes(200, payload == 0 ? 20'000 : 2000, "stays", payload));
    REQUIRE(site.admin.reaches(id, "dead", 200));
    const json::value log = site.admin.get("/v1/status").at("log");
    const std::uint64_t counted = number(log.at("bytes")) + number(log.at("letter_bytes"));
    const std::uint64_t taken = open_database(site).number(
        "SELECT (page_count - freelist_count) * 4096 FROM pragma_page_count, "
        "pragma_freelist_count");
    CHECK(taken < counted * 11 / 10);
    CHECK(taken > counted * 3 / 4);
  }
}

TEST_CASE("single node: a log at its limit keeps within the documented disk space") {
  const Site site(Mode::single_node, {"--log-size", "16MiB"});
  std::uint64_t peak = 0;
  for (int i = 0; i < 20'000; i += 500) {
    site.admin.publish(envelopes(i, i + 500, "test.event", 2000));
    peak = std::max(peak, bytes_in(site.store()));
  }
  CHECK(peak < (16 * 7 / 4 + 48) * mebibyte);
  CHECK(std::filesystem::file_size(site.store() + "/busway.db") < 20 * mebibyte);
}

TEST_CASE("single node: freed space is returned, also by a database made without auto_vacuum") {
  Site site(Mode::single_node);
  site.admin.publish(envelopes(0, 10));
  site.nodes[0].kill();
  open_database(site).run_script("PRAGMA auto_vacuum = NONE; VACUUM");
  site.nodes[0].start();
  check_mentions(site.log(), {"rewriting the database"});

  site.new_tenant("acme").publish(envelopes(0, 200, "test.event", 100'000));
  CHECK(bytes_in(site.store()) > 19 * mebibyte);
  json_of(site.admin.call("DELETE", "/v1/tenants/acme"), 204);
  CHECK(eventually([&] { return bytes_in(site.store()) < 6 * mebibyte; }));
  CHECK(site.admin.logged() == ids_of(0, 10));
}

TEST_CASE("single node: the space of events that have aged out is returned") {
  const Site site(Mode::single_node, {"--retention", "1s"});
  site.admin.publish(envelopes(0, 200, "test.event", 100'000));
  CHECK(eventually([&] { return bytes_in(site.store()) < 6 * mebibyte; }));
  CHECK(site.admin.get("/v1/status").at("log").at("bytes") == 0);
}

}  // namespace
}  // namespace busway::test
