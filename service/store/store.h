#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <busway/service.h>

#include "service/store/entry.h"

// All that the service asks of SQLite or JetStream. Every call is thread-safe, blocks until what it
// wrote would survive kill -9, and throws Error. After an Error, a write may or may not be stored.
namespace busway::service {

struct Record {
  /// Tokens of letters, digits and _, separated by dots. The first is the record's group.
  std::string key;
  /// Rises with each write to any key.
  std::uint64_t revision = 0;
  std::string value{};
};

/// Small values by key.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;

  /// With revision 0 when there is none.
  virtual Record get(const std::string& key) = 0;
  /// The present value of each key that was written after the revision, in the order of writing.
  /// An empty group means all.
  virtual std::vector<Record> changed_since(std::uint64_t revision, const std::string& group) = 0;
  /// Stores only over the record's revision, and returns the new one.
  virtual std::optional<std::uint64_t> compare_and_set(const Record& record) = 0;
  /// Removes that revision without a trace, so `since` will not tell of it.
  virtual void purge(const Record& record) = 0;
};

struct AppendResult {
  std::uint64_t seq = 0;
  /// Unless it is `stored`, the ID was there already, and `seq` is the earlier entry's.
  Receipt::Status status = Receipt::Status::stored;
};

struct LogStats {
  /// `first` is `last` + 1 while the log is empty.
  std::uint64_t first = 1;
  std::uint64_t last = 0;
  std::uint64_t durable_events = 0;
  std::uint64_t bytes = 0;
  std::uint64_t delivery_bytes = 0;
  /// What was asked for, or less where the store has less room.
  std::uint64_t limit = 0;
  std::uint64_t delivery_limit = 0;
  /// What an entry adds to `bytes` besides its own.
  std::uint64_t entry_overhead = 0;
  /// Estimates what it adds beyond that, in a store where this depends on the entry's size.
  std::uint64_t (*overhead_by_size)(std::uint64_t size) = nullptr;

  /// About how much an entry or a letter of this size counts toward its limit.
  [[nodiscard]] std::uint64_t stored_size(std::uint64_t size) const {
    return size + entry_overhead + (overhead_by_size == nullptr ? 0 : overhead_by_size(size));
  }
};

enum class DeliveryState : std::uint8_t { queued, dead, denied };
inline constexpr std::array all_delivery_states{DeliveryState::queued, DeliveryState::dead,
                                                DeliveryState::denied};
/// Letters on each shelf, by subscription.
using DeliveryRecordCounts =
    std::map<std::string, std::array<std::uint64_t, all_delivery_states.size()>>;

/// A delivery that has left the log's order.
struct DeliveryRecord {
  DeliveryState state = DeliveryState::queued;
  std::uint64_t seq = 0;
  /// A stored::Letter.
  std::string data{};
  /// Given by the store. Later letters have higher ones.
  std::uint64_t position = 0;
};

struct DeliveryRecordQuery {
  std::string subscription;
  DeliveryState state = DeliveryState::queued;
  std::uint64_t after = 0;
  /// Only those of this event, unless it is 0.
  std::uint64_t seq = 0;
};

/// A read stops once it has reached either. So it can be short without being the last.
struct PageSize {
  std::size_t items = 1000;
  std::size_t bytes = 2 * mebibyte;
};

/// One tenant's log and letters.
class TenantStore {
 public:
  virtual ~TenantStore() = default;

  /// Numbers each entry whose ID is new. While its entry is kept, an ID is known for two minutes at
  /// least, and for good if that is durable.
  virtual std::vector<AppendResult> append(std::span<const NewEntry> entries) = 0;
  /// Entries in a row from `from`, which the log has reached. Empty when that is no longer kept.
  virtual std::vector<EntryPtr> read(std::uint64_t from, PageSize size) = 0;
  virtual LogStats stats() = 0;
  /// Discards the entries before this Seq.
  virtual void trim(std::uint64_t before) = 0;

  /// Adds, and only then removes.
  virtual void update_deliveries(const std::string& subscription,
                                 std::span<const DeliveryRecord> added,
                                 std::span<const std::uint64_t> removed) = 0;
  /// Lowest position first.
  virtual std::vector<DeliveryRecord> deliveries(const DeliveryRecordQuery& query,
                                                 PageSize size) = 0;
  /// Those of them that are there.
  virtual std::vector<DeliveryRecord> deliveries_at(std::span<const std::uint64_t> positions) = 0;
  virtual DeliveryRecordCounts count_deliveries() = 0;
};

class Store {
 public:
  virtual ~Store() = default;

  /// Whether other nodes may be using it too.
  [[nodiscard]] virtual bool is_shared() const = 0;
  /// False while a store that can still be read is known to fail writes, as on a full disk. It does
  /// not block.
  [[nodiscard]] virtual bool is_writable() const { return true; }
  /// What every node keeps a copy of.
  virtual KeyValueStore& config() = 0;
  /// What changes too often for that.
  virtual KeyValueStore& progress() = 0;

  /// Makes room for a log of `limit` bytes, and half as much of letters. Idempotent.
  virtual void create_tenant(const std::string& tenant, std::uint64_t limit) = 0;
  /// Does not block. The store must outlive the result.
  virtual std::unique_ptr<TenantStore> open_tenant(const std::string& tenant,
                                                   std::uint64_t limit) = 0;
  virtual void erase_tenant(const std::string& tenant) = 0;

  /// Hears, as a rule, when another node has appended to a log. Set it once, before other calls.
  virtual void on_append(
      std::function<void(const std::string& tenant, std::uint64_t last)> listener) = 0;
  /// Makes calls give up, and ends the listener.
  virtual void close() = 0;
};

/// Refuses a folder that another process is using.
std::unique_ptr<Store> open_sqlite_store(const ServiceOptions& options);
std::unique_ptr<Store> open_jetstream_store(const ServiceOptions& options);

}  // namespace busway::service
