#include <boost/json/object.hpp>
#include <fmt/format.h>

#include <busway/admin.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/group_report.h"
#include "cli/output.h"
#include "service/api/bus_json.h"

namespace busway::cli {
namespace {

template <class Action>
void discard(const Target& target, const std::string& name, const std::string& channel,
             const Manner& manner, const std::string& question, Action action) {
  Admin admin(target.address(), target.options());
  if (!manner.yes) {
    confirm(fmt::format("{} It will never get {} that it is owed.", question,
                        counted(admin.owed(name, channel), "event")));
  }
  const std::uint64_t discarded = action(admin);
  if (manner.json) {
    print_json(boost::json::object{{"discarded", discarded}});
  } else {
    write_out(fmt::format("{} discarded\n", counted(discarded, "event")));
  }
}

}  // namespace

void list_subscribers(const Target& target, const Manner& manner) {
  const auto names = Admin(target.address(), target.options()).names();
  if (manner.json) {
    print_json(service::groups_json(names));
  } else {
    print_groups(names);
  }
}

void delete_subscriber(const Target& target, const std::string& name, const Manner& manner) {
  discard(target, name, {}, manner, fmt::format("Delete {}?", quote(name)),
          [&](Admin& admin) { return admin.delete_name(name); });
}

void skip_backlog(const Target& target, const std::string& name, const Manner& manner) {
  discard(target, name, {}, manner, fmt::format("Skip the backlog of {}?", quote(name)),
          [&](Admin& admin) { return admin.skip_backlog(name); });
}

void drop_channel(const Target& target, const std::string& name, const std::string& channel,
                  const Manner& manner) {
  discard(target, name, channel, manner,
          fmt::format("Drop {} from {}?", quote(channel), quote(name)),
          [&](Admin& admin) { return admin.drop_channel(name, channel); });
}

}  // namespace busway::cli
