#include "bus/schema/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <re2/re2.h>

#include <array>

#include "base/text.h"
#include "bus/schema/ecma_syntax.h"

namespace busway {
namespace {

// At worst, RE2 runs every instruction of its program for each byte. PCRE2 is charged for the work
// that it really does, which is far less for a large program such as that of `.{1,1000}`.
constexpr int max_preferred_re2_instructions = 256;
constexpr int re2_instructions_per_step = 16;
constexpr std::size_t scanned_bytes_per_step = 8;
constexpr std::uint32_t max_backtracking_kib = 16 * 1024;

template <class T, void (*Free)(T*)>
struct Pcre2Deleter {
  void operator()(T* object) const { Free(object); }
};
template <class T, void (*Free)(T*)>
using Pcre2Pointer = std::unique_ptr<T, Pcre2Deleter<T, Free>>;
using Pcre2Code = Pcre2Pointer<pcre2_code, pcre2_code_free>;

std::unique_ptr<RE2> compile_with_re2(std::string_view pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_never_capture(true);
  auto compiled = std::make_unique<RE2>(std::string(pattern), options);
  if (!compiled->ok()) compiled.reset();
  return compiled;
}

// Returns null, and sets `problem`, if the pattern is not valid.
Pcre2Code compile_with_pcre2(std::string_view pattern, std::string& problem) {
  const Pcre2Pointer<pcre2_compile_context, pcre2_compile_context_free> context(
      pcre2_compile_context_create(nullptr));
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
  int error = 0;
  std::size_t offset = 0;
  Pcre2Code code(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                               PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_MATCH_UNSET_BACKREF |
                                   PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT,
                               &error, &offset, context.get()));
  if (!code) {
    std::array<PCRE2_UCHAR, 200> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    problem = reinterpret_cast<const char*>(message.data());
  }
  return code;
}

// Quoted text, POSIX classes and inline flags, which ECMA-262 would misread.
bool has_re2_syntax(std::string_view pattern) {
  static const RE2 syntax(R"(\\Q|\[:\^?[a-z]+:\]|\(\?[imsU-]+[):])");
  return RE2::PartialMatch(std::string(pattern), syntax);
}

// How far one item of the pattern can read before it fails. A callout does not see that distance.
std::size_t longest_failing_item(std::string_view pattern, const pcre2_code& code) {
  std::uint32_t back_references = 0;
  pcre2_pattern_info(&code, PCRE2_INFO_BACKREFMAX, &back_references);
  if (back_references > 0) return SIZE_MAX;
  static const RE2 repeat(R"((?:^|[^x])\{(\d{1,5})[,}])");
  std::size_t longest = 0;
  re2::StringPiece rest(pattern.data(), pattern.size());
  for (std::size_t count = 0; RE2::FindAndConsume(&rest, repeat, &count);) {
    longest = std::max(longest, count);
  }
  return longest;
}

// PCRE2's own match limit restarts at each position of the text, and does not count the characters
// that a repeat reads. So PCRE2 calls `charge` before each item of the pattern instead.
struct WorkMeter {
  static int charge(pcre2_callout_block* block, void* data) {
    WorkMeter& meter = *static_cast<WorkMeter*>(data);
    const std::size_t now = block->current_position;
    const std::size_t bytes = std::max(now, meter.position) - std::min(now, meter.position) +
                              std::min(meter.longest_failing_item, block->subject_length - now);
    meter.position = now;
    return meter.budget.try_spend(2 + bytes / scanned_bytes_per_step) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  StepBudget& budget;
  std::size_t longest_failing_item;
  std::size_t position = 0;
};

// Returns nothing if the search runs out of steps or memory.
std::optional<bool> search_with_pcre2(const pcre2_code& code, std::string_view text,
                                      WorkMeter meter) {
  const Pcre2Pointer<pcre2_match_context, pcre2_match_context_free> context(
      pcre2_match_context_create(nullptr));
  const Pcre2Pointer<pcre2_match_data, pcre2_match_data_free> match(
      pcre2_match_data_create(1, nullptr));
  if (!context || !match) throw std::bad_alloc();
  pcre2_set_callout(context.get(), WorkMeter::charge, &meter);
  pcre2_set_heap_limit(context.get(), max_backtracking_kib);
  const int result = pcre2_match(&code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                                 PCRE2_NO_UTF_CHECK, match.get(), context.get());
  if (result < 0 && result != PCRE2_ERROR_NOMATCH) return {};
  return result >= 0;
}

}  // namespace

struct Regex::Compiled {
  // Exactly one of these two is set.
  std::unique_ptr<RE2> linear;
  Pcre2Code backtracking;
  std::size_t longest_failing_item = 0;
};

Regex::Regex(std::string_view pattern, bool prefer_re2_syntax)
    : pattern_(pattern), compiled_(std::make_unique<Compiled>()) {
  auto& [linear, backtracking, longest] = *compiled_;
  std::string source(pattern);
  if (prefer_re2_syntax || has_re2_syntax(pattern)) linear = compile_with_re2(source);
  if (!linear) {
    source = translate_ecma_pattern(pattern);
    linear = compile_with_re2(source);
  }
  if (linear && linear->ProgramSize() <= max_preferred_re2_instructions) return;
  std::string problem;
  backtracking = compile_with_pcre2(source, problem);
  if (backtracking) {
    linear.reset();
    longest = longest_failing_item(source, *backtracking);
  } else if (!linear) {
    refuse("the pattern {} is not a regular expression: {}", quote(pattern), problem);
  }
}

Regex::~Regex() = default;

bool Regex::search(std::string_view text, StepBudget& budget) const {
  const auto& [linear, backtracking, longest] = *compiled_;
  constexpr std::uint64_t steps_to_start = 4;
  const std::uint64_t instructions = linear ? linear->ProgramSize() : 1;
  std::optional<bool> found;
  if (budget.try_spend(steps_to_start + text.size() * instructions / re2_instructions_per_step)) {
    found = linear ? RE2::PartialMatch({text.data(), text.size()}, *linear)
                   : search_with_pcre2(*backtracking, text, {budget, longest});
  }
  if (!found) refuse("it takes too many steps to match the pattern {}", quote(pattern_));
  return *found;
}

}  // namespace busway
