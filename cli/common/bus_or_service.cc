#include "cli/common/bus_or_service.h"

#include <cstdlib>

#include "base/text.h"
#include "base/text_file.h"
#include "bindings/nats/namespace/address.h"
#include "cli/common/usage_error.h"
#include "service/config/service_keys.h"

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
    throw UsageError(
        "give the address of a bus or a service, as in --nats nats://localhost:4222, --bus "
        "file://./bus or --server "
        "http://127.0.0.1:8080");
  }
  if (nats.empty() || server.empty()) return nats.empty();
  if (server_is_flag && nats_is_flag) throw UsageError("give one of --nats and --server, not both");
  if (!server_is_flag && !nats_is_flag)
    throw UsageError("BUSWAY_NATS and BUSWAY_SERVER are both set; choose with --nats or --server");
  return server_is_flag;
}

const std::string& Target::bus_address() const {
  if (nats.empty())
    throw UsageError(
        "say where the bus is, as in --nats nats://localhost:4222 or --bus file://./bus");
  if (nats.starts_with("inproc:")) {
    throw UsageError("an in-process bus ends with this command; give a NATS server or a folder");
  }
  if (!nats.starts_with("file:")) check_usage([&] { nats::parse_address(nats, {}); });
  return nats;
}

BusOptions Target::bus_options() const {
  BusOptions options{.publish_timeout = from_seconds(timeout_seconds), .jetstream = jetstream};
  options.jetstream.connect_timeout = from_seconds(wait_seconds);
  Credentials& credentials = options.jetstream.credentials;
  credentials.token = environment("BUSWAY_NATS_TOKEN");
  credentials.user = environment("BUSWAY_NATS_USER");
  credentials.password = environment("BUSWAY_NATS_PASSWORD");
  options.compress = compress;
  options.allow_clear_text = allow_clear_text;
  options.encryption_keys = service::split_keys(environment("BUSWAY_ENCRYPTION_KEYS"));
  return options;
}

std::unique_ptr<const ProtobufTypes> Target::protobuf_types() const {
  if (descriptor_set.empty()) return nullptr;
  return std::make_unique<const ProtobufTypes>(read_binary_file(descriptor_set));
}

http::ClientSettings Target::service_settings() const {
  const std::string key(trim(environment("BUSWAY_KEY")));
  if (key.empty()) {
    throw UsageError(
        "put a key in BUSWAY_KEY; after `serve --single-node`: export BUSWAY_KEY=$(cat "
        "busway-data/admin.key)");
  }
  const std::string url = server.empty() ? "http://127.0.0.1:8080" : server;
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw UsageError("--server takes a URL such as http://127.0.0.1:8080");
  return {url, key, tenant, server_ca, std::chrono::minutes(30)};
}

}  // namespace busway::cli
