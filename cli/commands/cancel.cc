#include <boost/json.hpp>
#include <fmt/format.h>

#include <busway/busway.h>

#include "base/text.h"
#include "cli/commands/bus_commands.h"

namespace busway::cli {

void cancel(const Target& target, const CancelArguments& arguments, const OutputOptions& output) {
  const std::unique_ptr<Bus> bus = open(target.bus_address(), target.bus_options());
  std::size_t missed = 0;
  for (const std::string& id : arguments.ids) {
    const bool cancelled = bus->cancel_scheduled(id, arguments.tenant);
    if (!cancelled) ++missed;
    write_out(
        output.json
            ? boost::json::serialize(boost::json::object{{"id", id}, {"cancelled", cancelled}}) +
                  '\n'
            : fmt::format("{}: {}\n", printable(id), cancelled ? "cancelled" : "not cancelled"));
  }
  if (missed > 0) {
    throw std::runtime_error(
        fmt::format("{} could not be cancelled: already due, or not scheduled for this tenant",
                    counted(missed, "event")));
  }
}

}  // namespace busway::cli
