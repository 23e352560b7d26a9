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
#include "bus/schema/rewrite_schema.h"

namespace busway {
namespace {

namespace json = boost::json;
using valijson::adapters::Adapter;
using valijson::adapters::BoostJsonAdapter;

// Keys are limited because valijson copies the path to each value that it visits, and matches keys
// with std::regex.
constexpr std::size_t max_key_bytes = 256;
// Collecting every error of a larger payload could take far more memory than the payload.
constexpr std::size_t max_explained_bytes = std::size_t{64} * 1024;

// How many more references this check may follow. Without a limit, a schema whose branches each
// descend into the value could take time exponential in its depth.
constinit thread_local std::int64_t steps_left = 0;

/// A keyword that we check ourselves. `holds` tests a value, and `rule` is the message if it fails.
class CustomKeyword final : public valijson::constraints::PolyConstraint {
 public:
  CustomKeyword(std::function<bool(const Adapter&)> holds, std::string rule)
      : holds_(std::move(holds)), rule_(std::move(rule)) {}

  bool validate(const Adapter& target, const std::vector<std::string>& context,
                valijson::ValidationResults* results) const override {
    if (holds_(target)) return true;
    if (results != nullptr) results->pushError(context, rule_);
    return false;
  }

 private:
  Constraint* cloneInto(void* memory) const override { return new (memory) CustomKeyword(*this); }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof *this; }

  std::function<bool(const Adapter&)> holds_;
  std::string rule_;
};

class PatternBuilder final : public valijson::ConstraintBuilder {
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& source) const override {
    const auto pattern = std::make_shared<const RE2>(source.getString(), RE2::Quiet);
    if (!pattern->ok())
      refuse("the pattern {} is not a valid RE2 expression", quote(source.getString()));
    return new CustomKeyword(
        [pattern](const Adapter& value) {
          return !value.isString() || RE2::PartialMatch(value.getString(), *pattern);
        },
        "must match " + source.getString());
  }
};

// Equal values have the same hash, whatever the order of their keys or the spelling of their
// numbers.
std::size_t hash_of(const Adapter& value) {
  const std::hash<std::string> hash_text;
  if (value.isString()) return hash_text(value.getString());
  // valijson compares numbers as doubles, so it would find large neighbouring integers equal.
  // Different hashes keep them from being compared.
  if (value.isInteger() && value.getInteger() / (std::int64_t{1} << 53U) != 0)
    return value.getInteger();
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
    return new CustomKeyword([wanted = source.getBool()](
                                 const Adapter& value) { return !wanted || has_no_repeats(value); },
                             "must have no item twice");
  }
};

class StepBuilder final : public valijson::ConstraintBuilder {
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& /*source*/) const override {
    return new CustomKeyword(
        [](const Adapter&) {
          if (--steps_left < 0) throw std::runtime_error("it takes too many steps");
          return true;
        },
        "");
  }
};

void adapt_for_valijson(json::value& value) {  // NOLINT(misc-no-recursion): the parser bounds it
  // valijson cannot read an integer above the range of int64, so it is given a double.
  if (value.is_uint64()) value = static_cast<double>(value.get_uint64());
  if (value.is_array()) {
    for (json::value& element : value.get_array()) adapt_for_valijson(element);
  } else if (value.is_object()) {
    for (auto& member : value.get_object()) {
      if (member.key().size() > max_key_bytes)
        refuse("it has a key of over {} bytes", max_key_bytes);
      adapt_for_valijson(member.value());
    }
  }
}

json::value parse(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  boost::system::error_code error;
  json::value value = json::parse(text, error, {}, options);
  if (error) refuse("{}", error.message());
  adapt_for_valijson(value);
  return value;
}

std::string describe(const valijson::ValidationResults::Error& error) {
  std::string path = "Payload";
  for (std::size_t i = 1; i < error.context.size(); ++i) {
    const std::string_view step =
        std::string_view(error.context[i]).substr(1, error.context[i].size() - 2);
    path.append(".").append(step);
  }
  return printable(path) + " breaks the JSON Schema: " + printable(error.description);
}

}  // namespace

struct JsonSchema::Compiled {
  valijson::Schema schema;
};

JsonSchema::JsonSchema(std::string_view text) : compiled_(std::make_unique<Compiled>()) {
  try {
    json::value source = parse(text);
    rewrite_schema(source);
    boost::system::error_code absent;
    const json::value* draft = source.find_pointer("/$schema", absent);
    const bool is_draft_4 = draft != nullptr && draft->is_string() &&
                            draft->get_string().find("draft-04") != json::string::npos;
    valijson::SchemaParser parser(is_draft_4 ? valijson::SchemaParser::kDraft4
                                             : valijson::SchemaParser::kDraft7);
    parser.addConstraintBuilder(pattern_keyword, new PatternBuilder);
    parser.addConstraintBuilder(unique_keyword, new UniqueBuilder);
    parser.addConstraintBuilder(step_keyword, new StepBuilder);
    parser.populateSchema(BoostJsonAdapter(source), compiled_->schema);
  } catch (const std::exception& failure) {
    refuse("the JSON Schema is not valid: {}", printable(failure.what()));
  }
}

JsonSchema::~JsonSchema() = default;

std::string JsonSchema::first_violation(std::string_view payload) const {
  try {
    const json::value value = parse(payload);
    const auto validate = [&](valijson::ValidationResults* results) {
      steps_left = 10'000 + 8 * std::ssize(payload);
      return valijson::Validator().validate(compiled_->schema, BoostJsonAdapter(value), results);
    };
    // valijson stops at the first violation when it has no results to collect, so try that first.
    if (validate(nullptr)) return {};
    valijson::ValidationResults results;
    if (payload.size() <= max_explained_bytes) validate(&results);
    return results.numErrors() > 0 ? describe(*results.begin()) : "Payload breaks the JSON Schema";
  } catch (const std::exception& failure) {
    return "Payload cannot be checked against the JSON Schema: " + printable(failure.what());
  }
}

}  // namespace busway
