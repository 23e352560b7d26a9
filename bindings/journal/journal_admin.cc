#include "bindings/journal/journal_admin.h"

#include <filesystem>

#include "bindings/journal/backlog.h"
#include "bindings/journal/journal.h"
#include "bindings/journal/journal_history.h"
#include "bus/delivery/service_hooks.h"

namespace busway::journal {
namespace {

std::vector<std::string> patterns_of(const records::Group& record) {
  std::vector<std::string> patterns;
  for (const auto& channel : record.channels()) patterns.push_back(channel.pattern());
  return patterns;
}

NameStatus status_of(Journal& journal, Group& group) {
  const records::Group record = group.cursor.snapshot();
  const Backlog backlog = measure_backlog(journal.blocks, record);
  NameStatus status{.name = group.name,
                    .tenant = record.tenant(),
                    .exclusive = record.exclusive(),
                    .channels = patterns_of(record),
                    .oldest = backlog.oldest,
                    .ordered = record.ordered() || record.exclusive(),
                    .parked_events = group.parking.count(),
                    .dead_letters = journal.dead_letters.count_of(group.name)};
  status.backlog = backlog.events + status.parked_events;
  status.stream_share = static_cast<double>(std::min(backlog.bytes, journal.blocks.bytes())) /
                        static_cast<double>(journal.storage.max_bytes());
  try {
    for (const ParkedKey& key : group.parked_keys()) {
      ++status.parked_keys;
      status.last_error = key.last_error;
    }
  } catch (const MissingKey& error) {
    status.last_error = error.what();
  }
  return status;
}

// The IDs of the parked events that a group with this record would not be owed.
std::vector<std::uint64_t> parked_without_channel(Group& group, const records::Group& record) {
  std::vector<std::uint64_t> ids;
  group.parking.scan([&](const ParkedEvent& parked) {
    if (unread_from(record, parked.event.type()) == never) ids.push_back(parked.id);
  });
  return ids;
}

std::uint64_t count_owed(Journal& journal, Group& group, std::string_view channel) {
  records::Group record = group.cursor.snapshot();
  if (channel.empty())
    return measure_backlog(journal.blocks, record).events + group.parking.count();
  const std::uint64_t before = measure_backlog(journal.blocks, record).events;
  journal::drop_channel(record, channel);
  return before - std::min(before, measure_backlog(journal.blocks, record).events) +
         parked_without_channel(group, record).size();
}

void change_group(Journal& journal, Group& group,
                  const std::function<void(records::Group&)>& change) {
  group.cursor.update(change);
  for (const auto& member : group.cursor.members()) member->wake();
  journal.groups.save(group);
}

class JournalAdmin final : public AdminBackend {
 public:
  JournalAdmin(std::string folder, std::shared_ptr<const BusOptions> options)
      : folder_(std::move(folder)), options_(std::move(options)) {}

  std::vector<StreamStatus> streams() override {
    if (is_empty_folder()) return {};
    const auto journal = to_read();
    const records::Settings settings = journal->storage.settings();
    BlockStore& blocks = journal->blocks;
    StoredDeadLetters& dead = journal->dead_letters;
    const std::optional<DeadLetter> oldest_dead = dead.next(0, {});
    std::vector<StreamStatus> streams{
        {"journal_events", blocks.bytes(), settings.max_bytes(), blocks.events(),
         blocks.first_since(0), blocks.last(), 1},
        {"journal_dead", dead.bytes(), settings.dead_letter_bytes(), dead.count(),
         oldest_dead ? oldest_dead->id : 0, dead.last_id(), 1}};
    if (const std::uint64_t scheduled = journal->schedule.count(); scheduled > 0) {
      streams.push_back({"journal_scheduled", journal->schedule.bytes(), settings.scheduled_bytes(),
                         scheduled, 1, scheduled, 1});
    }
    return streams;
  }

  std::vector<NameStatus> names() override {
    std::vector<NameStatus> names;
    if (is_empty_folder()) return names;
    const auto journal = to_read();
    for (const GroupPtr& group : journal->groups.stored())
      names.push_back(status_of(*journal, *group));
    return names;
  }

  std::uint64_t dead_letter_count() override {
    return Journal::exists_in(folder_) ? to_read()->dead_letters.count() : 0;
  }

  std::vector<DeadLetter> dead_letters(const DeadLetterQuery& query) override {
    if (!Journal::exists_in(folder_)) return {};
    return find_dead_letters(to_read()->dead_letters, query);
  }

  std::uint64_t scheduled_count() override {
    return Journal::exists_in(folder_) ? to_read()->schedule.count() : 0;
  }

  std::vector<std::string> channels_of(std::string_view name) override {
    if (!Journal::exists_in(folder_)) return {};
    const auto journal = to_read();
    const GroupPtr group = journal->groups.find(name);
    return group ? patterns_of(group->cursor.snapshot()) : std::vector<std::string>();
  }

  // A member in another process keeps every other bus out of the folder anyway.
  bool is_running(std::string_view name) override {
    const auto journal = Journal::find_open(folder_);
    return journal && journal->groups.is_running(name);
  }

  std::map<std::string, std::size_t> members() override {
    std::map<std::string, std::size_t> counts;
    if (const auto journal = Journal::find_open(folder_)) {
      for (const GroupPtr& group : journal->groups.stored())
        counts[group->name] = group->cursor.members().size();
    }
    return counts;
  }

  std::unique_ptr<StoredHistory> history_to_read() override { return open_history(to_read()); }
  std::unique_ptr<StoredHistory> history_to_change() override { return open_history(to_change()); }

  std::optional<std::chrono::milliseconds> history() override {
    const records::Settings stored = settings();
    if (!stored.has_history_millis()) return {};
    return std::chrono::milliseconds(stored.history_millis());
  }

  void set_history(std::optional<std::chrono::milliseconds> history) override {
    to_change()->storage.change_settings([&](records::Settings& stored) {
      stored.clear_history_millis();
      if (history) stored.set_history_millis(history->count());
    });
  }

  StorageCodec::Settings encoding() override {
    const records::Settings stored = settings();
    return {stored.compress(), stored.key_id()};
  }

  void set_compression(bool compress) override {
    to_change()->storage.change_settings(
        [&](records::Settings& stored) { stored.set_compress(compress); });
  }

  void encrypt_with(const std::string& key_id) override {
    to_change()->storage.change_settings(
        [&](records::Settings& stored) { stored.set_key_id(key_id); });
  }

  std::uint64_t owed(std::string_view name, std::string_view channel) override {
    const auto journal = to_read();
    return count_owed(*journal, *journal->groups.require(name), channel);
  }

  std::vector<ParkedKey> parked_keys(std::string_view group) override {
    return to_read()->groups.require(group)->parked_keys();
  }

  std::uint64_t act_on_parked_key(std::string_view group, std::string_view key,
                                  ParkedKeyAction action) override {
    return to_change()->groups.require(group)->act_on_parked_key(key, action);
  }

  std::uint64_t delete_name(std::string_view name) override {
    const auto journal = to_change();
    const std::uint64_t discarded = count_owed(*journal, *journal->groups.require(name), {});
    journal->groups.remove(name);
    return discarded;
  }

  std::uint64_t drop_channel(std::string_view name, std::string_view channel) override {
    const auto journal = to_change();
    const GroupPtr group = journal->groups.require(name);
    const std::uint64_t discarded = count_owed(*journal, *group, channel);
    change_group(*journal, *group,
                 [&](records::Group& record) { journal::drop_channel(record, channel); });
    group->parking.erase(parked_without_channel(*group, group->cursor.snapshot()));
    return discarded;
  }

  std::uint64_t skip_backlog(std::string_view name) override {
    const auto journal = to_change();
    const GroupPtr group = journal->groups.require(name);
    const std::uint64_t end = journal->blocks.last() + 1;
    const std::uint64_t discarded = count_owed(*journal, *group, {});
    change_group(*journal, *group, [&](records::Group& record) { skip_to(record, end); });
    group->parking.erase(parked_without_channel(*group, {}));
    return discarded;
  }

  // A smaller size discards nothing. It only makes publishers wait until there is space again.
  void resize(std::uint64_t bytes, Admin::Stream which) override {
    if (which == Admin::Stream::parked)
      refuse("in a folder, only each group's parked_bytes limits its parked events");
    if (bytes < mebibyte) refuse("the size must be at least 1 MiB");
    to_change()->storage.change_settings([&](records::Settings& stored) {
      if (which == Admin::Stream::events) stored.set_max_bytes(bytes);
      if (which == Admin::Stream::dead_letters) stored.set_dead_letter_bytes(bytes);
      if (which == Admin::Stream::scheduled) stored.set_scheduled_bytes(bytes);
    });
  }

  void erase_namespace() override {
    if (!Journal::exists_in(folder_)) return;
    // This holds the folder's lock, and throws if a bus has it.
    const Storage locked(folder_, options_, sqlite::Access::read_write);
    for (const char* suffix : {"", "-wal", "-shm"})
      std::filesystem::remove(fmt::format("{}/{}{}", folder_, journal_file, suffix));
  }

 private:
  // A path that is no folder at all is probably mistyped, so opening it reports an error.
  [[nodiscard]] bool is_empty_folder() const {
    return !Journal::exists_in(folder_) && std::filesystem::is_directory(folder_);
  }
  std::shared_ptr<Journal> open_as(sqlite::Access access) {
    if (auto journal = Journal::find_open(folder_)) return journal;
    if (!Journal::exists_in(folder_))
      fail(ErrorCode::not_found, "no bus has opened the folder {} yet", printable(folder_));
    return std::make_shared<Journal>(folder_, options_, access);
  }
  std::shared_ptr<Journal> to_read() { return open_as(sqlite::Access::read_only); }
  std::shared_ptr<Journal> to_change() { return open_as(sqlite::Access::read_write); }

  records::Settings settings() {
    return Journal::exists_in(folder_) ? to_read()->storage.settings() : records::Settings();
  }

  const std::string folder_;
  const std::shared_ptr<const BusOptions> options_;
};

}  // namespace

std::unique_ptr<AdminBackend> open_admin(std::string_view address,
                                         const std::shared_ptr<const BusOptions>& options) {
  return std::make_unique<JournalAdmin>(folder_of(address), options);
}

}  // namespace busway::journal
