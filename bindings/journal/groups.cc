#include "bindings/journal/groups.h"

#include "base/text.h"
#include "bus/delivery/log.h"

namespace busway::journal {
namespace {

// Returns whether the member brings a new channel.
bool apply_member(const SubscriberConfig& member, std::uint64_t start, records::Group& record) {
  const SubscribeOptions& options = member.options;
  bool is_wider = false;
  for (const std::string& pattern : member.channels)
    is_wider = add_channel(record, pattern, start) || is_wider;
  record.set_exclusive(options.exclusive);
  if (options.order) record.set_ordered(options.order == Order::by_key);
  if (options.expire_after) {
    const bool stays = options.expire_after == std::chrono::milliseconds::max();
    record.set_expire_after_millis(stays ? 0 : options.expire_after->count());
  }
  return is_wider;
}

// Crashes count as a series while each leaves some of the same events unfinished.
void begin_run(records::Group& record) {
  record.set_epoch(record.epoch() + 1);
  if (record.running()) {
    const auto& unfinished = record.unfinished();
    const bool is_repeated = !unfinished.empty() && unfinished[0] <= record.crashed_through();
    record.set_crashes(is_repeated ? record.crashes() + 1 : 1);
    record.set_crashed_through(unfinished.empty() ? 0 : *unfinished.rbegin());
  }
  record.set_running(true);
}

}  // namespace

std::vector<ParkedKey> Group::parked_keys() {
  const MutexLock lock(mutex_);
  return dispatcher_ != nullptr ? dispatcher_->parked_keys() : parking.list();
}

std::uint64_t Group::act_on_parked_key(std::string_view key, ParkedKeyAction action) {
  const MutexLock lock(mutex_);
  return dispatcher_ != nullptr ? dispatcher_->act_on_parked_key(key, action)
                                : parking.act_on_key(key, action);
}

void Group::attach(Dispatcher& dispatcher, const Dispatcher::Settings& settings, bool after_crash) {
  const MutexLock lock(mutex_);
  if (is_stored) dispatcher.adopt_store(settings, after_crash);
  dispatcher_ = &dispatcher;
}

void Group::detach() {
  const MutexLock lock(mutex_);
  dispatcher_ = nullptr;
}

Groups::Groups(Storage& storage, BlockStore& blocks) : storage_(storage), blocks_(blocks) {
  const std::vector<std::string> saved = storage_.database.read([](sqlite::Connection& sql) {
    std::vector<std::string> all;
    for (sqlite::Rows rows = sql.query("SELECT record FROM groups"); rows.next();)
      all.push_back(rows.bytes(0));
    return all;
  });
  const MutexLock lock(save_mutex_);
  for (const std::string& bytes : saved) {
    const auto record = decode_record<records::Group>(bytes);
    entries_[record.name()] = {std::make_shared<Group>(storage_, blocks_, record, true), bytes};
  }
  publish_list();
}

void Groups::publish_list() {
  auto groups = std::make_shared<List>();
  for (const auto& [name, entry] : entries_) groups->emplace(name, entry.group);
  const MutexLock lock(list_mutex_);
  list_ = std::move(groups);
}

std::shared_ptr<const Groups::List> Groups::list() const {
  const MutexLock lock(list_mutex_);
  return list_;
}

std::uint64_t Groups::start_of(const SubscriberConfig& member) {
  const Start::Point& start = member.options.start;
  const std::uint64_t now = blocks_.last() + 1;
  if (std::holds_alternative<Start::Now>(start)) return now;
  if (std::holds_alternative<std::monostate>(start) && !member.named()) return now;
  const std::uint64_t oldest = blocks_.first_since(0);
  const auto* sequence = std::get_if<Start::Sequence>(&start);
  const auto* time = std::get_if<Time>(&start);
  if (sequence == nullptr && time == nullptr) return oldest;
  const std::uint64_t asked = sequence != nullptr
                                  ? std::max<std::uint64_t>(sequence->value, 1)
                                  : blocks_.first_since(unix_nanos(std::min(*time, Time::now())));
  const std::uint64_t first = std::clamp(asked, oldest, now);
  if (first != asked || (time != nullptr && first == oldest && oldest > 1)) {
    log(*storage_.options, LogLevel::warning,
        "subscriber {} begins at the sequence {}, because the journal does not have the point "
        "that it asks for",
        quote(member.name), first);
  }
  return first;
}

GroupPtr Groups::join(const SubscriberConfig& member) {
  const std::unique_lock joining = hold_channels();
  const MutexLock lock(save_mutex_);
  const bool is_new = !entries_.contains(member.name);
  const std::uint64_t start = is_new ? start_of(member) : blocks_.last() + 1;
  Entry& entry = entries_[member.name];
  if (is_new) {
    records::Group record;
    record.set_name(member.name);
    record.set_tenant(member.options.tenant);
    record.set_ordered(true);
    entry.group = std::make_shared<Group>(storage_, blocks_, record, member.named());
    publish_list();
  }
  const GroupPtr group = entry.group;
  const bool is_first = entry.absent_since.has_value();
  bool is_wider = false;
  int channels_before = 0;
  group->cursor.update([&](records::Group& record) {
    channels_before = record.channels_size();
    check_members_agree(member, record.tenant(), member.options.exclusive);
    is_wider = apply_member(member, start, record);
    if (is_first) begin_run(record);
  });
  try {
    save(std::array{&entry});
  } catch (const Error&) {
    // On a full disk, a group must still be able to work its backlog off.
    if (is_wider) {
      group->cursor.update([&](records::Group& record) {
        record.mutable_channels()->DeleteSubrange(channels_before,
                                                  record.channels_size() - channels_before);
        if (is_first) record.set_running(false);
      });
      if (is_new) entries_.erase(member.name);
      publish_list();
      throw;
    }
  }
  entry.absent_since.reset();
  return group;
}

void Groups::leave(Group& group) {
  group.cursor.update([](records::Group& record) {
    record.set_running(false);
    record.clear_suspect();
  });
  const MutexLock lock(save_mutex_);
  Entry& entry = entries_.at(group.name);
  entry.absent_since = Clock::now();
  if (group.is_stored) {
    save(std::array{&entry});
  } else {
    entries_.erase(group.name);
    publish_list();
  }
}

GroupPtr Groups::find(std::string_view name) const {
  const auto groups = list();
  const auto found = groups->find(name);
  return found == groups->end() ? nullptr : found->second;
}

GroupPtr Groups::require(std::string_view name) const {
  GroupPtr group = find(name);
  if (!group) fail(ErrorCode::not_found, "there is no consumer group {}", quote(name));
  return group;
}

std::vector<GroupPtr> Groups::stored() const {
  std::vector<GroupPtr> groups;
  for (const auto all = list(); const auto& [name, group] : *all) {
    if (group->is_stored) groups.push_back(group);
  }
  return groups;
}

bool Groups::is_running(std::string_view name) const {
  const MutexLock lock(save_mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() && !found->second.absent_since;
}

void Groups::save(std::span<Entry* const> entries) {
  std::vector<std::pair<Entry*, std::string>> changed;
  for (Entry* entry : entries) {
    if (!entry->group->is_stored) continue;
    std::string record = encode_record(entry->group->cursor.snapshot());
    if (record != entry->saved) changed.emplace_back(entry, std::move(record));
  }
  if (changed.empty()) return;
  storage_.database.write([&](sqlite::Connection& sql) {
    for (const auto& [entry, record] : changed) {
      sql.change("INSERT INTO groups VALUES(?1, ?2) ON CONFLICT DO UPDATE SET record = ?2",
                 entry->group->name, sqlite::Blob{record});
    }
  });
  for (auto& [entry, record] : changed) entry->saved = std::move(record);
}

void Groups::save(const Group& group) {
  const MutexLock lock(save_mutex_);
  if (const auto found = entries_.find(group.name); found != entries_.end())
    save(std::array{&found->second});
}

void Groups::save_all() {
  const MutexLock lock(save_mutex_);
  std::vector<Entry*> all;
  all.reserve(entries_.size());
  for (auto& [name, entry] : entries_) all.push_back(&entry);
  save(all);
}

void Groups::erase(const std::string& name) {
  storage_.database.write([&](sqlite::Connection& sql) {
    sql.change("DELETE FROM groups WHERE name = ?", name);
    sql.change("DELETE FROM parked WHERE group_name = ?", name);
  });
  entries_.erase(name);
  publish_list();
}

void Groups::remove(std::string_view name) {
  const MutexLock lock(save_mutex_);
  const GroupPtr group = require(name);
  if (!entries_.at(group->name).absent_since) {
    fail(ErrorCode::conflict, "{} has a running member, which would create it again; stop it first",
         quote(name));
  }
  erase(group->name);
}

void Groups::remove_expired() {
  const MutexLock lock(save_mutex_);
  for (const GroupPtr& group : stored()) {
    const auto absent_since = entries_.at(group->name).absent_since;
    if (!absent_since) continue;
    const std::chrono::milliseconds limit(group->cursor.snapshot().expire_after_millis());
    if (limit.count() == 0 || -time_until(*absent_since) < limit) continue;
    erase(group->name);
    log(*storage_.options, LogLevel::warning,
        "consumer group {} was deleted with its backlog, because it had no member for {} ms",
        quote(group->name), limit.count());
  }
}

void Groups::on_appended(std::span<const BlockPtr> blocks) const {
  for (const auto all = list(); const auto& [name, group] : *all) group->cursor.on_appended(blocks);
}

}  // namespace busway::journal
