#pragma once

#include "tests/cli/program.h"

namespace busway::test {

/// Returns the code blocks marked `language` in `page`, a path from the project's root.
inline Strings samples_in(const std::string& page, const std::string& language) {
  const std::string text = rig::read_file(source_dir + '/' + page);
  const std::string opening = "```" + language + '\n';
  Strings samples;
  for (std::size_t start = text.find(opening); start != std::string::npos;
       start = text.find(opening, start)) {
    start += opening.size();
    samples.push_back(text.substr(start, text.find("```", start) - start));
  }
  return samples;
}

/// Returns a command that runs `script` in `folder`, with this build's programs first on PATH.
inline rig::Command shell_command(const std::string& script, const std::string& folder,
                                  Strings environment) {
  environment.push_back("PATH=" + built("") + ':' + rig::environment("PATH"));
  return {{"bash", "-euo", "pipefail", "-c", "cd \"$0\"\n" + script, folder},
          std::move(environment)};
}

}  // namespace busway::test
