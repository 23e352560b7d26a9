#pragma once

#include <limits>
#include <string_view>

#include "bindings/journal/journal_records.pb.h"

// Which events a consumer group has yet to settle, according to its record. Those are *pending*.

namespace busway::journal {

/// Later than every sequence. SQLite can hold it.
inline constexpr std::uint64_t never = std::numeric_limits<std::int64_t>::max();

/// The sequence from which the channel's events are owed and unread, or `never`.
std::uint64_t unread_from(const records::Group& group, std::string_view channel);
/// No event before this sequence is pending.
std::uint64_t first_pending(const records::Group& group);
/// How many of the sequences from `first` to `last` are unfinished.
std::size_t count_unfinished(const records::Group& group, std::uint64_t first, std::uint64_t last);
bool is_pending(const records::Group& group, std::uint64_t sequence, std::string_view channel);

/// The group is owed the pattern's events from the sequence on. Returns false if it had the
/// pattern.
bool add_channel(records::Group& group, const std::string& pattern, std::uint64_t from);
/// The patterns that remain keep their backlog. Throws `not_found`.
void drop_channel(records::Group& group, std::string_view pattern);
/// No event before the sequence is pending any more.
void skip_to(records::Group& group, std::uint64_t sequence);
/// Every event of the group's channels is pending from the sequence on.
void rewind_to(records::Group& group, std::uint64_t sequence);

}  // namespace busway::journal
