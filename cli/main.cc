#include <csignal>
#include <exception>
#include <tuple>

#include "cli/common/output.h"
#include "cli/common/usage_error.h"
#include "cli/parse/command_line.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  // A closed pipe or a file at its size limit must fail the write instead of killing the program,
  // so that it can report the error and hand back the events that it did not print.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  try {
    return busway::cli::parse_and_run(argc, argv);
  } catch (const busway::cli::UsageError& error) {
    busway::cli::print_error(error.what());
    return busway::cli::usage_error_status;
  } catch (const std::exception& error) {
    busway::cli::print_error(error.what());
    return 1;
  }
}
