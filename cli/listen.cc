#include <fmt/format.h>

#include <atomic>
#include <thread>

#include <busway/webhook.h>

#include "base/crypto.h"
#include "bus/event/json_text.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"
#include "cli/stop_signals.h"
#include "http/server.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

/// Verifies and prints. The server calls it on one thread.
class Receiver {
 public:
  Receiver(std::string secret, std::uint64_t count) : secret_(std::move(secret)), left_(count) {}

  http::Response receive(const http::Request& request) {
    if (left_ == 0) return http::error_response(503, "the receiver is stopping");
    try {
      verify(request);
      write_out(std::string(compact_event_json("the body", request.body)) + '\n');
      --left_;
      return {204};
    } catch (const Error& error) {
      fmt::print(stderr, "refused a request: {}\n", error.what());
      return http::error_response(401, error.what());
    } catch (const std::system_error&) {
      failure = std::current_exception();
      left_ = 0;
      return http::error_response(503, "the receiver cannot write");
    }
  }

  [[nodiscard]] bool is_done() const { return left_ == 0; }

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
  std::atomic<std::uint64_t> left_;
};

}  // namespace

void listen(const Target& target, const ListenArguments& arguments) {
  std::string secret = environment("BUSWAY_WEBHOOK_SECRET");
  std::optional<Remote> remote;
  if (secret.empty()) {
    if (environment("BUSWAY_KEY").empty()) {
      throw WrongCall(
          "put a subscription's secret in BUSWAY_WEBHOOK_SECRET, or a key in BUSWAY_KEY to have "
          "one made for this run");
    }
    remote.emplace(target);
    secret = "olvw_" + hex(random_bytes(32));
  } else if (!arguments.channels.empty()) {
    throw WrongCall("with BUSWAY_WEBHOOK_SECRET, its subscription chooses the channels");
  }
  Receiver receiver(secret, arguments.count.value_or(UINT64_MAX));
  http::Server server({arguments.address});
  server.start([&](const http::Request& request, const http::Respond& respond) {
    respond(receiver.receive(request));
  });
  const StopSignals signals;
  std::string id;
  if (remote) {
    id = cell(remote
                  ->call("POST", module_path + "/subscriptions",
                         {{"name", "busway listen"},
                          {"endpoint", server.url()},
                          {"secret", secret},
                          {"event_types",
                           json::array(arguments.channels.begin(), arguments.channels.end())}})
                  .at("id"));
  }
  fmt::print(stderr, "listening on {}{}; each event printed has a valid signature\n", server.url(),
             remote ? " as the subscription " + id : "");
  while (!receiver.is_done() && !signals.received()) std::this_thread::sleep_for(10ms);
  server.stop(1s);
  try {
    if (remote) remote->call("DELETE", fmt::format("{}/subscriptions/{}", module_path, id));
  } catch (const Error& error) {
    throw std::runtime_error(fmt::format("the subscription {} stays: {}", id, error.what()));
  }
  if (receiver.failure) std::rethrow_exception(receiver.failure);
}

}  // namespace busway::cli
