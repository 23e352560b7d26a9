#include <boost/json/object.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "bus/catalog/channel_name.h"
#include "bus/cloudevents/codec.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/unique_id.h"
#include "cli/commands/offline_commands.h"
#include "cli/common/input.h"
#include "cli/common/output.h"

namespace busway::cli {
namespace {

constexpr std::uint64_t max_errors_shown = 100;

// The size limit applies to an event as the service's log would hold it.
Event read_as_intake_does(std::string_view text) {
  Event event = cloudevents::read_either(text, {.destination = Destination::log});
  const bool is_near_limit = event.protobuf().size() > max_event_bytes - max_id_bytes;
  if (is_near_limit && !is_durable(event.type())) return with_unique_id(owned_copy(event));
  return event;
}

}  // namespace

void validate(const std::vector<std::string>& files, const OutputOptions& output) {
  check_readable(files);
  std::uint64_t valid = 0;
  std::uint64_t invalid = 0;
  boost::json::array errors;
  read_events(
      files, read_as_intake_does,
      {.on_event = [&](const Event&, const InputLocation&) { ++valid; },
       .on_error =
           [&](const std::string& location, const Error& error) {
             if (++invalid > max_errors_shown) return;
             errors.push_back(boost::json::object{{"place", location}, {"message", error.what()}});
             if (!output.json) fmt::print(stderr, "{}: {}\n", location, error.what());
           }});
  if (output.json) {
    print_json(boost::json::object{{"valid", valid}, {"invalid", invalid}, {"errors", errors}});
  } else if (invalid == 0) {
    write_out(fmt::format("{} valid\n", counted(valid, "event")));
  }
  if (invalid > 0) {
    throw std::runtime_error(
        fmt::format("{} invalid, {} valid{}", counted(invalid, "event"), valid,
                    invalid > max_errors_shown ? "; the first 100 are shown" : ""));
  }
}

}  // namespace busway::cli
