// The short cut for payloads that are spelled as Busway writes them must agree with the parser.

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

TEST_CASE("a compact payload is read as the same payload with a space before it is") {
  check_property([] {
    const ApprovalResolution value{any_text(1), any_text(1),   any_text(), any_text(), any_text(1),
                                   {},          any_integer(), 0,          any_text(), any_time()};
    std::string text;
    payload_codec(ApprovalResolution::catalog_index).to_json(text, &value);
    RC_ASSERT(outcome_of(text) == text);
    RC_ASSERT(outcome_of(' ' + text) == text);
    for (std::size_t place = 0; place < text.size(); ++place) {
      std::string damaged = text;
      damaged.replace(place, below(2),
                      one_of({"", "\"", "\\", ",", "}", "0", "-", ".", "\n", "\xFF"}));
      RC_ASSERT(outcome_of(damaged) == outcome_of(' ' + damaged));
    }
  });
}

}  // namespace busway::test
