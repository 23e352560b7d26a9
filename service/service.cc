#include <filesystem>

#include <busway/service.h>

#include "bus/delivery/service_hooks.h"
#include "client/pull_connector.h"
#include "http/server.h"
#include "service/api/api.h"
#include "service/api/monitor.h"
#include "service/config/options.h"
#include "service/config/service_keys.h"
#include "service/console/console_files.h"
#include "service/jobs/log_retention.h"
#include "service/jobs/relay_to_bus.h"
#include "service/local_transport.h"
#include "service/log/capture.h"
#include "service/log/tenant_manager.h"
#include "service/webhooks/delivery_worker.h"
#include "service/webhooks/redrive_and_purge.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<http::Server> bind_server(const http::ServerSettings& settings) {
  return settings.address.empty() ? nullptr : std::make_unique<http::Server>(settings);
}

// Also fills in missing keys. They are saved only once this node has locked the data folder.
std::unique_ptr<service::Store> open_store(Bus& bus, ServiceOptions& options) {
  std::unique_ptr<service::Store> store =
      options.data.empty() ? nullptr : service::open_sqlite_store(options);
  service::complete_own_keys(options);
  if (store) keep_logged_events_in(bus, options.data);
  return store ? std::move(store) : service::open_jetstream_store(options, storage_codec_of(bus));
}

}  // namespace

// Wires the parts of a node together. Each member may use those that are declared before it. The
// servers come first, because the other parts hold their connections.
struct Service::State {
  State(Bus& given_bus, ServiceOptions given_options)
      : bus(given_bus), options(std::move(given_options)) {
    if (server)
      server->start([this](http::Request request, http::Respond respond) {
        api.handle(std::move(request), std::move(respond));
      });
    if (probes)
      probes->start([this](http::Request request, http::Respond respond) {
        api.handle_probe(std::move(request), std::move(respond));
      });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {  // NOLINT(*-exception-escape): only for want of memory
    api.begin_stop();
    pulls.begin_stop();
    local_transport->close();
    if (server) server->stop(3s);
    if (probes) probes->stop(0s);
    // The requests that are left, and the jobs, give up at once.
    if (!config.is_reachable()) store->close();
    capture.stop(store->is_shared() ? 500ms : 10s);
  }

  service::JobKinds job_kinds() {
    using namespace service;
    const auto erase_data = [this](const Tenant& tenant, const std::string& subscription) {
      erase_subscription_data(*logs.of(tenant), store->progress(), tenant, subscription);
    };
    return {
        .make_relay = [this](const JobContext& context,
                             const Tenant& tenant) { return make_relay(context, tenant, relays); },
        .make_retention =
            [this, erase_data](const JobContext& context, const Tenant& tenant) {
              return make_retention(context, tenant, logs, options, erase_data);
            },
        .make_delivery_worker =
            [this](const JobContext& context, const Tenant& tenant,
                   const std::string& subscription) {
              return make_delivery_worker(context, tenant, subscription, sender, pulls, counters,
                                          options);
            },
        .attempt_timeout = Sender::attempt_timeout,
        .abandon_attempts = [this] { sender.stop(); }};
  }

  std::vector<service::Route> routes() {
    using namespace service;
    std::vector<Route> all;
    for (const std::vector<Route>& group :
         {event_routes(logs), event_stream_route(config, authenticator, logs, feeders),
          status_route(*store, monitor), access_routes(config, tenants),
          metrics_route(config, *store, counters, monitor, bus),
          subscription_routes(config, cipher, guard, logs, store->progress(), capture),
          replay_and_test_routes(config, logs, store->progress(), sender),
          delivery_routes(config, logs, store->progress()),
          pull_routes(config, authenticator, pulls), schema_routes(config),
          bus_routes(bus, groups_admin)}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }

  Bus& bus;
  ServiceOptions options;
  const std::unique_ptr<http::Server> server =
      bind_server({options.listen, options.tls_certificate_file, options.tls_key_file,
                   options.max_connections});
  const std::unique_ptr<http::Server> probes = bind_server({options.metrics_listen});
  const service::AddressGuard guard{options.allowed_endpoints};
  const std::unique_ptr<service::Store> store = open_store(bus, options);
  const service::SecretCipher cipher{options.master_keys};
  const service::Authenticator authenticator{options.admin_keys};
  service::ConfigCache config{*store, cipher};
  service::Counters counters;
  service::RequestMemory request_memory;
  service::TenantLogs logs{*store, cipher, options};
  /// Null for `inproc://`.
  const std::unique_ptr<Admin> bus_admin = Admin::of(bus);
  /// For the journal that such a bus keeps in the data folder.
  const std::unique_ptr<Admin> journal_admin =
      bus_admin || options.data.empty()
          ? nullptr
          : std::make_unique<Admin>("file://" + std::filesystem::absolute(options.data).string());
  Admin* const groups_admin = bus_admin ? bus_admin.get() : journal_admin.get();
  service::BusBackpressure backpressure{groups_admin, config, options.logger};
  service::EventIntake intake{logs, backpressure, counters};
  service::Sender sender{options, guard};
  service::TenantManager tenants{*store, config, logs, options.max_tenants, options.logger};
  service::CaptureHandler capture_handler{bus, config, logs, intake, counters, options};
  service::Capture capture{bus, bus_admin.get(), *store, config, capture_handler, options};
  service::RelayContext relays{bus, backpressure, counters};
  service::ClusterMembership membership{config, store->is_shared(), options.logger};
  service::PullRouter pulls{*store, config, membership, counters, options};
  service::JobSupervisor supervisor{*store, config, logs, membership, job_kinds(), options.logger};
  service::Monitor monitor{config, logs, store->progress(), supervisor, bus, options};
  /// Reads the log for open event streams.
  service::FairPool feeders{8, "busway-stream"};
  service::Api api{routes(), service::console_file, authenticator, config,   *store,
                   intake,   request_memory,        supervisor,    counters, options.logger};
  const std::shared_ptr<service::LocalTransport> local_transport =
      std::make_shared<service::LocalTransport>(api, options.admin_keys.front());
};

Service::Service(Bus& bus, ServiceOptions options) {
  service::check_options(options);
  state_ = std::make_unique<State>(bus, std::move(options));
}

Service::~Service() = default;

std::vector<Receipt> Service::ingest(std::span<const Event> events) {
  if (events.empty()) return {};
  service::ConfigCache& config = state_->config;
  const std::string_view name = events.front().tenant();
  service::ConfigSnapshotPtr snapshot = config.current();
  if (snapshot->named(name) == nullptr) snapshot = config.refresh();
  const service::Tenant* tenant = &snapshot->require(name);
  std::vector<service::NewEntry> entries;
  entries.reserve(events.size());
  const service::Millis now = service::now_millis();
  for (const Event& event : events) {
    if (event.tenant() != name) refuse("the events of one call must be of one tenant");
    service::require_right_to_publish({snapshot, tenant}, event);
    entries.push_back(state_->intake.make_entry(*tenant, event, 0, now));
  }
  return state_->intake.submit(*tenant, std::move(entries)).get();
}

Puller Service::puller() const {
  const auto connect = [transport = state_->local_transport](const std::string& tenant) {
    return [transport, tenant](const http::Request& request) {
      return transport->send(request, tenant);
    };
  };
  return Puller(std::make_shared<Puller::Connector>(connect, "owner", state_->options.logger));
}

std::string Service::url() const { return state_->server ? state_->server->url() : ""; }

}  // namespace busway
