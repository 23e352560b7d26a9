#include <busway/service.h>

#include "http/server.h"
#include "service/api/api.h"
#include "service/jobs/job_supervisor.h"
#include "service/log/capture.h"
#include "service/log/intake.h"
#include "service/options.h"
#include "service/tenants.h"

namespace busway {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<http::Server> bind_server(const http::ServerSettings& settings) {
  return settings.address.empty() ? nullptr : std::make_unique<http::Server>(settings);
}

}  // namespace

// Each part needs those above it. The servers come first since the others hold their connections.
struct Service::State {
  State(Bus& bus, ServiceOptions options)
      : server(bind_server({options.listen, options.tls_certificate_file, options.tls_key_file,
                            options.max_connections})),
        probes(bind_server({options.metrics_listen})),
        core(bus, std::move(options)) {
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
    if (server) server->stop(3s);
    if (probes) probes->stop(0s);
    capture.unsubscribe(core.store->is_shared() ? 500ms : 10s);
    // The requests that are left, and the jobs, give up at once.
    if (!core.config_cache.is_reachable()) core.store->close();
  }

  const std::unique_ptr<http::Server> server;
  const std::unique_ptr<http::Server> probes;
  service::Core core;
  service::Sender sender{core.options, core.guard};
  service::TenantMaintainer tenant_maintainer{core};
  Subscription capture = service::start_capture(core);
  service::JobSupervisor supervisor{core, sender};
  service::Api api{core, supervisor, sender};
};

Service::Service(Bus& bus, ServiceOptions options) {
  service::check_options(options);
  state_ = std::make_unique<State>(bus, std::move(options));
}

Service::~Service() = default;

std::vector<Receipt> Service::ingest(std::span<const Event> events) {
  if (events.empty()) return {};
  service::Core& core = state_->core;
  const std::string_view name = events.front().tenant();
  service::ConfigSnapshotPtr view = core.config_cache.current();
  if (view->named(name) == nullptr) view = core.config_cache.refresh();
  const service::Tenant* tenant = &view->require(name);
  std::vector<service::NewEntry> entries;
  entries.reserve(events.size());
  const service::Millis now = service::now_millis();
  for (const Event& event : events) {
    if (event.tenant() != name) refuse("the events of one call must be of one tenant");
    service::require_right_to_publish({view, tenant}, event);
    entries.push_back(service::make_entry(core, *tenant, event, 0, now));
  }
  return service::submit_and_wait(core, *tenant, std::move(entries));
}

std::string Service::url() const { return state_->server ? state_->server->url() : ""; }

}  // namespace busway
