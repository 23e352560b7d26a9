#include <set>

#include "tests/service/site.h"

namespace busway::test {
namespace {

constexpr int batch_size = 10;

/// Publishes batches of numbered events for as long as it lives.
class Producer {
 public:
  Producer(const User& user, int first) : confirmed(first) {
    thread_ = std::jthread([this, &user](const std::stop_token& stop) {
      for (; !stop.stop_requested() && confirmed < 100'000; confirmed += batch_size) {
        const std::string body = envelopes(confirmed, confirmed + batch_size);
        CHECK(user.call("POST", "/v1/events", body).status == 200);
      }
    });
  }

  std::atomic<int> confirmed;

 private:
  std::jthread thread_;
};

void back_up(const Site& site, const std::string& folder) {
  check_mentions(output_of(busway({"backup", "--data", site.store(), folder})), {"backed up"});
}

void restore(Site& site, const std::string& folder) {
  site.nodes[0].kill();
  std::filesystem::remove_all(site.store());
  std::filesystem::copy(folder, site.store());
  site.nodes[0].start();
}

TEST_CASE("single node: a backup made under load restores the log and the backlog") {
  Site site(Mode::single_node);
  const Receiver receiver;
  const std::string id = site.admin.subscribe(receiver, {{"enabled", false}});
  site.admin.publish(envelopes(0, 1000, "test.event", 20'000));
  const std::string folder = site.scratch.path("backup");
  int confirmed_before = 0;
  {
    const Producer producer(site.admin, 1000);
    REQUIRE(eventually([&] { return (confirmed_before = producer.confirmed) > 1000; }));
    back_up(site, folder);
    CHECK(producer.confirmed > confirmed_before);
  }
  restore(site, folder);
  const Strings restored = site.admin.logged();
  const int count = static_cast<int>(restored.size());
  CHECK(count >= confirmed_before);
  CHECK(count % batch_size == 0);
  CHECK(restored == ids_of(0, count));

  CHECK(number(site.admin.publish(envelope(count)).at(0).at("seq")) == restored.size() + 1);
  site.admin.patch(id, {{"enabled", true}});
  REQUIRE(receiver.reaches(count + 1));
  const Strings delivered = receiver.events();
  CHECK(std::set(delivered.begin(), delivered.end()).size() == restored.size() + 1);
}

TEST_CASE("single node: a backup has the node's key files, is private, and overwrites nothing") {
  Site site(Mode::single_node);
  const std::string folder = site.scratch.path("backup");
  check_mentions(busway({"backup", "--data", site.store(), folder + "-without-keys"}).errors,
                 {"no master.key"});
  site.nodes[0].environment.clear();
  site.nodes[0].start();
  site.nodes[0].kill();
  back_up(site, folder);
  for (const char* file : {"/admin.key", "/master.key"})
    CHECK(rig::read_file(folder + file) == rig::read_file(site.store() + file));
  using std::filesystem::perms;
  for (const char* file : {"/admin.key", "/master.key", "/busway.db"}) {
    CHECK(std::filesystem::status(folder + file).permissions() ==
          (perms::owner_read | perms::owner_write));
  }
  check_fails(busway({"backup", "--data", site.store(), folder}), 1, {"not empty"});
  check_fails(busway({"backup", "--data", folder + "-none", folder + "-new"}), 1,
              {"no busway.db", "NATS"});
}

TEST_CASE("single node: a backup that runs out of space fails, and leaves nothing behind") {
  const Site site(Mode::single_node);
  site.admin.publish(envelopes(0, 100, "test.event", 10'000));
  const std::string folder = site.scratch.path("backup");
  check_fails(rig::run({{"prlimit", "--fsize=200000", built("busway"), "backup", "--data",
                         site.store(), folder}}),
              1, {"disk"});
  CHECK(std::filesystem::is_empty(folder));
}

TEST_CASE("single node: readers that were past the end of a restored log are told so") {
  Site site(Mode::single_node);
  site.admin.publish(envelopes(0, 2));
  const std::string folder = site.scratch.path("backup");
  back_up(site, folder);
  site.admin.publish(envelopes(2, 5));
  rig::Command command = busway_command({"sub", "--server", site.url(), "--from-start"});
  command.environment = {"BUSWAY_KEY=" + rig::admin_key};
  rig::Process follower(command);
  REQUIRE(eventually([&] { return lines_of(follower.output()).size() == 5; }));

  restore(site, folder);
  CHECK(follower.wait() == 1);
  check_mentions(follower.errors(), {"ends at Seq 2", "from Seq 6", "backup"});
  check_refused(site.admin.send({"GET", "/v1/events/stream", {{"Last-Event-ID", "3"}}}), 409);
  check_refused(site.admin.call("GET", "events?since_seq=4"), 409, {"ends at Seq 2"});
  CHECK(site.admin.items("events?since_seq=3").empty());
}

}  // namespace
}  // namespace busway::test
