#pragma once

#include <string>
#include <string_view>

namespace busway {

/// Rewrites an ECMA-262 regular expression so that RE2 and PCRE2 give it the same meaning. It does
/// not check the syntax; those libraries do.
std::string translate_ecma_pattern(std::string_view pattern);

}  // namespace busway
