#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/uuid.h"
#include "cli/commands/bus_commands.h"
#include "cli/common/output.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_out(fmt::format(format, std::forward<Arguments>(arguments)...) + '\n');
}

CostSample cost_of(std::int64_t micro_usd) {
  return {.provider_ref = "north",
          .model_ref = "large-4",
          .input_tokens = 1200,
          .output_tokens = 300,
          .cost_micro_usd = micro_usd,
          .occurred_at = Time::now()};
}

void show_order(Bus& bus) {
  say("1. One subscriber, two channels, typed payloads, in the order of publishing");
  const Subscription approvals = bus.subscribe(
      {.name = "approvals"}, on<ApprovalRequest>([](const Event&, const ApprovalRequest& request) {
        say("   approvals: {} asks to {}", request.approval_id, request.action);
      }),
      on<ApprovalResolution>([](const Event&, const ApprovalResolution& resolution) {
        say("   approvals: {} was {}", resolution.approval_id, resolution.outcome);
      }));
  bus.publish_async(
      {.source = "demo"},
      ApprovalRequest{
          .approval_id = "A-17", .action = "deploy", .risk_tier = "high", .required_approvals = 2});
  bus.publish_async(
      {.source = "demo"},
      ApprovalResolution{.approval_id = "A-17", .action = "deploy", .outcome = "approved"});
  bus.flush();
  bus.wait_idle();
}

void show_failures(Bus& bus) {
  say("\n2. A retry, a dead letter and a redrive");
  std::atomic<bool> is_repaired = false;
  const Subscription shipping =
      bus.subscribe({.name = "shipping", .channels = {"order.*"}, .retry = {.max_attempts = 3}},
                    [&](const Event& event, const Delivery& delivery) {
                      const bool fails = (event.id() == "order-1" && delivery.attempt == 1) ||
                                         (event.id() == "order-2" && !is_repaired);
                      say("   shipping: {} {} on attempt {}", event.id(),
                          fails ? "failed" : "shipped", delivery.attempt);
                      if (fails) throw std::runtime_error("the warehouse does not answer");
                    });
  for (const char* id : {"order-1", "order-2", "order-3"}) {
    bus.publish({.id = id, .type = "order.paid", .source = "demo"}, Json{R"({"items":2})"});
  }
  bus.wait_idle();
  for (const DeadLetter& dead : bus.dead_letters()) {
    say("   dead letter: {} after {} attempts, because {}", dead.event ? dead.event->id() : "?",
        dead.attempts, dead.reason);
  }
  is_repaired = true;
  say("   the warehouse is back: redriving");
  bus.redrive();
  bus.wait_idle();
}

void show_speed(Bus& bus) {
  constexpr std::int64_t events = 200'000;
  say("\n3. {} cost samples, each checked, delivered and acknowledged", events);
  std::atomic<std::int64_t> total = 0;
  const Subscription billing = bus.subscribe<CostSample>(
      {.name = "billing"},
      [&](const Event&, const CostSample& cost) { total += cost.cost_micro_usd; });
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < events; ++i) bus.publish_async({.source = "demo"}, cost_of(250));
  bus.flush();
  bus.wait_idle();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  say("   billing: {} events, ${:.2f} in all, in {:.0f} ms", billing.stats().handled,
      double(total) / 1e6, took.count() * 1000);
}

// The first run is a child process, so that it can really be killed.
void show_restart(const std::string& address) {
  say("\n4. In a folder, {}, the same bus survives kill -9", address);
  const SubscribeOptions shipping{.name = "shipping", .channels = {"order.*"}};
  if (const pid_t child = fork(); child != 0) {
    if (child < 0 || waitpid(child, nullptr, 0) < 0)
      throw std::system_error(errno, std::generic_category(), "cannot run a child process");
  } else {
    const auto bus = open(address);
    for (const char* id : {"order-4", "order-5"}) {
      bus->publish({.id = id, .type = "order.paid", .source = "demo"}, Json{R"({"items":1})"});
      say("   first run: published {}", id);
    }
    const Subscription doomed = bus->subscribe(shipping, [](const Event& event) {
      say("   first run: killed while it ships {}", event.id());
      std::ignore = std::raise(SIGKILL);
    });
    bus->wait_idle();
  }
  const auto bus = open(address);
  const Subscription survivor = bus->subscribe(
      shipping, [](const Event& event) { say("   second run: shipped {}", event.id()); });
  bus->wait_idle();
}

void show_all(const std::string& address, BusOptions options) {
  options.logger = [](LogLevel level, std::string_view message) {
    if (level == LogLevel::error) log_to_stderr(level, message);
  };
  const auto bus = open(address, std::move(options));
  show_order(*bus);
  show_failures(*bus);
  show_speed(*bus);
}

// Real subscribers must not get made-up costs, whatever namespace the address names.
std::string in_own_namespace(std::string address) {
  const std::size_t at = address.rfind('@');
  const std::size_t hosts = at == std::string::npos ? address.rfind("//") + 2 : at;
  address.erase(std::min(address.find('/', hosts), address.size()));
  return address + "/demo-" + random_token();
}

}  // namespace

void demo(const Target& target) {
  if (target.nats.empty()) {
    say("Busway, in process\n");
    show_all("inproc://", {});
    const auto folder = std::filesystem::temp_directory_path() / ("busway-demo-" + random_token());
    show_restart("file://" + folder.string());
    std::filesystem::remove_all(folder);
    return;
  }
  if (target.nats.starts_with("file:"))
    throw UsageError("the demo uses a folder of its own; leave out --bus");
  say("Busway, on JetStream, in a namespace that is deleted afterwards\n");
  const std::string address = in_own_namespace(target.bus_address());
  BusOptions options = target.bus_options();
  options.jetstream.stream_bytes = options.jetstream.stream_bytes.value_or(64 * mebibyte);
  Admin admin(address, options);
  try {
    show_all(address, options);
  } catch (...) {
    admin.erase_namespace();
    throw;
  }
  admin.erase_namespace();
}

}  // namespace busway::cli
