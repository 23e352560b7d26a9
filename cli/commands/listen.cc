#include <fmt/format.h>

#include <atomic>
#include <thread>

#include <busway/webhook.h>

#include "base/crypto.h"
#include "bus/event/json_text.h"
#include "cli/commands/service_commands.h"
#include "cli/common/output.h"
#include "cli/common/stop_signals.h"
#include "cli/common/usage_error.h"
#include "http/server.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

/// Verifies each webhook and prints its event. The server calls it on one thread.
class WebhookPrinter {
 public:
  WebhookPrinter(std::string secret, std::uint64_t count)
      : secret_(std::move(secret)), remaining_(count) {}

  http::Response receive(const http::Request& request) {
    if (remaining_ == 0) return http::error_response(503, "the receiver is stopping");
    try {
      verify(request);
      write_out(std::string(compact_event_json("the body", request.body)) + '\n');
      --remaining_;
      return {204};
    } catch (const Error& error) {
      fmt::print(stderr, "refused a request: {}\n", error.what());
      return http::error_response(401, error.what());
    } catch (const std::system_error&) {
      failure = std::current_exception();
      remaining_ = 0;
      return http::error_response(503, "the receiver cannot write");
    }
  }

  [[nodiscard]] bool is_done() const { return remaining_ == 0; }

  std::exception_ptr failure;

 private:
  void verify(const http::Request& request) const {
    if (const std::string_view signature = request.header("webhook-signature");
        !signature.empty()) {
      webhook::verify_standard(
          secret_, {request.header("webhook-id"), request.header("webhook-timestamp"), signature},
          request.body);
    } else {
      webhook::verify(secret_, request.header("X-Olivares-Signature"), request.body);
    }
  }

  const std::string secret_;
  std::atomic<std::uint64_t> remaining_;
};

}  // namespace

void listen(const Target& target, const ListenArguments& arguments) {
  std::string secret = environment("BUSWAY_WEBHOOK_SECRET");
  std::optional<client::ServiceClient> service;
  if (secret.empty()) {
    if (environment("BUSWAY_KEY").empty()) {
      throw UsageError(
          "put a subscription's secret in BUSWAY_WEBHOOK_SECRET, or a key in BUSWAY_KEY to have "
          "one made for this run");
    }
    service = target.service_client();
    secret = "olvw_" + hex(random_bytes(32));
  } else if (!arguments.channels.empty()) {
    throw UsageError("with BUSWAY_WEBHOOK_SECRET, its subscription chooses the channels");
  }
  WebhookPrinter printer(secret, arguments.count.value_or(UINT64_MAX));
  http::Server server({arguments.address});
  server.start([&](const http::Request& request, const http::Respond& respond) {
    respond(printer.receive(request));
  });
  const StopSignals signals;
  std::string id;
  if (service) {
    id = service
             ->create_subscription({.name = "busway listen",
                                    .endpoint = server.url(),
                                    .event_types = arguments.channels,
                                    .secret = secret})
             .id;
  }
  fmt::print(stderr, "listening on {}{}; each event printed has a valid signature\n", server.url(),
             service ? " as the subscription " + id : "");
  while (!printer.is_done() && !signals.received()) std::this_thread::sleep_for(10ms);
  server.stop(1s);
  try {
    if (service) service->delete_subscription(id);
  } catch (const Error& error) {
    throw std::runtime_error(
        fmt::format("could not delete the subscription {}: {}", id, error.what()));
  }
  if (printer.failure) std::rethrow_exception(printer.failure);
}

}  // namespace busway::cli
