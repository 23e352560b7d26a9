#pragma once

namespace busway::cli {

/// Runs the command that the arguments name, and returns the exit status. Throws UsageError if the
/// arguments are wrong, and whatever the command throws.
int parse_and_run(int argc, char** argv);

}  // namespace busway::cli
