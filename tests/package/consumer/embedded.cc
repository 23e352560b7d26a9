// Embeds the service, with its state in the folder given, and prints the Seq of one event.

#include <iostream>

#include <busway/busway.h>
#include <busway/service.h>

int main(int /*argc*/, char** argv) {
  const auto bus = busway::open("inproc://");
  busway::Service service(*bus, {.data = argv[1], .listen = ""});
  std::cout << service.ingest(busway::Event::from_json(R"({"Type":"order.paid"})")).seq << '\n';
}
