#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <fmt/format.h>

#include <busway/admin.h>

#include "base/text.h"
#include "cli/commands/bus_commands.h"

namespace busway::cli {
namespace {

void report_key_action(Admin& admin, const ParkedKeyArguments& arguments, std::uint64_t events,
                       std::string_view outcome, const OutputOptions& output) {
  if (events == 0) {
    throw std::runtime_error(fmt::format("the consumer group {} has no parked key {}",
                                         quote(arguments.group), quote(arguments.key)));
  }
  if (output.json) {
    print_json(boost::json::object{{"events", events}});
  } else {
    write_out(fmt::format("{} will be {}\n", counted(events, "event"), outcome));
  }
  if (!admin.is_running(arguments.group)) {
    fmt::print(stderr, "warning: no member of {} is running, so this happens when one starts\n",
               quote(arguments.group));
  }
}

}  // namespace

void list_parked_keys(const Target& target, const std::string& group, const OutputOptions& output) {
  const auto keys = Admin(target.bus_address(), target.bus_options()).parked_keys(group);
  if (output.json) {
    boost::json::array list;
    for (const ParkedKey& key : keys) {
      list.push_back(boost::json::object{
          {"key", key.key},
          {"events", key.events},
          {"attempts", key.attempts},
          {"next_attempt",
           key.next_attempt.is_set() ? boost::json::value(key.next_attempt.to_string()) : nullptr},
          {"last_error", key.last_error}});
    }
    print_json(list);
  } else if (keys.empty()) {
    write_out("No parked keys.\n");
  } else {
    std::vector<Row> rows{{"KEY", "EVENTS", "ATTEMPTS", "NEXT_ATTEMPT", "LAST_ERROR"}};
    for (const ParkedKey& key : keys) {
      rows.push_back({key.key, std::to_string(key.events), std::to_string(key.attempts),
                      cell(key.next_attempt), key.last_error});
    }
    print_table(rows);
  }
}

void retry_parked_key(const Target& target, const ParkedKeyArguments& arguments,
                      const OutputOptions& output) {
  Admin admin(target.bus_address(), target.bus_options());
  report_key_action(admin, arguments, admin.retry_parked_key(arguments.group, arguments.key),
                    "tried again", output);
}

void dead_letter_parked_key(const Target& target, const ParkedKeyArguments& arguments,
                            const OutputOptions& output) {
  Admin admin(target.bus_address(), target.bus_options());
  report_key_action(admin, arguments, admin.dead_letter_parked_key(arguments.group, arguments.key),
                    "moved to the dead letters", output);
}

}  // namespace busway::cli
