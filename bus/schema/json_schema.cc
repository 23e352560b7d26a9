// valijson is slow to compile, so only this file includes it.

#include "bus/schema/json_schema.h"

#include <boost/json.hpp>
#include <re2/re2.h>
#include <valijson/adapters/boost_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include <unordered_map>

#include <busway/event.h>

#include "base/fail.h"
#include "base/text.h"
#include "bus/schema/prepare.h"

namespace busway {
namespace {

namespace json = boost::json;
using valijson::adapters::Adapter;
using valijson::adapters::BoostJsonAdapter;

constexpr std::size_t max_matched_key_bytes = 200;

/// A keyword of our own: `holds` judges a value, and `rule` says what it wants.
class Keyword final : public valijson::constraints::PolyConstraint {
 public:
  Keyword(std::function<bool(const Adapter&)> holds, std::string rule)
      : holds_(std::move(holds)), rule_(std::move(rule)) {}

  bool validate(const Adapter& target, const std::vector<std::string>& context,
                valijson::ValidationResults* results) const override {
    if (holds_(target)) return true;
    if (results != nullptr) results->pushError(context, rule_);
    return false;
  }

 private:
  Constraint* cloneInto(void* memory) const override { return new (memory) Keyword(*this); }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof *this; }

  std::function<bool(const Adapter&)> holds_;
  std::string rule_;
};

class PatternBuilder final : public valijson::ConstraintBuilder {
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& source) const override {
    const auto pattern = std::make_shared<const RE2>(source.getString(), RE2::Quiet);
    if (!pattern->ok())
      refuse("the pattern {} is not one that RE2 reads", quote(source.getString()));
    return new Keyword(
        [pattern](const Adapter& value) {
          return !value.isString() || RE2::PartialMatch(value.getString(), *pattern);
        },
        "must match " + source.getString());
  }
};

// Equal values hash alike, whatever their keys' order or their numbers' spelling.
std::size_t hash_of(const Adapter& value) {
  const std::hash<std::string> hash_text;
  if (value.isString()) return hash_text(value.getString());
  if (value.isNumber()) return std::hash<double>()(value.getNumber());
  std::size_t hash = value.isBool() && value.getBool() ? 1 : 0;
  if (value.isArray()) {
    value.applyToArray([&](const Adapter& element) {
      hash = hash * 31 + hash_of(element) + 2;
      return true;
    });
  } else if (value.isObject()) {
    value.applyToObject([&](const std::string& key, const Adapter& member) {
      hash += hash_text(key + std::to_string(hash_of(member)));
      return true;
    });
  }
  return hash;
}

bool has_no_repeats(const Adapter& list) {
  std::unordered_multimap<std::size_t, std::unique_ptr<valijson::adapters::FrozenValue>> seen;
  return !list.isArray() || list.applyToArray([&](const Adapter& element) {
    const std::size_t hash = hash_of(element);
    const auto [first, last] = seen.equal_range(hash);
    if (std::any_of(first, last,
                    [&](const auto& entry) { return entry.second->equalTo(element, true); })) {
      return false;
    }
    seen.emplace(hash, element.freeze());
    return true;
  });
}

class UniqueBuilder final : public valijson::ConstraintBuilder {
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& source) const override {
    return new Keyword([wanted = source.getBool()](
                           const Adapter& value) { return !wanted || has_no_repeats(value); },
                       "must have no item twice");
  }
};

json::value parse(std::string_view text, boost::system::error_code& error) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  return json::parse(text, error, {}, options);
}

bool has_long_key(const json::value& value) {  // NOLINT(misc-no-recursion): the parser bounds it
  if (value.is_array()) return std::ranges::any_of(value.get_array(), has_long_key);
  if (!value.is_object()) return false;
  for (const auto& member : value.get_object()) {  // NOLINT(readability-use-anyofallof)
    if (member.key().size() > max_matched_key_bytes || has_long_key(member.value())) return true;
  }
  return false;
}

std::string describe(const valijson::ValidationResults::Error& error) {
  std::string place = "Payload";
  for (std::size_t i = 1; i < error.context.size(); ++i) {
    const std::string_view step =
        std::string_view(error.context[i]).substr(1, error.context[i].size() - 2);
    place.append(".").append(step);
  }
  return printable(place) + " breaks the JSON Schema: " + printable(error.description);
}

}  // namespace

struct JsonSchema::Compiled {
  valijson::Schema schema;
  Prepared prepared;
};

JsonSchema::JsonSchema(std::string_view text) : compiled_(std::make_unique<Compiled>()) {
  boost::system::error_code error;
  json::value source = parse(text, error);
  if (error) refuse("the JSON Schema cannot be read: {}", error.message());
  compiled_->prepared = prepare_schema(source);
  const json::value* draft = source.find_pointer("/$schema", error);
  const bool is_draft_4 = draft != nullptr && draft->is_string() &&
                          draft->get_string().find("draft-04") != json::string::npos;
  valijson::SchemaParser parser(is_draft_4 ? valijson::SchemaParser::kDraft4
                                           : valijson::SchemaParser::kDraft7);
  parser.addConstraintBuilder(pattern_keyword, new PatternBuilder);
  parser.addConstraintBuilder(unique_keyword, new UniqueBuilder);
  try {
    parser.populateSchema(BoostJsonAdapter(source), compiled_->schema);
  } catch (const std::exception& failure) {
    refuse("the JSON Schema is not valid: {}", printable(failure.what()));
  }
}

JsonSchema::~JsonSchema() = default;

std::string JsonSchema::first_breach(std::string_view payload) const {
  boost::system::error_code error;
  const json::value value = parse(payload, error);
  if (error) return "Payload cannot be held against the JSON Schema: " + error.message();
  if (compiled_->prepared.has_key_patterns && has_long_key(value)) {
    return fmt::format("Payload has a key of over {} bytes, which patternProperties cannot match",
                       max_matched_key_bytes);
  }
  valijson::Validator validator;
  // Without results to collect, it stops at the first breach.
  if (validator.validate(compiled_->schema, BoostJsonAdapter(value), nullptr)) return {};
  valijson::ValidationResults results;
  validator.validate(compiled_->schema, BoostJsonAdapter(value), &results);
  return results.numErrors() > 0 ? describe(*results.begin()) : "Payload breaks the JSON Schema";
}

}  // namespace busway
