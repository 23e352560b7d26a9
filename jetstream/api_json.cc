#include "jetstream/api_json.h"

#include "base/time_text.h"
#include "jetstream/api_error.h"

namespace busway::jetstream {

const json::value& at(const json::value& value, std::string_view pointer) {
  static const json::value nothing;
  boost::system::error_code error;
  const json::value* found = value.find_pointer(pointer, error);
  return found == nullptr ? nothing : *found;
}

std::uint64_t count_at(const json::value& value, std::string_view pointer) {
  boost::system::error_code negative_or_absent;
  const auto count = at(value, pointer).to_number<std::uint64_t>(negative_or_absent);
  return negative_or_absent ? 0 : count;
}

std::string text_at(const json::value& value, std::string_view pointer) {
  const json::string* text = at(value, pointer).if_string();
  return text == nullptr ? "" : std::string(*text);
}

Time time_at(const json::value& value, std::string_view pointer) {
  return try_parse_time(text_at(value, pointer)).value_or(Time());
}

const json::array& list_at(const json::value& value, std::string_view pointer) {
  static const json::array none;
  const json::array* list = at(value, pointer).if_array();
  return list == nullptr ? none : *list;
}

json::value read_answer(std::string_view text) {
  boost::system::error_code error;
  json::value answer = json::parse(text, error);
  if (error || !answer.is_object()) {
    throw ApiError(cluster_not_available, "the answer was not JetStream's");
  }
  if (at(answer, "/error").is_object()) {
    throw ApiError(static_cast<int>(count_at(answer, "/error/err_code")),
                   text_at(answer, "/error/description"));
  }
  return answer;
}

}  // namespace busway::jetstream
