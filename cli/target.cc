#include "cli/target.h"

#include <cstdlib>

#include "bindings/nats/namespace/address.h"
#include "cli/commands.h"

namespace busway::cli {
namespace {

std::chrono::milliseconds from_seconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value == nullptr ? "" : value;
}

bool Target::is_service() const {
  if (nats.empty() && server.empty()) {
    throw WrongCall(
        "say where to, as in --nats nats://localhost:4222 or --server http://127.0.0.1:8080");
  }
  if (nats.empty() || server.empty()) return nats.empty();
  if (server_is_flag && nats_is_flag) throw WrongCall("give one of --nats and --server, not both");
  if (!server_is_flag && !nats_is_flag)
    throw WrongCall("BUSWAY_NATS and BUSWAY_SERVER are both set; choose with --nats or --server");
  return server_is_flag;
}

const std::string& Target::address() const {
  if (nats.empty()) throw WrongCall("say where the bus is, as in --nats nats://localhost:4222");
  if (nats.starts_with("inproc:")) {
    throw WrongCall("an in-process bus ends with this command; --nats needs a NATS server");
  }
  check_call([&] { nats::parse_address(nats, {}); });
  return nats;
}

BusOptions Target::options() const {
  BusOptions options{.publish_timeout = from_seconds(timeout_seconds), .jetstream = jetstream};
  options.jetstream.connect_timeout = from_seconds(wait_seconds);
  Credentials& credentials = options.jetstream.credentials;
  credentials.token = environment("BUSWAY_NATS_TOKEN");
  credentials.user = environment("BUSWAY_NATS_USER");
  credentials.password = environment("BUSWAY_NATS_PASSWORD");
  return options;
}

}  // namespace busway::cli
