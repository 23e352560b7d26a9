#include "bindings/journal/block_store.h"

#include "base/stored_record.h"

namespace busway::journal {
namespace {

constexpr std::size_t most_recent_bytes = 16 * mebibyte;
constexpr std::size_t most_blocks_per_read = 256;
constexpr std::size_t most_bytes_per_read = mebibyte;
// Opening a journal adds up the rows that the totals lack, so there must not be many.
constexpr std::size_t most_rows_without_totals = 1024;

struct BlockRow {
  std::uint64_t last;
  std::uint64_t events;
  std::string header;
  std::string_view clear;
  std::optional<std::string> encoded;

  [[nodiscard]] std::string_view data() const { return encoded ? *encoded : clear; }
  [[nodiscard]] std::uint64_t bytes() const {
    return header.size() + data().size() + BlockStore::row_overhead;
  }
  void insert(sqlite::Connection& sql) const {
    sql.change("INSERT INTO blocks VALUES(?, ?, ?, ?, ?)", last, events, bytes(),
               sqlite::Blob{header}, sqlite::Blob{data()});
  }
};

std::string place_of(const Block& block) {
  return fmt::format("events {} {}", block.header.first(), block.header.recipient());
}

BlockRow row_of(const Block& block, const StorageCodec& codec) {
  std::uint64_t events = 0;
  for (const auto& channel : block.header.channels()) events += channel.events();
  return {block.header.last(), events, encode_record(block.header), block.data,
          codec.compress_and_encrypt(block.data, place_of(block))};
}

void update_totals(sqlite::Connection& sql) {
  sql.change(
      "UPDATE totals SET (through, events, bytes) = (SELECT coalesce(max(last), totals.through), "
      "totals.events + total(blocks.events), totals.bytes + total(blocks.bytes) "
      "FROM blocks WHERE last > totals.through)");
}

std::size_t memory_of(const Block& block) {
  return block.data.capacity() + 256 + std::size_t{96} * block.header.channels_size();
}

}  // namespace

BlockStore::BlockStore(Storage& storage) : storage_(storage) {
  storage_.database.read([&](sqlite::Connection& sql) {
    sqlite::Rows rows = sql.query(
        "SELECT coalesce(max(last), through), totals.events + total(blocks.events), "
        "totals.bytes + total(blocks.bytes), count(last) "
        "FROM totals LEFT JOIN blocks ON last > through");
    rows.next();
    last_ = rows.number(0);
    events_ = rows.number(1);
    bytes_ = rows.number(2);
    rows_since_totals_ = rows.number(3);
  });
}

std::vector<BlockPtr> BlockStore::append(std::span<BlockWriter> writers) {
  std::vector<BlockPtr> blocks;
  std::vector<BlockRow> rows;
  std::uint64_t last = last_;
  for (const BlockWriter& writer : writers) {
    records::BlockHeader& header = writer.block->header;
    header.set_first(last + 1);
    header.set_last(last += writer.sequences());
    header.set_stored_unix_nanos(unix_nanos(Time::now()));
    rows.push_back(row_of(*writer.block, *storage_.codec));
    blocks.push_back(writer.block);
  }
  rows_since_totals_ += rows.size();
  const bool updates_totals = rows_since_totals_ > most_rows_without_totals;
  storage_.database.write([&](sqlite::Connection& sql) {
    for (const BlockRow& row : rows) row.insert(sql);
    if (updates_totals) update_totals(sql);
  });
  if (updates_totals) rows_since_totals_ = 0;
  for (const BlockRow& row : rows) {
    bytes_ += row.bytes();
    events_ += row.events;
  }
  remember(blocks);
  last_ = last;
  return blocks;
}

void BlockStore::remember(std::span<const BlockPtr> blocks) {
  const MutexLock lock(mutex_);
  for (const BlockPtr& block : blocks) {
    recent_.push_back(block);
    recent_bytes_ += memory_of(*block);
  }
  for (; recent_bytes_ > most_recent_bytes; recent_.pop_front())
    recent_bytes_ -= memory_of(*recent_.front());
}

std::vector<BlockPtr> BlockStore::read_recent(std::uint64_t from) {
  const MutexLock lock(mutex_);
  std::vector<BlockPtr> blocks;
  if (recent_.empty() || recent_.front()->header.first() > from) return blocks;
  auto block = std::ranges::lower_bound(recent_, from, {},
                                        [](const BlockPtr& any) { return any->header.last(); });
  for (std::size_t bytes = 0; block != recent_.end() && bytes < most_bytes_per_read; ++block) {
    blocks.push_back(*block);
    bytes += memory_of(**block);
  }
  return blocks;
}

std::vector<BlockPtr> BlockStore::read(std::uint64_t from, const NeedsData& needs_data) {
  if (std::vector<BlockPtr> recent = read_recent(from); !recent.empty()) return recent;
  return read_stored(from, needs_data);
}

std::vector<BlockPtr> BlockStore::read_stored(std::uint64_t from, const NeedsData& needs_data) {
  std::vector<std::shared_ptr<Block>> blocks;
  storage_.database.read([&](sqlite::Connection& sql) {
    sqlite::Rows headers = sql.query(
        "SELECT header FROM blocks WHERE last BETWEEN ? AND ? ORDER BY last", from, last());
    for (std::size_t bytes = 0;
         bytes < most_bytes_per_read && blocks.size() < most_blocks_per_read && headers.next();) {
      Block& block = *blocks.emplace_back(
          std::make_shared<Block>(decode_record<records::BlockHeader>(headers.bytes(0))));
      if (!needs_data(block)) continue;
      sqlite::Rows row = sql.query("SELECT data FROM blocks WHERE last = ?", block.header.last());
      if (row.next()) block.data = row.view(0);
      bytes += block.event_bytes();
    }
  });
  for (const auto& block : blocks) {
    if (!block->data.empty()) decode(*block);
  }
  return {blocks.begin(), blocks.end()};
}

void BlockStore::decode(Block& block) const {
  try {
    if (StorageCodec::is_encoded(block.data))
      block.data = storage_.codec->decode_view(block.data, place_of(block));
    for (BlockReader reader(block); reader.next();) {
    }
  } catch (const MissingKey&) {
    throw;
  } catch (const Error& error) {
    block.damage = error.what();
  }
}

std::uint64_t BlockStore::first_since(std::int64_t unix_nanos) {
  std::uint64_t found = last() + 1;
  storage_.database.read([&](sqlite::Connection& sql) {
    for (std::uint64_t low = 1, high = found; low < high;) {
      const std::uint64_t middle = low + (high - low) / 2;
      sqlite::Rows row =
          sql.query("SELECT header FROM blocks WHERE last >= ? ORDER BY last LIMIT 1", middle);
      if (!row.next()) {
        high = middle;
      } else if (const auto header = decode_record<records::BlockHeader>(row.bytes(0));
                 header.stored_unix_nanos() < unix_nanos) {
        low = header.last() + 1;
      } else {
        found = header.first();
        high = std::min(middle, found);
      }
    }
  });
  return found;
}

void BlockStore::replace(std::span<const BlockPtr> blocks) {
  if (blocks.empty()) return;
  std::vector<BlockRow> kept;
  for (const BlockPtr& block : blocks) {
    if (!block->header.channels().empty()) kept.push_back(row_of(*block, *storage_.codec));
  }
  std::uint64_t events = 0;
  std::uint64_t bytes = 0;
  storage_.database.write([&](sqlite::Connection& sql) {
    update_totals(sql);
    for (const BlockPtr& block : blocks) {
      sqlite::Rows removed = sql.query("DELETE FROM blocks WHERE last = ? RETURNING events, bytes",
                                       block->header.last());
      while (removed.next()) {
        events += removed.number(0);
        bytes += removed.number(1);
      }
    }
    for (const BlockRow& row : kept) {
      row.insert(sql);
      events -= row.events;
      bytes -= row.bytes();
    }
    sql.change("UPDATE totals SET events = events - ?, bytes = bytes - ?", events, bytes);
  });
  events_ -= events;
  bytes_ -= bytes;
}

}  // namespace busway::journal
