#pragma once

#include <boost/json/value.hpp>

namespace busway {

// valijson's own `pattern` overflows the stack on a long string, and its `uniqueItems` takes
// quadratic time. These stand for them.
inline constexpr const char* pattern_keyword = "busway-pattern";
inline constexpr const char* unique_keyword = "busway-unique";

struct Prepared {
  /// valijson matches those against keys, with std::regex, so the keys must be short.
  bool has_key_patterns = false;
};

/// Rewrites a schema so that valijson checks it safely. Throws Error on what valijson would pass
/// over in silence, fetch, or loop on.
Prepared prepare_schema(boost::json::value& schema);

}  // namespace busway
