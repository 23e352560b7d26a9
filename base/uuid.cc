#include "base/uuid.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "base/crypto.h"

namespace busway {
namespace {

std::uint64_t random_word() {
  std::uint64_t word = 0;
  if (getentropy(&word, sizeof word) != 0) throw std::system_error(errno, std::generic_category());
  return word;
}

// RFC 9562's "monotonic random" method: 74 bits are drawn once a millisecond and then counted up.
class UuidSequence {
 public:
  std::string_view next(std::int64_t millisecond) {
    if (millisecond != millisecond_) restart(millisecond);
    // Each ID is prepared one call ahead, because the CPU stalls when the caller reads bytes that
    // were just written one at a time.
    given_ = text_;
    count_up();
    return {given_.data(), given_.size()};
  }

  void forget() { millisecond_ = -1; }

 private:
  [[gnu::noinline]] void restart(std::int64_t millisecond);

  void count_up() {
    std::size_t place = text_.size() - 1;
    while (text_[place] == 'f') text_[place--] = '0';
    text_[place] = text_[place] == '9' ? 'a' : static_cast<char>(text_[place] + 1);
  }

  std::int64_t millisecond_ = -1;
  std::array<char, 36> text_{};
  std::array<char, 36> given_{};
};

constinit thread_local UuidSequence sequence;

void UuidSequence::restart(std::int64_t millisecond) {
  // After a fork, the child must not continue the parent's counter, or both would make the same
  // IDs.
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { sequence.forget(); });
  millisecond_ = millisecond;
  const auto time = static_cast<std::uint64_t>(millisecond);
  const std::uint64_t high = random_word();
  // The counter's top bit starts clear, so that counting never carries out of its field.
  const std::uint64_t counter = random_word() >> 17U;
  fmt::format_to_n(text_.data(), text_.size(), "{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}", time >> 16U,
                   time & 0xFFFFU, high & 0xFFFU, 0x8000U | high >> 50U, counter);
}

}  // namespace

std::string_view next_uuid(Time now) {
  return sequence.next(now.seconds() * 1000 + now.nanos() / 1'000'000);
}

std::string derived_uuid(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) text += fmt::format("{}:{}", part.size(), part);
  std::string hash = sha256(text).substr(0, 16);
  hash[6] = static_cast<char>(0x80 | (hash[6] & 0x0F));
  hash[8] = static_cast<char>(0x80 | (hash[8] & 0x3F));
  std::string uuid = hex(hash);
  for (const std::size_t place : {8, 13, 18, 23}) uuid.insert(place, "-");
  return uuid;
}

std::string random_token() { return fmt::format("{:016x}", random_word()); }

}  // namespace busway
