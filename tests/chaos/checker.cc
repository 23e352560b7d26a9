#include "tests/chaos/checker.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <limits>

namespace busway::chaos {
namespace {

enum class Told : std::uint8_t { sent, confirmed };
using Ledger = std::vector<std::vector<Told>>;
using Numbers = std::array<std::uint64_t, 4>;

struct Delivery {
  std::int64_t at_ms;
  std::int64_t sent_ms;
};

// A line that a kill cut short is passed over.
template <class Function>
void for_each_line(const std::string& path, Function visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    Numbers numbers{};
    const char* end = line.data() + line.size();
    const char* next = line.data() + 1;
    for (std::uint64_t& number : numbers) {
      if (next < end) next = std::from_chars(next + 1, end, number).ptr;
    }
    visit(line.at(0), numbers);
  }
}

Ledger read_ledger(const Evidence& evidence) {
  Ledger ledger;
  for (const std::string& path : evidence.publisher_files) {
    std::vector<Told>& told = ledger.emplace_back();
    for_each_line(path, [&](char kind, const Numbers& run) {
      told.resize(std::max<std::size_t>(told.size(), run[0] + run[1]), Told::sent);
      if (kind == 'C') std::fill_n(&told[run[0]], run[1], Told::confirmed);
    });
  }
  return ledger;
}

std::vector<Delivery> check_name(const NameJournals& name, const Ledger& ledger, Verdict& verdict) {
  const auto takes = [&](std::uint64_t number) { return !name.narrow || channel_of(number) == 0; };
  std::vector<std::vector<bool>> seen;
  for (const auto& told : ledger) seen.emplace_back(told.size());
  std::vector<Delivery> deliveries;
  for (const std::string& path : name.files) {
    for_each_line(path, [&](char kind, const Numbers& fields) {
      const auto [publisher, number, channel, sum] = fields;
      if (kind == 'T') {
        deliveries.push_back({std::int64_t(fields[0]), std::int64_t(fields[1])});
      } else if (publisher >= seen.size() || number >= seen[publisher].size() || !takes(number) ||
                 channel != channel_of(number) || sum != check_of(publisher, number)) {
        ++verdict.invented;
      } else {
        verdict.duplicated += seen[publisher][number] ? 1 : 0;
        seen[publisher][number] = true;
      }
    });
  }
  for (std::size_t publisher = 0; publisher < ledger.size(); ++publisher) {
    for (std::size_t i = 0; i < ledger[publisher].size(); ++i) {
      if (ledger[publisher][i] != Told::confirmed || !takes(i) || seen[publisher][i]) continue;
      if (verdict.lost++ == 0) {
        verdict.first_loss =
            name.name + " lacks " + std::to_string(publisher) + "-" + std::to_string(i);
      }
    }
  }
  return deliveries;
}

void check_stalls(std::vector<Delivery> deliveries, const Evidence& evidence, Verdict& verdict) {
  std::ranges::sort(deliveries, {}, &Delivery::at_ms);
  for (std::size_t i = 1; i < deliveries.size(); ++i) {
    verdict.longest_stall_ms =
        std::max(verdict.longest_stall_ms, deliveries[i].at_ms - deliveries[i - 1].at_ms);
  }
  auto next = deliveries.begin();
  for (const Heal& heal : evidence.heals) {
    next = std::find_if(next, deliveries.end(),
                        [&](const Delivery& delivery) { return delivery.sent_ms >= heal.at_ms; });
    const std::int64_t took =
        next == deliveries.end() ? std::numeric_limits<int>::max() : next->at_ms - heal.at_ms;
    if (took > verdict.slowest_resume_ms) {
      verdict.slowest_resume_ms = took;
      verdict.slowest_resume_after = heal.fault;
    }
  }
}

}  // namespace

Verdict check(const Evidence& evidence) {
  Verdict verdict;
  const Ledger ledger = read_ledger(evidence);
  for (const auto& told : ledger) verdict.confirmed += std::ranges::count(told, Told::confirmed);
  for (const NameJournals& name : evidence.names) {
    check_stalls(check_name(name, ledger, verdict), evidence, verdict);
  }
  return verdict;
}

}  // namespace busway::chaos
