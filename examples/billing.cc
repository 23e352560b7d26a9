#include <iostream>

#include <busway/busway.h>

int main(int argc, char** argv) try {
  const auto bus = busway::open(argc > 1 ? argv[1] : "file://./bus");

  const auto billing = bus->subscribe<busway::CostSample>(
      {.name = "billing"}, [](const busway::Event& event, const busway::CostSample& cost) {
        std::cout << event.tenant() << " spent " << cost.cost_micro_usd << " micro-USD\n";
      });

  bus->publish({.tenant = "acme", .source = "gateway"},
               busway::CostSample{.provider_ref = "north",
                                  .model_ref = "large-4",
                                  .cost_micro_usd = 4200,
                                  .occurred_at = busway::Time::now()});
  bus->publish({.type = "order.paid", .source = "shop"}, busway::Json{R"({"order":17})"});
  bus->wait_idle();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
