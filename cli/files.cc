// The commands that work on files alone.

#include <boost/json/object.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "bus/cloudevents/reader.h"
#include "bus/cloudevents/writer.h"
#include "bus/event/channel_name.h"
#include "bus/event/identity.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

namespace busway::cli {
namespace {

constexpr std::uint64_t most_errors_shown = 100;
constexpr std::size_t output_block_bytes = std::size_t{64} * 1024;

Event read_either(std::string_view text) { return cloudevents::read_either(text); }

// The size limit applies to an event as the service's log would hold it.
Event read_as_intake_does(std::string_view text) {
  Event event = cloudevents::read_either(text, {.destination = Destination::log});
  const bool is_near_limit = event.protobuf().size() > max_event_bytes - max_id_bytes;
  if (is_near_limit && !is_durable(event.type())) return with_unique_id(EventWire::own(event));
  return event;
}

}  // namespace

void validate(const std::vector<std::string>& files, const Manner& manner) {
  check_readable(files);
  std::uint64_t valid = 0;
  std::uint64_t invalid = 0;
  boost::json::array errors;
  read_events(
      files, read_as_intake_does,
      {.take = [&](const Event&, const Place&) { ++valid; },
       .on_error =
           [&](const std::string& place, const Error& error) {
             if (++invalid > most_errors_shown) return;
             errors.push_back(boost::json::object{{"place", place}, {"message", error.what()}});
             if (!manner.json) fmt::print(stderr, "{}: {}\n", place, error.what());
           }});
  if (manner.json) {
    print_json(boost::json::object{{"valid", valid}, {"invalid", invalid}, {"errors", errors}});
  } else if (invalid == 0) {
    write_out(fmt::format("{} valid\n", counted(valid, "event")));
  }
  if (invalid > 0) {
    throw std::runtime_error(
        fmt::format("{} invalid, {} valid{}", counted(invalid, "event"), valid,
                    invalid > most_errors_shown ? "; the first 100 are shown" : ""));
  }
}

void convert(const std::vector<std::string>& files, const std::string& format) {
  check_readable(files);
  const bool to_envelope = format == "envelope";
  const auto dialect = format == "a3s" ? cloudevents::Dialect::a3s : cloudevents::Dialect::standard;
  std::string text;
  const auto write_text = [&] {
    write_out(text);
    text.clear();
  };
  read_events(files, read_either,
              {.take =
                   [&](const Event& event, const Place&) {
                     if (to_envelope) {
                       append_json_envelope(text, event);
                     } else {
                       cloudevents::append_structured(text, event, dialect);
                     }
                     text += '\n';
                     if (text.size() >= output_block_bytes) write_text();
                   },
               .on_error =
                   [&](const std::string& place, const Error& error) {
                     write_text();
                     throw std::runtime_error(fmt::format("{}: {}", place, error.what()));
                   },
               .before_waiting = write_text});
  write_text();
}

}  // namespace busway::cli
