#pragma once

#include <cstdint>

// Estimates of the disk space that SQLite needs for a row. See "B-tree Pages" in its file format.
namespace busway::sqlite {

inline constexpr std::uint64_t page_bytes = 4096;

/// A row's share of its table's pages, when the rows beside it have about the same size. `size` is
/// that of its text and blob columns.
constexpr std::uint64_t row_bytes(std::uint64_t size) {
  constexpr std::uint64_t numbers_and_header = 16;
  constexpr std::uint64_t cell_header = 16;
  constexpr std::uint64_t page_header = 8;
  constexpr std::uint64_t most_in_leaf = page_bytes - 35;
  constexpr std::uint64_t least_in_leaf = (page_bytes - 12) * 32 / 255 - 23;
  constexpr std::uint64_t per_overflow_page = page_bytes - 4;

  const std::uint64_t payload = size + numbers_and_header;
  std::uint64_t in_leaf = payload;
  if (payload > most_in_leaf) {
    in_leaf = least_in_leaf + (payload - least_in_leaf) % per_overflow_page;
    if (in_leaf > most_in_leaf) in_leaf = least_in_leaf;
  }
  const std::uint64_t overflow_pages =
      (payload - in_leaf + per_overflow_page - 1) / per_overflow_page;
  const std::uint64_t rows_per_leaf = (page_bytes - page_header) / (in_leaf + cell_header);
  return overflow_pages * page_bytes + page_bytes / rows_per_leaf;
}

/// A key's share of an index, whose pages are about two thirds full.
constexpr std::uint64_t index_bytes(std::uint64_t key_size) { return (key_size + 16) * 3 / 2; }

}  // namespace busway::sqlite
