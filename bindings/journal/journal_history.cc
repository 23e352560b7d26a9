#include "bindings/journal/journal_history.h"

#include "base/pattern.h"
#include "base/stored_record.h"

namespace busway::journal {
namespace {

class JournalPosition final : public GroupPosition {
 public:
  JournalPosition(Journal& journal, GroupPtr group)
      : journal_(journal), group_(std::move(group)), record_(group_->cursor.snapshot()) {
    tenant = record_.tenant();
    for (const auto& listed : record_.channels()) channels.push_back(listed.pattern());
    first_pending = journal::first_pending(record_);
  }

  [[nodiscard]] bool was_owed(const HistoryEntry& entry) const override {
    return std::ranges::any_of(record_.channels(), [&](const auto& listed) {
      return listed.owed_from() <= entry.sequence && matches(listed.pattern(), entry.event.type());
    });
  }

  bool is_pending(const HistoryEntry& entry) override {
    return journal::is_pending(record_, entry.sequence, entry.event.type());
  }

  void for_each_parked(const std::function<void(ParkedEvent)>& visit) override {
    group_->parking.scan(visit);
  }

  [[nodiscard]] std::optional<std::uint64_t> rewind_start(std::uint64_t sequence) const override {
    return sequence;
  }

  void rewind(std::uint64_t sequence) override {
    const std::unique_lock no_trimming = journal_.groups.hold_channels();
    group_->cursor.update([&](records::Group& record) { rewind_to(record, sequence); });
    journal_.groups.save(*group_);
  }

 private:
  Journal& journal_;
  const GroupPtr group_;
  const records::Group record_;
};

class JournalHistory final : public StoredHistory {
 public:
  explicit JournalHistory(std::shared_ptr<Journal> journal) : journal_(std::move(journal)) {}

  void scan(std::uint64_t from, const std::vector<std::string>& channels,
            const std::function<bool(const HistoryEntry&)>& visit) override {
    const auto has_channel = [&](const Block& block) {
      return std::ranges::any_of(block.header.channels(), [&](const auto& channel) {
        return matches_any(channels, channel.name());
      });
    };
    for_each_block(from, has_channel, [&](const Block& block) {
      if (block.data.empty() || !block.damage.empty()) return true;
      const Time stored = from_unix_nanos(block.header.stored_unix_nanos());
      for (BlockReader reader(block); reader.next();) {
        if (reader.sequence() >= from &&
            !visit({reader.event(), reader.sequence(), 0, stored, block.header.recipient()}))
          return false;
      }
      return true;
    });
  }

  [[nodiscard]] std::uint64_t last() const override { return last_; }

  // Trimming keeps the events that a group has pending, so there can be gaps after the oldest.
  std::uint64_t first_untrimmed() override {
    std::uint64_t first = 1;
    std::uint64_t next = 1;
    const auto only_headers = [](const Block&) { return false; };
    for_each_block(1, only_headers, [&](const Block& block) {
      if (block.header.first() > next) first = block.header.first();
      next = block.header.last() + 1;
      if (block.event_count() < next - block.header.first()) first = next;
      return true;
    });
    return next > last_ ? first : last_ + 1;
  }

  std::uint64_t sequence_at(Time time) override {
    return journal_->blocks.first_since(unix_nanos(time));
  }

  std::vector<std::string> groups() override {
    std::vector<std::string> names;
    for (const GroupPtr& group : journal_->groups.stored()) names.push_back(group->name);
    return names;
  }

  std::unique_ptr<GroupPosition> position_of(std::string_view group) override {
    return std::make_unique<JournalPosition>(*journal_, journal_->groups.require(group));
  }

 private:
  void for_each_block(std::uint64_t from, const BlockStore::NeedsData& needs_data,
                      const std::function<bool(const Block&)>& visit) {
    while (from <= last_) {
      const std::vector<BlockPtr> blocks = journal_->blocks.read_stored(from, needs_data);
      if (blocks.empty()) return;
      for (const BlockPtr& block : blocks) {
        if (block->header.first() > last_ || !visit(*block)) return;
      }
      from = blocks.back()->header.last() + 1;
    }
  }

  const std::shared_ptr<Journal> journal_;
  const std::uint64_t last_ = journal_->blocks.last();
};

}  // namespace

std::unique_ptr<StoredHistory> open_history(std::shared_ptr<Journal> journal) {
  return std::make_unique<JournalHistory>(std::move(journal));
}

}  // namespace busway::journal
