#pragma once

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include <busway/event.h>

// It uses only what the released library has too, so that both can be measured on the same events.
namespace busway::bench {

/// A shop's own events: about 280 bytes of JSON on 20 channels, with an account as the subject. The
/// payload begins with "n", which counts that account's events from 1.
class Orders {
 public:
  explicit Orders(std::size_t accounts = 10'000) : counts_(accounts) {
    for (std::size_t i = 0; i < 20; ++i) channels_.push_back(fmt::format("order.step{}", i));
    for (std::size_t i = 0; i < accounts; ++i) {
      subjects_.push_back(fmt::format("acct-{}", i));
      bodies_.push_back(make_body(subjects_.back()));
    }
  }

  /// Calls `use(envelope, payload)` with the next event, of a random account.
  template <class Function>
  void next(Function use) {
    next_of(random_() % counts_.size(), use);
  }

  template <class Function>
  void next_of(std::size_t account, Function use) {
    json_ = R"({"n":)";
    json_ += fmt::format_int(++counts_[account]).c_str();
    json_ += bodies_[account];
    use(Envelope{.type = channels_[random_() % channels_.size()],
                 .source = "shop",
                 .subject = subjects_[account]},
        Json{json_});
  }

  static std::uint32_t account_of(const Event& event) { return number_at(event.subject(), 5); }
  static std::uint32_t count_in(const Event& event) {
    return number_at(event.protobuf(), event.protobuf().find(R"({"n":)") + 5);
  }

 private:
  static std::uint32_t number_at(std::string_view text, std::size_t offset) {
    std::uint32_t number = 0;
    std::from_chars(text.data() + offset, text.data() + text.size(), number);
    return number;
  }

  std::string make_body(const std::string& account) {
    constexpr std::array names{"Zoë", "Amir", "Mei", "Jonas", "Lucía", "Ravi"};
    constexpr std::array cities{"Berlin", "Lyon", "Porto", "Malmö", "Kraków"};
    std::string lines;
    for (std::uint64_t left = 1 + random_() % 3; left > 0; --left) {
      lines +=
          fmt::format(R"({{"sku":"SKU-{:05}","quantity":{},"cents":{}}}{})", random_() % 50'000,
                      1 + random_() % 4, 99 + random_() % 30'000, left > 1 ? "," : "");
    }
    return fmt::format(
        R"(,"order":"{:016x}","account":"{}","currency":"EUR","customer":{{"name":"{} Example",)"
        R"("country":"DE","vip":false}},"lines":[{}],"address":"{} Long Street, {} {}"}})",
        random_(), account, names.at(random_() % names.size()), lines, 1 + random_() % 199,
        10'000 + random_() % 90'000, cities.at(random_() % cities.size()));
  }

  std::mt19937_64 random_{1};  // NOLINT(cert-msc*): every run gets the same events
  std::vector<std::string> channels_;
  std::vector<std::string> subjects_;
  std::vector<std::string> bodies_;
  std::vector<std::uint32_t> counts_;
  std::string json_;
};

}  // namespace busway::bench
