#pragma once

#include <busway/admin.h>

#include "base/storage_codec.h"
#include "bindings/admin/stored_history.h"
#include "bus/delivery/group_dispatcher.h"

namespace busway {

/// What Admin does, for one kind of address. Each call is as the one of the same name there.
class AdminBackend {
 public:
  AdminBackend() = default;
  AdminBackend(const AdminBackend&) = delete;
  AdminBackend& operator=(const AdminBackend&) = delete;
  virtual ~AdminBackend() = default;

  virtual std::vector<StreamStatus> streams() = 0;
  virtual std::vector<NameStatus> names() = 0;
  virtual std::uint64_t dead_letter_count() = 0;
  virtual std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query) = 0;
  virtual std::uint64_t scheduled_count() = 0;
  virtual std::vector<std::string> channels_of(std::string_view name) = 0;
  virtual bool is_running(std::string_view name) = 0;
  virtual std::map<std::string, std::size_t> members() = 0;
  /// Only the groups of the second may be rewound.
  virtual std::unique_ptr<StoredHistory> history_to_read() = 0;
  virtual std::unique_ptr<StoredHistory> history_to_change() { return history_to_read(); }
  virtual std::optional<std::chrono::milliseconds> history() = 0;
  virtual void set_history(std::optional<std::chrono::milliseconds> history) = 0;
  virtual StorageCodec::Settings encoding() = 0;
  virtual void set_compression(bool compress) = 0;
  virtual void encrypt_with(const std::string& key_id) = 0;
  virtual std::uint64_t owed(std::string_view name, std::string_view channel) = 0;
  virtual std::vector<ParkedKey> parked_keys(std::string_view group) = 0;
  virtual std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                          ParkedKeyAction action) = 0;
  virtual std::uint64_t delete_name(std::string_view name) = 0;
  virtual std::uint64_t drop_channel(std::string_view name, std::string_view channel) = 0;
  virtual std::uint64_t skip_backlog(std::string_view name) = 0;
  virtual void resize(std::uint64_t bytes, Admin::Stream which) = 0;
  virtual void erase_namespace() = 0;
};

}  // namespace busway
