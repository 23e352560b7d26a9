#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <thread>

#include <busway/busway.h>

#include "base/text.h"
#include "bus/event/json_text.h"
#include "cli/commands/service_commands.h"
#include "cli/common/duration.h"
#include "cli/common/stop_signals.h"
#include "cli/common/usage_error.h"
#include "service/config/options.h"
#include "service/config/service_keys.h"

namespace busway::cli {
namespace {

using namespace std::chrono_literals;

void log_as_json(LogLevel level, std::string_view message) {
  constexpr std::array levels{"info", "warning", "error"};
  std::string line = "{";
  append_json_string(append_json_key(line, "time"), Time::now().to_string());
  append_json_string(append_json_key(line, "level"), levels.at(static_cast<std::size_t>(level)));
  append_json_string(append_json_key(line, "message"), printable(message, 2000));
  fmt::print(stderr, "{}}}\n", line);
}

std::vector<std::string> keys_from(const char* variable, const std::string& file) {
  return file.empty() ? service::split_keys(environment(variable)) : service::read_keys(file);
}

void choose_store(const Target& target, const ServeArguments& arguments, ServiceOptions& options) {
  if (arguments.single_node ? target.nats_is_flag : target.nats.empty()) {
    throw UsageError(
        "choose one: `busway serve --single-node` keeps everything in a folder (--data), and "
        "`busway serve --nats nats://host:4222` shares the work with other nodes");
  }
  if (arguments.single_node) {
    options.data = arguments.data;
    return;
  }
  options.nats = target.bus_address();
  options.jetstream = target.bus_options().jetstream;
  Credentials own = options.jetstream.credentials;
  own.token = {};
  own.user = environment("BUSWAY_STATE_NATS_USER");
  own.password = environment("BUSWAY_STATE_NATS_PASSWORD");
  own.credentials_file = arguments.state_credentials_file;
  if (!own.user.empty() || !own.credentials_file.empty()) options.state_credentials = own;
}

ServiceOptions options_of(const Target& target, const ServeArguments& arguments) {
  ServiceOptions options = arguments.options;
  choose_store(target, arguments, options);
  if (!arguments.retry_ladder.empty()) options.retry_ladder.clear();
  for (const std::string& wait : arguments.retry_ladder)
    options.retry_ladder.push_back(parse_duration("--retry-ladder", wait));
  if (!arguments.retention.empty())
    options.retention = parse_duration("--retention", arguments.retention);
  if (!arguments.suspend_after.empty())
    options.suspend_after = parse_duration("--suspend-after", arguments.suspend_after);
  options.admin_keys = keys_from("BUSWAY_ADMIN_KEY", arguments.admin_key_file);
  options.master_keys = keys_from("BUSWAY_MASTER_KEY", arguments.master_key_file);
  options.logger = log_as_json;
  // Wrong options are reported now, before the wait for a NATS server.
  check_usage([&] { service::check_options(options); });
  return options;
}

// Each client and each webhook attempt holds a socket, and the usual soft limit is 1024.
void allow_many_sockets() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// By default glibc keeps what a thread has freed for that thread's arena, and has eight arenas for
// each core. The process would grow to the sum of their peaks, which is twice what it ever uses.
void limit_retained_memory() {
#ifdef __GLIBC__
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started yet
  if (environment("MALLOC_ARENA_MAX").empty()) mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 512 * 1024);
  mallopt(M_TRIM_THRESHOLD, 2 * 1024 * 1024);
  // NOLINTEND(concurrency-mt-unsafe)
#endif
}

}  // namespace

void serve(const Target& target, const ServeArguments& arguments) {
  const ServiceOptions options = options_of(target, arguments);
  allow_many_sockets();
  limit_retained_memory();
  BusOptions bus_options = target.bus_options();
  bus_options.logger = log_as_json;
  bus_options.close_timeout = 1s;
  const auto bus = open(arguments.single_node ? "inproc://" : options.nats, bus_options);
  {
    const StopSignals signals;
    const Service service(*bus, options);
    log_as_json(LogLevel::info, "listening on " + service.url());
    while (!signals.received()) std::this_thread::sleep_for(50ms);
    log_as_json(LogLevel::info, "stopping");
  }
  log_as_json(LogLevel::info, "stopped");
}

}  // namespace busway::cli
