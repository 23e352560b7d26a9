// busway-fuzz --TARGET [LIBFUZZER_FLAG...] CORPUS_FOLDER|INPUT_FILE. Without a target, it lists
// them.

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace busway::fuzz {
namespace {

const Target* chosen = nullptr;

const Target& choose(std::string_view flag) {
  const std::array targets{&envelopes,   &frames,      &cloud_events,  &times,
                           &patterns,    &names,       &signatures,    &schemas,
                           &descriptors, &stored_data, &journal_blocks};
  for (const Target* target : targets) {
    if (flag == fmt::format("--{}", target->name)) return *target;
  }
  for (const Target* target : targets) fmt::print("{}\n", target->name);
  std::exit(flag.empty() ? 0 : 2);  // NOLINT(concurrency-mt-unsafe)
}

void plant_seeds(const std::filesystem::path& corpus) {
  for (int number = 0; const std::string& seed : chosen->seeds()) {
    std::ofstream(corpus / fmt::format("seed-{}", ++number), std::ios::binary) << seed;
  }
}

}  // namespace

void expect(bool holds, std::source_location location) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: the property does not hold\n", location.file_name(), location.line());
  std::abort();
}

void expect_equal(std::string_view a, std::string_view b, std::source_location location) {
  if (a != b) fmt::print(stderr, "{}\n{}\n", printable(a, 2000), printable(b, 2000));
  expect(a == b, location);
}

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  chosen = &choose(*count > 1 ? (*arguments)[1] : "");
  const char* last = (*arguments)[*count - 1];
  if (std::filesystem::is_directory(last)) plant_seeds(last);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->check({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)

}  // namespace busway::fuzz
