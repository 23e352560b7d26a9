#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/bus_commands.h"

namespace busway::cli {
namespace {

// Prints "3 dead letters redriven" or {"redriven":3}, for example.
void print_outcome(std::uint64_t count, std::string_view verb, const DlqArguments& arguments,
                   const OutputOptions& output) {
  if (count == 0 && !arguments.id.empty())
    throw std::runtime_error("there is no dead letter " + printable(arguments.id));
  write_out(output.json ? fmt::format("{{\"{}\":{}}}\n", verb, count)
                        : fmt::format("{} {}\n", counted(count, "dead letter"), verb));
}

}  // namespace

void list_dead_letters(const Target& target, const DlqArguments& arguments,
                       const OutputOptions& output) {
  const auto dead_letters = open_dead_letters(target, arguments);
  if (output.json) {
    dead_letters->print_as_json();
    return;
  }
  std::vector<Row> rows{{"ID", "SUBSCRIBER", "CHANNEL", "EVENT", "ATTEMPTS", "AGE", "REASON"}};
  for (const DeadLetterSummary& dead : dead_letters->summaries()) {
    rows.push_back({dead.id, dead.subscriber, dead.channel, dead.event_id,
                    std::to_string(dead.attempts), human_age(dead.last_failure), dead.reason});
  }
  if (rows.size() == 1) {
    write_out("No dead letters.\n");
  } else {
    print_table(rows);
  }
}

void redrive_dead_letters(const Target& target, const DlqArguments& arguments,
                          const OutputOptions& output) {
  print_outcome(open_dead_letters(target, arguments)->redrive(), "redriven", arguments, output);
}

void purge_dead_letters(const Target& target, const DlqArguments& arguments,
                        const OutputOptions& output) {
  const auto dead_letters = open_dead_letters(target, arguments);
  // Dead letters that arrive while the question is open stay, since nobody agreed to lose them.
  if (const std::uint64_t count = output.yes ? 0 : dead_letters->count_and_pin(); count > 0)
    confirm(fmt::format("Discard {} for good?", counted(count, "dead letter")));
  print_outcome(dead_letters->purge(), "purged", arguments, output);
}

}  // namespace busway::cli
