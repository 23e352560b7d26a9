#include <sqlite3.h>

#include <iostream>

#include <busway/busway.h>
#include <busway/outbox.h>
#include <busway/service.h>

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : ".";
  const auto bus = busway::open("inproc://");
  const auto shipping = bus->subscribe(
      {.channels = {"order.paid"}, .stop_after = 1},
      [](const busway::Event& event) { std::cout << "shipping " << event.payload_json() << '\n'; });
  busway::Service service(*bus, {.data = folder + "/busway-data", .listen = "127.0.0.1:0"});

  // The order and its event are committed together, or not at all.
  sqlite3* shop = nullptr;
  sqlite3_open((folder + "/shop.db").c_str(), &shop);
  sqlite3_busy_timeout(shop, 5000);
  const auto run = [&](const char* sql) {
    if (sqlite3_exec(shop, sql, nullptr, nullptr, nullptr) != SQLITE_OK) {
      throw std::runtime_error(sqlite3_errmsg(shop));
    }
  };
  run("BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS orders(id); INSERT INTO orders VALUES(17)");
  busway::add_to_outbox(shop, busway::Event({.type = "order.paid", .source = "shop"},
                                            busway::Json{R"({"order":17})"}));
  run("COMMIT");
  sqlite3_close(shop);

  // For a service elsewhere: busway::http_intake("https://busway.example", key)
  const busway::OutboxRelay relay(folder + "/shop.db", service.intake());
  while (shipping.active()) sqlite3_sleep(10);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
