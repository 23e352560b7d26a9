#include <fmt/format.h>

#include <busway/admin.h>
#include <busway/busway.h>

#include "base/text.h"
#include "bus/event/dead_letter_json.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace busway::cli {
namespace {

DeadLetterQuery query_of(const Target& target, const LetterArguments& arguments) {
  const auto id = parse_number<std::uint64_t>(arguments.id);
  if (!id && !arguments.id.empty()) throw WrongCall("--id must be a whole number");
  if (arguments.denied) throw WrongCall("--denied needs --server");
  if (!target.tenant.empty())
    throw WrongCall("--tenant and BUSWAY_TENANT need --server: a bus's letters are every tenant's");
  return {.subscriber = arguments.subscriber, .id = id, .limit = arguments.limit};
}

// Throws on a name that neither exists nor has letters, since it is probably mistyped.
std::unique_ptr<Bus> open_for(const Target& target, const DeadLetterQuery& query) {
  Admin admin(target.address(), target.options());
  if (admin.streams().empty()) {
    // Opening it would create it. An empty bus has the same letters.
    fmt::print(stderr, "warning: no bus has opened this namespace yet\n");
    return open("inproc://");
  }
  auto bus = open(target.address(), target.options());
  const std::string& name = query.subscriber;
  if (!name.empty() && bus->dead_letters({.subscriber = name, .limit = 1}).empty())
    std::ignore = admin.owed(name);
  return bus;
}

// A page at a time, since letters may be many and large.
template <class Function>
void for_each_letter(Bus& bus, DeadLetterQuery query, Function visit) {
  constexpr std::size_t page_size = 32;
  std::size_t wanted = query.limit.value_or(std::numeric_limits<std::size_t>::max());
  while (wanted > 0) {
    query.limit = std::min(wanted, page_size);
    const std::vector<DeadLetter> page = bus.dead_letters(query);
    if (page.empty()) return;
    for (const DeadLetter& letter : page) visit(letter);
    wanted -= page.size();
    query.after = page.back().id;
  }
}

void report(const DeadLetterQuery& query, const Manner& manner, const char* verb,
            std::size_t count) {
  if (query.id && count == 0) {
    throw std::runtime_error(fmt::format("there is no dead letter {}", *query.id));
  }
  print_letter_count(count, verb, manner.json);
}

}  // namespace

void list_dead_letters(const Target& target, const LetterArguments& arguments,
                       const Manner& manner) {
  const DeadLetterQuery query = query_of(target, arguments);
  const auto bus = open_for(target, query);
  if (manner.json) {
    const char* separator = "";
    write_out("[");
    for_each_letter(*bus, query, [&](const DeadLetter& letter) {
      write_out(std::exchange(separator, ",\n") + dead_letter_json(letter));
    });
    write_out("]\n");
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"ID", "SUBSCRIBER", "CHANNEL", "EVENT", "ATTEMPTS", "AGE", "REASON"}};
  for_each_letter(*bus, query, [&](const DeadLetter& letter) {
    rows.push_back({std::to_string(letter.id), letter.subscriber,
                    letter.event ? std::string(letter.event->type()) : letter.original_subject,
                    letter.event ? std::string(letter.event->id()) : "(unreadable)",
                    std::to_string(letter.attempts), human_age(letter.last_failure),
                    letter.reason});
  });
  if (rows.size() == 1) {
    write_out("No dead letters.\n");
  } else {
    print_table(rows);
  }
}

void redrive_dead_letters(const Target& target, const LetterArguments& arguments,
                          const Manner& manner) {
  const DeadLetterQuery query = query_of(target, arguments);
  report(query, manner, "redriven", open_for(target, query)->redrive(query));
}

void purge_dead_letters(const Target& target, const LetterArguments& arguments,
                        const Manner& manner) {
  const DeadLetterQuery query = query_of(target, arguments);
  const auto bus = open_for(target, query);
  if (manner.yes) {
    report(query, manner, "purged", bus->purge_dead_letters(query));
    return;
  }
  // Only the letters that the question counted go, whatever arrives or leaves while it is open.
  std::vector<std::uint64_t> ids;
  for_each_letter(*bus, query, [&](const DeadLetter& letter) { ids.push_back(letter.id); });
  if (!ids.empty())
    confirm(fmt::format("Discard {} for good?", counted(ids.size(), "dead letter")));
  std::size_t purged = 0;
  for (const std::uint64_t id : ids) purged += bus->purge_dead_letters({.id = id});
  report(query, manner, "purged", purged);
}

}  // namespace busway::cli
