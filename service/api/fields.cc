#include "service/api/fields.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/time_text.h"
#include "bus/catalog/channel_name.h"

namespace busway::service {
namespace {

constexpr std::size_t max_list_items = 256;

std::string label_of(std::string_view name, const json::value& value, std::size_t max_bytes) {
  if (!value.is_string()) refuse("{} must be a string", name);
  check_label(name, value.get_string(), max_bytes);
  return std::string(value.get_string());
}

}  // namespace

Fields::Fields(std::string_view body, std::initializer_list<std::string_view> known) {
  body = trim(without_byte_order_mark(body));
  if (body.empty()) return;
  if (body.size() > max_settings_bytes)
    throw Refusal(413, ErrorCode::too_large, "this request's body may be 512 KiB");
  boost::system::error_code error;
  json::parse_options options;
  options.max_depth = max_json_depth;
  json::value value = json::parse(body, error, {}, options);
  if (error) refuse("the body is not JSON in UTF-8: {}", error.message());
  if (!value.is_object()) refuse("the body must be a JSON object");
  object_ = std::move(value.get_object());
  for (const auto& [name, ignored] : object_) {
    if (std::ranges::count(known, std::string_view(name)) == 0)
      refuse("{} is not a field here; those are {}", quote(name), fmt::join(known, ", "));
  }
}

const json::value* Fields::find(std::string_view name) const {
  const json::value* value = object_.if_contains(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

void Fields::require(std::string_view name) const {
  if (find(name) == nullptr || *find(name) == "") refuse("{} is required", name);
}

std::optional<std::string> Fields::label(std::string_view name, std::size_t max_bytes) const {
  if (find(name) == nullptr) return {};
  return label_of(name, *find(name), max_bytes);
}

std::optional<std::vector<std::string>> Fields::labels(std::string_view name,
                                                       std::size_t max_bytes) const {
  if (find(name) == nullptr) return {};
  const json::array* list = find(name)->if_array();
  if (list == nullptr || list->size() > max_list_items)
    refuse("{} must be a list of up to {} strings", name, max_list_items);
  std::vector<std::string> texts;
  for (const json::value& item : *list)
    texts.push_back(label_of(fmt::format("each of {}", name), item, max_bytes));
  return texts;
}

std::optional<std::vector<std::string>> Fields::patterns(std::string_view name) const {
  auto list = labels(name, max_channel_bytes);
  try {
    for (const std::string& pattern : list.value_or(std::vector<std::string>())) {
      check_pattern(pattern);
      if (!has_wildcard(pattern)) check_channel_name(pattern);
    }
  } catch (const Error& error) {
    refuse("{}: {}", name, error.what());
  }
  return list;
}

std::optional<Millis> Fields::time(std::string_view name) const {
  const std::optional<std::string> text = label(name);
  if (!text) return {};
  return read_time(name, *text);
}

Millis read_time(std::string_view name, std::string_view text) {
  const std::optional<Time> parsed = try_parse_time(text);
  if (!parsed) refuse("{} must be a time such as 2026-06-01T12:00:00Z", name);
  return parsed->to_chrono<std::chrono::milliseconds>().time_since_epoch().count();
}

std::optional<bool> Fields::flag(std::string_view name) const {
  if (find(name) == nullptr) return {};
  if (!find(name)->is_bool()) refuse("{} must be true or false", name);
  return find(name)->get_bool();
}

std::optional<std::uint64_t> Fields::number(std::string_view name, std::uint64_t least,
                                            std::uint64_t most) const {
  if (find(name) == nullptr) return {};
  boost::system::error_code error;
  const auto value = find(name)->to_number<std::uint64_t>(error);
  if (error || value < least || value > most)
    refuse("{} must be a whole number from {} to {}", name, least, most);
  return value;
}

std::optional<std::uint32_t> Fields::choice(std::string_view name,
                                            std::span<const std::string_view> choices) const {
  const std::optional<std::string> value = label(name);
  if (!value) return {};
  return choose(name, *value, choices);
}

std::uint32_t choose(std::string_view name, std::string_view value,
                     std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) refuse("{} must be one of {}", name, fmt::join(choices, ", "));
  return static_cast<std::uint32_t>(found - choices.begin());
}

}  // namespace busway::service
