// Tenants' streams on a NATS server of limited size.

#include <future>

#include "tests/service/site.h"

namespace busway::test {
namespace {

rig::NatsServer server_of_size(const std::string& size) {
  return rig::NatsServer({.jetstream_lines = "max_file_store: " + size});
}

}  // namespace

TEST_CASE("300 active tenants fit a server of 10 GB, each with its whole limit") {
  const rig::NatsServer server = server_of_size("10GB");
  const rig::Deployment service(Mode::nats, {.nodes = 1, .nats = server.address()});
  const User admin{service};
  for (int i = 0; i < 300; ++i) {
    admin.post("/v1/tenants", {{"name", std::to_string(i)}}, 201);
    User{service, rig::admin_key, std::to_string(i)}.publish(envelope(0, "a", 1000));
  }
  const json::value status = admin.get("/v1/status");
  CHECK(std::ranges::count_if(status.at("tenants").as_array(), [](const json::value& tenant) {
          return tenant.at("log").at("limit_bytes") == 256 * mebibyte &&
                 tenant.at("log").at("last_seq") == 1;
        }) == 300);
}

TEST_CASE("nats: a log grows while two nodes write to it, and loses nothing") {
  const Site site(Mode::nats);
  const auto write = [&](int first) {
    for (int i = first; i < first + 200; i += 10)
      site.admin.publish(envelopes(i, i + 10, "a", 50'000));
  };
  std::vector<std::future<void>> writers;
  for (const int first : {0, 200, 400, 600})
    writers.push_back(std::async(std::launch::async, write, first));
  for (std::future<void>& writer : writers) writer.get();
  const json::value log = site.admin.get("/v1/status").at("log");
  CHECK(log.at("first_seq") == 1);
  CHECK(log.at("last_seq") == 800);
  CHECK(number(log.at("bytes")) > 800 * 50'000UL);
}

TEST_CASE("a server without space refuses growth and new tenants by name, and lowers no limit") {
  const rig::NatsServer server = server_of_size("180MB");
  const rig::Deployment service(
      Mode::nats, {.flags = {"--stream-size", "16MiB"}, .nodes = 1, .nats = server.address()});
  const User admin{service};
  admin.post("/v1/tenants", {{"name", "small"}}, 201);
  admin.post("/v1/tenants", {{"name", "large"}}, 201);
  const User large{service, rig::admin_key, "large"};
  http::Response last;
  int sent = 0;
  for (; last.status == 200 && sent < 200; ++sent)
    last = large.call("POST", "/v1/events", envelope(sent, "work.own", 500'000));
  check_refused(last, 507, {"max_file_store"});
  const json::value log = large.get("/v1/status").at("log");
  CHECK(log.at("limit_bytes") == 256 * mebibyte);
  CHECK(log.at("durable_events") == sent - 1);
  User{service, rig::admin_key, "small"}.publish(envelope(0));
  check_refused(admin.call("POST", "/v1/tenants", R"({"name":"late"})"), 507, {"max_file_store"});

  json_of(admin.call("DELETE", "/v1/tenants/large"), 204);
  admin.post("/v1/tenants", {{"name", "late"}}, 201);
  admin.publish(envelopes(0, 10, "work.own", 500'000));
}

}  // namespace busway::test
