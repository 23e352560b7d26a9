// PlainJsonReader, the fast path for payloads in Busway's own spelling, must agree with the parser.

#include "bus/catalog/payload_codec.h"
#include "tests/unit/generators.h"

namespace busway::test {
namespace {

std::string outcome_of(const std::string& text) {
  const PayloadCodec& codec = payload_codec(ApprovalResolution::catalog_index);
  ApprovalResolution value{.approve_count = 7, .policy_ref = "left over"};
  std::string written;
  try {
    codec.from_json(text, &value);
    codec.to_json(written, &value);
  } catch (const Error&) {
    return "refused";
  }
  return written;
}

}  // namespace

TEST_CASE("the fast path for compact payloads agrees with the JSON parser") {
  check_property([] {
    const ApprovalResolution value{any_text(1), any_text(1),   any_text(), any_text(), any_text(1),
                                   {},          any_integer(), 0,          any_text(), any_time()};
    std::string text;
    payload_codec(ApprovalResolution::catalog_index).to_json(text, &value);
    RC_ASSERT(outcome_of(text) == text);
    RC_ASSERT(outcome_of(' ' + text) == text);
    for (std::size_t offset = 0; offset < text.size(); ++offset) {
      std::string damaged = text;
      damaged.replace(offset, below(2),
                      one_of({"", "\"", "\\", ",", "}", "0", "-", ".", "\n", "\xFF"}));
      RC_ASSERT(outcome_of(damaged) == outcome_of(' ' + damaged));
    }
  });
}

}  // namespace busway::test
