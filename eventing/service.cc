#include <busway/service.h>

#include "eventing/api/api.h"
#include "eventing/crew/crew.h"
#include "eventing/http/server.h"
#include "eventing/log/capture.h"
#include "eventing/log/intake.h"
#include "eventing/options.h"
#include "eventing/tenants.h"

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
    if (!core.directory.is_reachable()) core.store->close();
  }

  const std::unique_ptr<http::Server> server;
  const std::unique_ptr<http::Server> probes;
  eventing::Core core;
  eventing::Sender sender{core.options, core.guard};
  eventing::Caretaker caretaker{core};
  Subscription capture = eventing::start_capture(core);
  eventing::Crew crew{core, sender};
  eventing::Api api{core, crew, sender};
};

Service::Service(Bus& bus, ServiceOptions options) {
  eventing::check_options(options);
  state_ = std::make_unique<State>(bus, std::move(options));
}

Service::~Service() = default;

std::vector<Receipt> Service::ingest(std::span<const Event> events) {
  if (events.empty()) return {};
  eventing::Core& core = state_->core;
  const std::string_view name = events.front().tenant();
  eventing::ViewPtr view = core.directory.current();
  if (view->named(name) == nullptr) view = core.directory.refresh();
  const eventing::Tenant* tenant = &view->require(name);
  std::vector<eventing::NewEntry> entries;
  entries.reserve(events.size());
  const eventing::Millis now = eventing::now_millis();
  for (const Event& event : events) {
    if (event.tenant() != name) refuse("the events of one call must be of one tenant");
    eventing::require_right_to_publish({view, tenant}, event);
    entries.push_back(eventing::make_entry(core, *tenant, event, 0, now));
  }
  return eventing::submit_and_wait(core, *tenant, std::move(entries));
}

std::string Service::url() const { return state_->server ? state_->server->url() : ""; }

}  // namespace busway
