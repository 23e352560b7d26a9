#include <boost/json/object.hpp>
#include <fmt/format.h>

#include <busway/admin.h>

#include "base/text.h"
#include "cli/commands/bus_commands.h"
#include "cli/commands/group_table.h"
#include "cli/common/output.h"

namespace busway::cli {
namespace {

template <class Action>
void discard_backlog(const Target& target, const std::string& group, const std::string& channel,
                     const OutputOptions& output, const std::string& question, Action action) {
  Admin admin(target.bus_address(), target.bus_options());
  if (!output.yes) {
    confirm(fmt::format("{} This discards {} that it has not handled.", question,
                        counted(admin.owed(group, channel), "event")));
  }
  const std::uint64_t discarded = action(admin);
  if (output.json) {
    print_json(boost::json::object{{"discarded", discarded}});
  } else {
    write_out(fmt::format("{} discarded\n", counted(discarded, "event")));
  }
}

}  // namespace

void list_groups(const Target& target, const OutputOptions& output) {
  const auto groups = Admin(target.bus_address(), target.bus_options()).names();
  if (output.json) {
    print_json(client::to_json(groups));
  } else {
    print_groups(groups);
  }
}

void delete_group(const Target& target, const std::string& group, const OutputOptions& output) {
  discard_backlog(target, group, {}, output,
                  fmt::format("Delete the consumer group {}?", quote(group)),
                  [&](Admin& admin) { return admin.delete_name(group); });
}

void skip_backlog(const Target& target, const std::string& group, const OutputOptions& output) {
  discard_backlog(target, group, {}, output, fmt::format("Skip the backlog of {}?", quote(group)),
                  [&](Admin& admin) { return admin.skip_backlog(group); });
}

void drop_channel(const Target& target, const std::string& group, const std::string& channel,
                  const OutputOptions& output) {
  discard_backlog(target, group, channel, output,
                  fmt::format("Drop {} from {}?", quote(channel), quote(group)),
                  [&](Admin& admin) { return admin.drop_channel(group, channel); });
}

}  // namespace busway::cli
