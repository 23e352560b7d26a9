#include "cli/backends/dead_letters.h"

#include <fmt/format.h>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/text.h"
#include "base/text_file.h"
#include "bus/encoding/json_envelope.h"
#include "bus/event/json_text.h"
#include "cli/common/input.h"
#include "cli/common/output.h"
#include "cli/common/usage_error.h"

namespace busway::cli {
namespace {

DeadLetterQuery query_of(const Target& target, const DlqArguments& arguments) {
  const auto id = parse_number<std::uint64_t>(arguments.id);
  if (!id && !arguments.id.empty())
    throw UsageError(
        "--id must be a whole number: the dead letter's ID in the list, not the event's");
  if (arguments.denied) throw UsageError("--denied needs --server");
  if (!target.tenant.empty()) {
    throw UsageError(
        "--tenant and BUSWAY_TENANT need --server, because a bus has one dead-letter queue for all "
        "tenants");
  }
  if (!arguments.payload_file.empty() && !id)
    throw UsageError("--payload needs --id, because it corrects one dead letter");
  return {.subscriber = arguments.subscriber, .id = id, .limit = arguments.limit};
}

bool is_envelope(std::string_view json) {
  return trim(json).starts_with('{') &&
         std::ranges::none_of(std::array{"ID", "Type", "Payload"}, [&](const char* key) {
           return json_member_text("Payload", json, key).empty();
         });
}

class BusDeadLetters final : public DeadLetters {
  // Reads a page at a time, because dead letters may be many and large.
  template <class Function>
  void for_each(Function visit) {
    constexpr std::size_t page_size = 32;
    DeadLetterQuery query = query_;
    std::size_t wanted = query.limit.value_or(SIZE_MAX);
    while (wanted > 0) {
      query.limit = std::min(wanted, page_size);
      const std::vector<DeadLetter> page = admin_.dead_letters(query);
      if (page.empty()) return;
      for (const DeadLetter& dead : page) visit(dead);
      wanted -= page.size();
      query.after = page.back().id;
    }
  }

 public:
  BusDeadLetters(const Target& target, const DlqArguments& arguments)
      : protobuf_types_(target.protobuf_types()),
        query_(query_of(target, arguments)),
        payload_file_(arguments.payload_file),
        target_(target),
        admin_(target.bus_address(), target.bus_options()),
        exists_(!admin_.streams().empty()) {
    const std::string& subscriber = query_.subscriber;
    if (!exists_) {
      fmt::print(stderr, "warning: no bus has opened this namespace yet\n");
    } else if (!subscriber.empty() &&
               admin_.dead_letters({.subscriber = subscriber, .limit = 1}).empty()) {
      // The name may be mistyped. This throws if there is no such group.
      std::ignore = admin_.owed(subscriber);
    }
  }

  std::vector<DeadLetterSummary> summaries() override {
    std::vector<DeadLetterSummary> list;
    for_each([&](const DeadLetter& dead) {
      list.push_back({std::to_string(dead.id), dead.subscriber,
                      dead.event ? std::string(dead.event->type()) : dead.original_subject,
                      dead.event ? std::string(dead.event->id()) : "(unreadable)",
                      static_cast<std::uint64_t>(dead.attempts), dead.last_failure, dead.reason});
    });
    return list;
  }

  void print_as_json() override {
    const char* separator = "";
    write_out("[");
    for_each([&](DeadLetter dead) {
      if (protobuf_types_ && dead.event) {
        if (auto readable = protobuf_types_->with_json_payload(*dead.event))
          dead.event = std::move(readable);
      }
      write_out(std::exchange(separator, ",\n") + dead_letter_json(dead));
    });
    write_out("]\n");
  }

  std::uint64_t count_and_pin() override {
    pinned_ids_.emplace();
    for_each([&](const DeadLetter& dead) { pinned_ids_->push_back(dead.id); });
    return pinned_ids_->size();
  }

  std::uint64_t purge() override {
    const auto bus = open_bus();
    if (!pinned_ids_) return bus->purge_dead_letters(query_);
    std::uint64_t count = 0;
    for (const std::uint64_t id : *pinned_ids_) count += bus->purge_dead_letters({.id = id});
    return count;
  }

  std::uint64_t redrive() override {
    if (payload_file_.empty()) return open_bus()->redrive(query_);
    const std::vector<DeadLetter> found = admin_.dead_letters(query_);
    if (found.empty()) return 0;
    const DeadLetter& dead = found[0];
    const std::string_view type = dead.event ? dead.event->content_type() : "";
    const std::string file = payload_file_ == "-" ? "/dev/stdin" : payload_file_;
    check_readable({file});
    const std::string payload = type.empty() ? read_text_file(file) : read_binary_file(file);
    if (type.empty() && is_envelope(payload)) {
      throw std::runtime_error(printable(payload_file_) +
                               " has a whole event; give only the value of its Payload");
    }
    open_bus()->redrive_corrected(dead.id, Bytes{type, payload});
    return 1;
  }

 private:
  // Opening the namespace would create it. An empty in-process bus gives the same answers.
  [[nodiscard]] std::unique_ptr<Bus> open_bus() const {
    return exists_ ? open(target_.bus_address(), target_.bus_options()) : open("inproc://");
  }

  const std::unique_ptr<const ProtobufTypes> protobuf_types_;
  const DeadLetterQuery query_;
  const std::string payload_file_;
  const Target target_;
  Admin admin_;
  const bool exists_;
  std::optional<std::vector<std::uint64_t>> pinned_ids_;
};

class ServiceDeadLetters final : public DeadLetters {
 public:
  ServiceDeadLetters(const Target& target, const DlqArguments& arguments)
      : arguments_(arguments),
        service_(target.service_client()),
        filter_{.denied = arguments.denied} {
    if (!arguments.payload_file.empty())
      throw UsageError("--payload is for a bus; a webhook always gets the event that was logged");
    if (!arguments.subscriber.empty())
      filter_.subscription = service_.find_subscription(arguments.subscriber);
  }

  std::vector<DeadLetterSummary> summaries() override {
    std::vector<DeadLetterSummary> list;
    for (const client::Delivery& dead : fetch()) {
      list.push_back({dead.id, dead.subscription, dead.event_type, dead.event_id, dead.attempts,
                      dead.last_attempt_at, dead.last_error});
    }
    return list;
  }

  void print_as_json() override { print_json_array(fetch()); }

  std::uint64_t count_and_pin() override {
    pinned_ = select(Action::purge);
    return pinned_->count;
  }

  std::uint64_t purge() override {
    return apply(Action::purge, pinned_ ? *pinned_ : select(Action::purge));
  }

  std::uint64_t redrive() override { return apply(Action::redrive, select(Action::redrive)); }

 private:
  using Action = client::DeadLetterAction;

  // The dead letters that exist at one moment. With --id or --limit it lists them one by one, and
  // otherwise it has a filter for each subscription.
  struct Selection {
    std::uint64_t count = 0;
    std::vector<std::string> ids;
    std::vector<client::DeadLetterFilter> filters;
  };

  std::vector<client::Delivery> fetch() {
    if (arguments_.id.empty())
      return service_.dead_letters(filter_, arguments_.limit.value_or(SIZE_MAX));
    for (const client::Delivery& dead : service_.dead_letters(filter_)) {
      if (dead.id == arguments_.id) return {dead};
    }
    throw std::runtime_error("there is no dead letter " + quote(arguments_.id));
  }

  Selection select(Action action) {
    Selection selection;
    if (!arguments_.id.empty() || arguments_.limit) {
      for (const client::Delivery& dead : fetch()) selection.ids.push_back(dead.id);
      selection.count = selection.ids.size();
      return selection;
    }
    const client::ServiceStatus status = service_.status();
    // The status has no counts for some subscriptions, and the service decides about those.
    std::vector<std::string> ids = status.withheld;
    for (const client::SubscriptionStatus& subscription : status.own.subscriptions) {
      if ((filter_.denied ? subscription.denied : subscription.dead) > 0)
        ids.push_back(subscription.id);
    }
    for (const std::string& id : ids) {
      if (!filter_.subscription.empty() && id != filter_.subscription) continue;
      const client::DryRun found = service_.dry_run(action, {id, filter_.denied});
      selection.count += found.count;
      selection.filters.push_back({id, filter_.denied, found.through});
    }
    return selection;
  }

  std::uint64_t apply(Action action, const Selection& selection) {
    for (const std::string& id : selection.ids) {
      if (action == Action::purge) {
        service_.purge_dead_letter(id);
      } else {
        service_.redeliver(id);
      }
    }
    std::uint64_t count = selection.ids.size();
    for (const client::DeadLetterFilter& filter : selection.filters)
      count += service_.apply(action, filter);
    return count;
  }

  const DlqArguments arguments_;
  client::ServiceClient service_;
  client::DeadLetterFilter filter_;
  std::optional<Selection> pinned_;
};

}  // namespace

std::unique_ptr<DeadLetters> open_dead_letters(const Target& target,
                                               const DlqArguments& arguments) {
  if (target.is_service()) return std::make_unique<ServiceDeadLetters>(target, arguments);
  return std::make_unique<BusDeadLetters>(target, arguments);
}

}  // namespace busway::cli
