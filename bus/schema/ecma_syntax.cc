#include "bus/schema/ecma_syntax.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <map>

#include "base/text.h"

namespace busway {
namespace {

constexpr std::string_view any_character = R"(\x{0}-\x{10FFFF})";
constexpr std::string_view white_space =
    R"(\x{9}-\x{D}\x{20}\x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F})"
    R"(\x{3000}\x{FEFF})";
constexpr std::string_view not_white_space =
    R"(\x{0}-\x{8}\x{E}-\x{1F}\x{21}-\x{9F}\x{A1}-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027})"
    R"(\x{202A}-\x{202E}\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF})";

// RE2 and PCRE2 know Unicode's general categories only by their short names.
std::string_view short_property_name(std::string_view name) {
  // clang-format off
  static const std::map<std::string_view, std::string_view> names{
      {"Letter", "L"}, {"Cased_Letter", "L&"}, {"Uppercase_Letter", "Lu"},
      {"Lowercase_Letter", "Ll"}, {"Titlecase_Letter", "Lt"}, {"Modifier_Letter", "Lm"},
      {"Other_Letter", "Lo"}, {"Mark", "M"}, {"Combining_Mark", "M"}, {"Nonspacing_Mark", "Mn"},
      {"Spacing_Mark", "Mc"}, {"Enclosing_Mark", "Me"}, {"Number", "N"}, {"Decimal_Number", "Nd"},
      {"digit", "Nd"}, {"Letter_Number", "Nl"}, {"Other_Number", "No"}, {"Punctuation", "P"},
      {"punct", "P"}, {"Connector_Punctuation", "Pc"}, {"Dash_Punctuation", "Pd"},
      {"Open_Punctuation", "Ps"}, {"Close_Punctuation", "Pe"}, {"Initial_Punctuation", "Pi"},
      {"Final_Punctuation", "Pf"}, {"Other_Punctuation", "Po"}, {"Symbol", "S"},
      {"Math_Symbol", "Sm"}, {"Currency_Symbol", "Sc"}, {"Modifier_Symbol", "Sk"},
      {"Other_Symbol", "So"}, {"Separator", "Z"}, {"Space_Separator", "Zs"},
      {"Line_Separator", "Zl"}, {"Paragraph_Separator", "Zp"}, {"Other", "C"}, {"Control", "Cc"},
      {"cntrl", "Cc"}, {"Format", "Cf"}, {"Surrogate", "Cs"}, {"Private_Use", "Co"},
      {"Unassigned", "Cn"}};
  // clang-format on
  const auto found = names.find(name);
  return found == names.end() ? name : found->second;
}

class PatternTranslator {
 public:
  explicit PatternTranslator(std::string_view pattern) : rest_(pattern.data(), pattern.size()) {}

  std::string translate() && {
    while (!rest_.empty()) {
      if (take("\\")) {
        translate_escape();
      } else if (in_class_ && take("[")) {
        out_ += "\\[";
      } else if (!in_class_ && take("[^]")) {
        add_class(any_character);
      } else if (!in_class_ && take("[]")) {
        out_ += fmt::format("[^{}]", any_character);
      } else if (!in_class_ && take(".")) {
        out_ += R"([^\n\r\x{2028}\x{2029}])";
      } else {
        in_class_ = in_class_ ? rest_[0] != ']' : rest_[0] == '[';
        copy_one_byte();
      }
    }
    return std::move(out_);
  }

 private:
  bool take(std::string_view prefix) {
    if (!std::string_view(rest_.data(), rest_.size()).starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void copy_one_byte() {
    out_ += rest_[0];
    rest_.remove_prefix(1);
  }

  void add_class(std::string_view ranges) {
    out_ += in_class_ ? std::string(ranges) : fmt::format("[{}]", ranges);
  }

  void translate_escape() {
    static const RE2 property(R"(([pP])\{(?:General_Category=|gc=)?([\w=]+)\})");
    const bool is_class = !rest_.empty() && std::string_view("dDwWsSpP").contains(rest_[0]);
    std::string letter;
    std::string name;
    if (const std::optional<std::uint32_t> character = take_character_escape()) {
      out_ += fmt::format("\\x{{{:X}}}", *character);
    } else if (take("s")) {
      add_class(white_space);
    } else if (take("S")) {
      add_class(not_white_space);
    } else if (RE2::Consume(&rest_, property, &letter, &name)) {
      out_ += fmt::format("\\{}{{{}}}", letter, short_property_name(name));
    } else {
      out_ += '\\';
      if (!rest_.empty()) copy_one_byte();
    }
    // A hyphen after a class, as in [\w-.], is only a hyphen.
    if (in_class_ && is_class && take("-")) out_ += "\\-";
  }

  std::optional<std::uint32_t> take_character_escape() {
    static const RE2 pair(R"(u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2}))");
    static const RE2 four_digits(R"(u([[:xdigit:]]{4}))");
    static const RE2 in_braces(R"(u\{([[:xdigit:]]{1,6})\})");
    static const RE2 control("c([A-Za-z])");
    std::uint32_t code = 0;
    std::uint32_t low = 0;
    char letter = 0;
    if (RE2::Consume(&rest_, pair, RE2::Hex(&code), RE2::Hex(&low))) {
      return 0x10000 + (code - 0xD800) * 0x400 + (low - 0xDC00);
    }
    if (RE2::Consume(&rest_, four_digits, RE2::Hex(&code)) ||
        RE2::Consume(&rest_, in_braces, RE2::Hex(&code))) {
      return code;
    }
    if (RE2::Consume(&rest_, control, &letter)) return letter % 32;
    if (take("v")) return '\v';
    if (in_class_ && take("b")) return '\b';
    return {};
  }

  re2::StringPiece rest_;
  std::string out_;
  bool in_class_ = false;
};

}  // namespace

std::string translate_ecma_pattern(std::string_view pattern) {
  return PatternTranslator(pattern).translate();
}

}  // namespace busway
