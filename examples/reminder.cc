// Each order schedules a reminder, and paying for the order cancels it.

#include <chrono>
#include <future>
#include <iostream>
#include <string>

#include <busway/busway.h>

int main(int argc, char** argv) try {
  const auto bus = busway::open(argc > 1 ? argv[1] : "inproc://");  // or "nats://host:4222"

  std::promise<void> reminded;
  const auto mailer =
      bus->subscribe({.name = "mailer", .channels = {"order.unpaid"}, .stop_after = 1},
                     [&](const busway::Event& event) {
                       std::cout << "reminder: please pay for " << event.subject() << '\n';
                       reminded.set_value();
                     });

  // The ID is derived from the order, so that any process can cancel the reminder later.
  for (const std::string order : {"order-17", "order-18"}) {
    const busway::Event reminder(
        {.id = "unpaid-" + order, .type = "order.unpaid", .subject = order});
    bus->publish_after(std::chrono::seconds(1), reminder);  // A real shop would wait for days.
  }

  if (bus->cancel_scheduled("unpaid-order-17")) std::cout << "order-17 was paid in time\n";
  reminded.get_future().wait();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
