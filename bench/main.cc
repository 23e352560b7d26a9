#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "bench/cases.h"
#include "bench/report.h"

namespace busway::bench {
namespace {

struct Arguments {
  Settings settings;
  Load shape{.kind = Load::Kind::bytes};
  std::vector<std::string> only{""};
  int pairs = 5;
  bool json = false;
  bool list = false;
  std::string save;
  std::string load;
  std::string page;

  [[nodiscard]] bool wants(const std::string& name) const {
    return std::ranges::any_of(only, [&](const auto& prefix) { return name.starts_with(prefix); });
  }
};

CLI::App* describe(CLI::App& app, Arguments& arguments) {
  app.add_option("--only", arguments.only, "Only the cases whose names begin so; may be repeated");
  app.add_flag("--list", arguments.list, "Print the names of the cases");
  app.add_flag("--json", arguments.json, "Print JSON");
  app.add_option("--pairs", arguments.pairs, "Runs of each side")
      ->capture_default_str()
      ->check(CLI::Range(1, 99));
  app.add_option("--scale", arguments.settings.scale, "Multiplies the number of events")
      ->check(CLI::Range(0.0001, 100.0));
  app.add_option("--nats", arguments.settings.nats, "Use this server, as nats://host:4222");
  CLI::Option* save = app.add_option("--save", arguments.save, "Add the rows to this file");
  app.add_option("--load", arguments.load, "Take the rows from this file, and run nothing")
      ->check(CLI::ExistingFile)
      ->excludes(save);
  app.add_option("--page", arguments.page, "Put tables and charts into this Markdown page")
      ->check(CLI::ExistingFile);
  CLI::App* own = app.add_option_group("Your own shape", "Any of these replaces the usual cases");
  const auto add = [&](const char* name, auto& value, const char* help, int least, int most) {
    own->add_option(name, value, help)->capture_default_str()->check(CLI::Range(least, most));
  };
  add("--size", arguments.shape.payload_bytes, "Bytes of payload", 16, 1'000'000);
  add("--channels", arguments.shape.channels, "Channels, used at random", 1, 100'000);
  add("--publishers", arguments.shape.publishers, "Publishing threads", 1, 256);
  add("--subscribers", arguments.shape.subscribers, "Each gets every event", 1, 1000);
  return own;
}

Rows measure_all(const Arguments& arguments, Cases cases) {
  Rows rows;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    // Its servers stop when the last case that uses them is gone.
    const Case benchmark = std::move(cases[i]);
    fmt::print(stderr, "[{}/{}] ", i + 1, cases.size());
    try {
      const Rows own = measure(benchmark, arguments.pairs);
      if (!arguments.save.empty()) save_rows(arguments.save, own);
      rows.insert(rows.end(), own.begin(), own.end());
    } catch (const MissingServer& missing) {
      fmt::print(stderr, "left out: {}\n", missing.what());
    }
  }
  return rows;
}

// Sorts the rows in the order of the cases.
Rows saved_rows_of(const Cases& cases, const std::string& file) {
  const Rows saved = load_rows(file);
  Rows rows;
  for (const Case& benchmark : cases) {
    for (const std::string& suffix : benchmark.suffixes) {
      const auto row = std::ranges::find(saved, benchmark.name + suffix, &Row::name);
      if (row != saved.end()) rows.push_back(*row);
    }
  }
  return rows;
}

int run(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Compares Busway with its baselines, in alternating pairs", "busway-bench");
  const CLI::App* own_shape = describe(app, arguments);
  CLI11_PARSE(app, argc, argv);
  if (own_shape->count_all() > 0) arguments.settings.custom = arguments.shape;

  Cases cases = all_cases(arguments.settings);
  std::erase_if(cases, [&](const Case& benchmark) { return !arguments.wants(benchmark.name); });
  if (cases.empty()) throw std::runtime_error("no case begins so; --list names them");
  if (arguments.list) {
    for (const Case& benchmark : cases) fmt::print("{}\n", benchmark.name);
    return 0;
  }
  const Rows rows = arguments.load.empty() ? measure_all(arguments, std::move(cases))
                                           : saved_rows_of(cases, arguments.load);
  fmt::print("{}", arguments.json ? as_json(rows) : as_table(rows));
  if (!arguments.page.empty()) update_page(arguments.page, rows);
  return 0;
}

}  // namespace
}  // namespace busway::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  try {
    return busway::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "busway-bench: {}\n", error.what());
    return 1;
  }
}
