#include <fmt/format.h>

#include "bus/cloudevents/codec.h"
#include "bus/encoding/json_envelope.h"
#include "cli/commands/offline_commands.h"
#include "cli/common/input.h"

namespace busway::cli {

void convert(const std::vector<std::string>& files, const std::string& format) {
  constexpr std::size_t output_block_bytes = std::size_t{64} * 1024;
  check_readable(files);
  const bool to_envelope = format == "envelope";
  const auto dialect = format == "a3s" ? cloudevents::Dialect::a3s : cloudevents::Dialect::standard;
  std::string text;
  const auto write_text = [&] {
    write_out(text);
    text.clear();
  };
  const auto parse = [](std::string_view json) { return cloudevents::read_either(json); };
  read_events(files, parse,
              {.on_event =
                   [&](const Event& event, const InputLocation&) {
                     if (to_envelope) {
                       append_json_envelope(text, event);
                     } else {
                       cloudevents::append_structured(text, event, dialect);
                     }
                     text += '\n';
                     if (text.size() >= output_block_bytes) write_text();
                   },
               .on_error =
                   [&](const std::string& location, const Error& error) {
                     write_text();
                     throw std::runtime_error(fmt::format("{}: {}", location, error.what()));
                   },
               .before_waiting = write_text});
  write_text();
}

}  // namespace busway::cli
