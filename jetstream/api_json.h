#pragma once

#include <boost/json.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include <busway/time.h>

namespace busway::jetstream {

namespace json = boost::json;

/// Parses an answer of the JetStream API. Throws ApiError if it reports an error or is malformed.
json::value read_answer(std::string_view text);

// These read the member at a JSON pointer. The server omits members that are zero or empty, so a
// missing member reads as null, zero or empty.
const json::value& at(const json::value& value, std::string_view pointer);
std::uint64_t count_at(const json::value& value, std::string_view pointer);
std::string text_at(const json::value& value, std::string_view pointer);
Time time_at(const json::value& value, std::string_view pointer);
const json::array& list_at(const json::value& value, std::string_view pointer);

}  // namespace busway::jetstream
