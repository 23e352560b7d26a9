// Handles events in Asio coroutines. One thread keeps many payments open at once, and each
// customer's payments still go one after another.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <iostream>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <busway/busway.h>

namespace {

namespace asio = boost::asio;

// Turns the publish callback into something to co_await. It throws if the publish fails.
asio::awaitable<void> publish(busway::Bus& bus, const busway::Event& event) {
  const auto start = [&bus, &event](auto resume) {
    // The callback must be copyable, and Asio's handler is not.
    const auto shared = std::make_shared<decltype(resume)>(std::move(resume));
    bus.publish_async(event, [shared](const std::optional<busway::Error>& failure) {
      const auto executor = asio::get_associated_executor(*shared);
      asio::post(executor, [resume = std::move(*shared), failure]() mutable {
        resume(failure ? std::make_exception_ptr(*failure) : nullptr);
      });
    });
  };
  return asio::async_initiate<const asio::use_awaitable_t<>, void(std::exception_ptr)>(
      start, asio::use_awaitable);
}

// The event stays valid until its completion is settled.
asio::awaitable<void> charge(busway::Bus* bus, const busway::Event* order) {
  asio::steady_timer bank(co_await asio::this_coro::executor, std::chrono::milliseconds(100));
  co_await bank.async_wait(asio::use_awaitable);  // Stands in for a request to a bank.
  const std::string payload = order->payload_json();
  const busway::Event receipt({.type = "order.charged", .subject = order->subject()},
                              busway::Json{payload});
  co_await publish(*bus, receipt);
}

}  // namespace

int main(int argc, char** argv) try {
  asio::thread_pool pool(1);
  const auto bus = busway::open(argc > 1 ? argv[1] : "inproc://");  // or "nats://host:4222"

  const auto payments = bus->subscribe(
      {.name = "payments", .channels = {"order.placed"}, .max_open = 100},
      busway::on_async([&](const busway::Event& order, busway::Completion completion) {
        asio::co_spawn(pool, charge(bus.get(), &order),
                       [done = std::move(completion)](const std::exception_ptr& error) mutable {
                         error ? done.fail(error) : done.succeed();
                       });
      }));
  const auto receipts = bus->subscribe(
      {.name = "receipts", .channels = {"order.charged"}}, [](const busway::Event& receipt) {
        std::cout << receipt.subject() << " paid for order " << receipt.payload_json() << '\n';
      });

  // One at a time, these 300 payments would take half a minute.
  for (int order = 1; order <= 3; ++order) {
    for (int customer = 0; customer < 100; ++customer) {
      bus->publish_async(
          {.type = "order.placed", .subject = "customer-" + std::to_string(customer)},
          busway::Json{std::to_string(order)});
    }
  }
  bus->wait_idle();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
