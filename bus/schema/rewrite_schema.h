#pragma once

#include <boost/json/value.hpp>

namespace busway {

// These keywords replace `pattern` and `uniqueItems`. valijson's own `pattern` overflows the stack
// on a long string, and its `uniqueItems` takes quadratic time.
inline constexpr const char* pattern_keyword = "busway-pattern";
inline constexpr const char* unique_keyword = "busway-unique";

/// This keyword is inserted before each reference, to count the steps that a check takes.
inline constexpr const char* step_keyword = "busway-step";

/// Rewrites a schema so that valijson can check it safely. Throws Error on anything that valijson
/// would silently ignore, fetch from the network, or loop on forever.
void rewrite_schema(boost::json::value& schema);

}  // namespace busway
