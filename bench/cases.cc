#include "bench/cases.h"

namespace busway::bench {

Address Settings::server() const {
  if (nats.empty()) return own_servers({});
  return [address = nats.ends_with('/') ? nats : nats + '/'] { return address; };
}

Load Settings::sized(Load load, double events) const {
  load.events = std::max<std::int64_t>(std::int64_t(events * scale), load.publishers);
  return load;
}

Cases all_cases(const Settings& settings) {
  Cases cases;
  if (settings.custom) {
    add_custom_cases(settings, cases);
    return cases;
  }
  add_own_event_cases(settings, cases);
  add_folder_cases(settings, cases);
  add_inproc_cases(settings, cases);
  add_jetstream_cases(settings, cases);
  add_group_cases(settings, cases);
  add_bus_neighbour_cases(settings, cases);
  add_cli_cases(settings, cases);
  add_service_cases(settings, cases);
  add_pull_cases(settings, cases);
  add_tenant_cases(settings, cases);
  add_neighbour_cases(settings, cases);
  add_width_cases(settings, cases);
  // These keep their services until the program ends, so they come last.
  add_lookup_cases(settings, cases);
  return cases;
}

}  // namespace busway::bench
