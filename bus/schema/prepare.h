#pragma once

#include <boost/json/value.hpp>

namespace busway {

// valijson's own `pattern` overflows the stack on a long string, and its `uniqueItems` takes
// quadratic time. These stand for them.
inline constexpr const char* pattern_keyword = "busway-pattern";
inline constexpr const char* unique_keyword = "busway-unique";

/// Stands before each reference, to count the steps of a check.
inline constexpr const char* step_keyword = "busway-step";

/// Rewrites a schema so that valijson checks it safely. Throws Error on what valijson would pass
/// over in silence, fetch, or loop on.
void prepare_schema(boost::json::value& schema);

}  // namespace busway
