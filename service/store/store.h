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

#include "base/clock.h"
#include "base/storage_codec.h"
#include "service/store/entry.h"

// The storage interface, which is implemented on SQLite and on JetStream. Every call is
// thread-safe, blocks until what it wrote would survive kill -9, and throws Error. After an Error,
// a write may or may not be stored.
namespace busway::service {

struct Record {
  /// Tokens of letters, digits and _, separated by dots.
  std::string key;
  /// Increases with each write to any key.
  std::uint64_t revision = 0;
  std::string value{};
};

/// Small values by key.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;

  /// Returns a record with revision 0 if the key does not exist.
  virtual Record get(const std::string& key) = 0;
  /// The current value of each key that was written after the revision, in the order of writing. If
  /// `prefix` is not empty, it is the first token of the keys that are returned.
  virtual std::vector<Record> changed_since(std::uint64_t revision, const std::string& prefix) = 0;
  /// Writes only if the key is still at the record's revision, and returns the new revision.
  virtual std::optional<std::uint64_t> compare_and_set(const Record& record) = 0;
  /// Removes that revision without a tombstone, so `changed_since` does not report the removal.
  virtual void purge(const Record& record) = 0;
};

struct AppendResult {
  std::uint64_t seq = 0;
  /// Unless it is `stored`, the ID was there already, and `seq` is the earlier entry's.
  Receipt::Status status = Receipt::Status::stored;
};

/// The range and the size of a log, and its limits.
struct LogStats {
  /// `first` is `last` + 1 while the log is empty.
  std::uint64_t first = 1;
  std::uint64_t last = 0;
  std::uint64_t durable_events = 0;
  std::uint64_t bytes = 0;
  std::uint64_t delivery_bytes = 0;
  /// The limits in bytes on the log and on the delivery records.
  std::uint64_t limit = 0;
  std::uint64_t delivery_limit = 0;
  /// What each entry adds to `bytes` besides its own size.
  std::uint64_t entry_overhead = 0;
  /// Estimates any further overhead, in a store where that depends on the entry's size.
  std::uint64_t (*overhead_by_size)(std::uint64_t size) = nullptr;
  /// The disk space that the store has set aside for the tenant, in a store that does so.
  std::uint64_t reserved = 0;

  /// About how much an entry or a delivery record of this size counts toward its limit.
  [[nodiscard]] std::uint64_t stored_size(std::uint64_t size) const {
    return size + entry_overhead + (overhead_by_size == nullptr ? 0 : overhead_by_size(size));
  }
};

enum class DeliveryState : std::uint8_t { queued, dead, denied };
inline constexpr std::array all_delivery_states{DeliveryState::queued, DeliveryState::dead,
                                                DeliveryState::denied};
/// The number of delivery records in each state, by subscription.
using DeliveryRecordCounts =
    std::map<std::string, std::array<std::uint64_t, all_delivery_states.size()>>;

/// A webhook delivery that is stored apart from the log, because it is waiting for a retry, is dead
/// or was denied.
struct DeliveryRecord {
  DeliveryState state = DeliveryState::queued;
  std::uint64_t seq = 0;
  /// An encoded stored::DeliveryRecord.
  std::string data{};
  /// Assigned by the store. Later records have higher positions.
  std::uint64_t position = 0;
};

struct DeliveryRecordQuery {
  std::string subscription;
  DeliveryState state = DeliveryState::queued;
  std::uint64_t after = 0;
  /// If this is not 0, only the records of the event with this Seq are returned.
  std::uint64_t seq = 0;
};

/// A read stops as soon as it reaches either limit, so a short page need not be the last.
struct PageSize {
  std::size_t items = 1000;
  std::size_t bytes = 2 * mebibyte;
};

/// The outcome of looking for an event ID in a log.
struct IdSearch {
  /// In the order of their Seq. An ID can be stored again once its repeat is no longer detected.
  std::vector<EntryPtr> entries{};
  /// The Seq at which the search must go on, or 0 if it has reached the end of the log.
  std::uint64_t next = 0;
};

/// One tenant's event log and delivery records.
class TenantStore {
 public:
  virtual ~TenantStore() = default;

  /// Assigns a Seq to each entry whose ID is new. While an entry is in the log, a repeat of its ID
  /// is detected for at least two minutes, or for ever if the entry is durable.
  virtual std::vector<AppendResult> append(std::span<const NewEntry> entries) = 0;
  /// Reads consecutive entries from `from`, which must not be past the end of the log. Returns none
  /// if that entry was trimmed.
  virtual std::vector<EntryPtr> read(std::uint64_t from, PageSize size) = 0;
  /// Finds the entries from the Seq on that have the ID. It may stop early at the deadline.
  virtual IdSearch find(std::string_view id, std::uint64_t from, Deadline deadline) = 0;
  virtual LogStats stats() = 0;
  /// Discards the entries before this Seq.
  virtual void trim(std::uint64_t before) = 0;

  /// Adds records, and only then removes those at the positions in `removed`.
  virtual void update_deliveries(const std::string& subscription,
                                 std::span<const DeliveryRecord> added,
                                 std::span<const std::uint64_t> removed) = 0;
  /// Lowest position first.
  virtual std::vector<DeliveryRecord> deliveries(const DeliveryRecordQuery& query,
                                                 PageSize size) = 0;
  /// Skips the positions that have no record.
  virtual std::vector<DeliveryRecord> deliveries_at(std::span<const std::uint64_t> positions) = 0;
  virtual DeliveryRecordCounts count_deliveries() = 0;
};

class HistoryStore;
class OverflowStore;

class Store {
 public:
  virtual ~Store() = default;

  /// Whether other nodes may be using it too.
  [[nodiscard]] virtual bool is_shared() const = 0;
  /// False while a store that can still be read is known to fail writes, as on a full disk. It does
  /// not block.
  [[nodiscard]] virtual bool is_writable() const { return true; }
  /// The configuration, which every node caches.
  virtual KeyValueStore& config() = 0;
  /// The progress of jobs, which changes too often to be cached.
  virtual KeyValueStore& progress() = 0;

  /// Creates storage for a log of `limit` bytes, and half as much for delivery records. Idempotent.
  virtual void create_tenant(const std::string& tenant, std::uint64_t limit) = 0;
  /// Does not block. The store must outlive the result.
  virtual std::unique_ptr<TenantStore> open_tenant(const std::string& tenant,
                                                   std::uint64_t limit) = 0;
  /// Does not block.
  virtual std::unique_ptr<OverflowStore> open_overflow(const std::string& tenant) = 0;
  /// Does not block.
  virtual std::unique_ptr<HistoryStore> open_history(const std::string& tenant,
                                                     std::uint64_t budget) = 0;
  virtual void erase_tenant(const std::string& tenant) = 0;

  /// The listener is called when another node has appended to a log, but a notification can be
  /// lost. Set it once, before any log is opened.
  virtual void on_append(
      std::function<void(const std::string& tenant, std::uint64_t last)> listener) = 0;
  /// Sends a message of any size to another node. It can be lost. Only a shared store has others.
  virtual void send_to_node(const std::string& /*node*/, const std::string& /*message*/) {}
  /// The listener gets the messages for this node until the result is destroyed. It must not block.
  virtual std::shared_ptr<void> listen_as_node(
      const std::string& /*node*/, const std::function<void(std::string)>& /*listener*/) {
    return nullptr;
  }
  /// Makes running and later calls give up, and stops the listener.
  virtual void close() = 0;
};

/// Refuses a folder that another process is using.
std::unique_ptr<Store> open_sqlite_store(const ServiceOptions& options);
/// Everything that holds an event is encrypted as the codec says.
std::unique_ptr<Store> open_jetstream_store(const ServiceOptions& options,
                                            std::shared_ptr<const StorageCodec> codec);

}  // namespace busway::service
