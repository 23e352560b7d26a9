#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <system_error>

#include "bench/orders.h"

namespace busway::bench {

/// What the members of one group have handled, in memory that their processes share.
struct Scoreboard {
  struct alignas(64) Member {
    std::atomic<std::int64_t> handled;
  };

  /// Maps the file, which is created full of zeros if it is missing.
  static std::shared_ptr<Scoreboard> map(const std::string& path) {
    const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void* memory =
        file < 0 || ftruncate(file, sizeof(Scoreboard)) != 0
            ? MAP_FAILED
            : mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path);
    close(file);
    return {static_cast<Scoreboard*>(memory),
            [](Scoreboard* board) { munmap(board, sizeof(Scoreboard)); }};
  }

  /// One thread at a time calls it for each member.
  void count(std::size_t member, const Event& event) {
    std::atomic<std::uint32_t>& last = last_of_account.at(Orders::account_of(event));
    if (Orders::count_in(event) != last.load(std::memory_order_relaxed) + 1) ++out_of_order;
    last.store(Orders::count_in(event), std::memory_order_relaxed);
    std::atomic<std::int64_t>& own = members.at(member).handled;
    own.store(own.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  [[nodiscard]] std::int64_t handled() const {
    std::int64_t total = 0;
    for (const Member& member : members) total += member.handled;
    return total;
  }

  std::array<Member, 8> members;
  std::atomic<int> subscribed;
  std::atomic<std::int64_t> out_of_order;
  std::array<std::atomic<std::uint32_t>, 100'000> last_of_account;
};

}  // namespace busway::bench
