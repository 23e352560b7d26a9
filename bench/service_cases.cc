#include "bench/cases.h"
#include "bench/service_runs.h"

namespace busway::bench {
namespace {

using Kind = Posting::Kind;

class ServiceCases {
 public:
  ServiceCases(const Settings& settings, Cases& cases) : settings_(settings), cases_(cases) {}

  void add_targets() {
    const Contender sqlite{"SQLite, a commit an event",
                           [posting = sized({}, 8000)] { return run_sqlite(posting); }};
    add("intake/single-node/1-a-request",
        intake(single_node_, {.per_request = 1, .connections = 64}, 60'000), sqlite, 3);
    add("intake/single-node/500-a-request", intake(single_node_, {}, 250'000), sqlite, 12);
    const Posting durable = sized({.kind = Kind::durable}, 100'000);
    add("intake/nats/durable", intake(nats_, {.kind = Kind::durable}, 100'000),
        {"nats.c, once each",
         [nats = nats_, durable] { return run_natsc_once_each(nats(), durable); }},
        0.5);
    const Contender senders{"two serial senders", [events = sized({}, 15'000).events] {
                              return run_serial_senders(events);
                            }};
    add("webhooks/single-node", webhooks(single_node_, 80'000), senders, 2.5);
    add("webhooks/nats", webhooks(nats_, 80'000), senders, 2.5);
  }

  void add_width() {
    for (const auto& [mode, address] :
         {std::pair(std::string("width/single-node/"), single_node_), {"width/nats/", nats_}}) {
      const Contender plain{"plain intake", intake(address, {}, 60'000)};
      add(mode + "cloudevents", intake(address, {.kind = Kind::cloudevents}, 60'000), plain);
      add(mode + "random-ids", intake(address, {.kind = Kind::random_ids}, 60'000), plain);
      const Contender backlog{"one backlog", webhooks(address, 40'000)};
      add(mode + "replay", webhooks(address, 40'000, 1, true), backlog);
      add(mode + "1000-subscriptions", webhooks(address, 40, 1000), backlog);
    }
    add("width/nats/capture",
        [nats = nats_, events = sized({}, 60'000).events] { return run_capture(nats(), events); },
        {"plain intake", intake(nats_, {}, 60'000)});
  }

 private:
  [[nodiscard]] Posting sized(Posting posting, double events) const {
    posting.events = settings_.sized({}, events).events;
    return posting;
  }

  [[nodiscard]] Run intake(const Address& address, const Posting& shape, double events) const {
    return [address, posting = sized(shape, events)] { return run_intake(address(), posting); };
  }

  [[nodiscard]] Run webhooks(const Address& address, double events, int subscriptions = 1,
                             bool as_replay = false) const {
    return [=, count = sized({}, events).events] {
      return run_webhooks(address(), {count}, subscriptions, as_replay);
    };
  }

  void add(const std::string& name, Run busway, Contender baseline,
           std::optional<double> target = {}) {
    cases_.push_back(
        {"service/" + name, "events/s", std::move(busway), {std::move(baseline)}, target});
  }

  const Settings& settings_;
  Cases& cases_;
  const Address single_node_ = [] { return ""; };
  const Address nats_ = settings_.server();
};

}  // namespace

void add_service_cases(const Settings& settings, Cases& cases) {
  ServiceCases service(settings, cases);
  service.add_targets();
  service.add_width();
}

}  // namespace busway::bench
