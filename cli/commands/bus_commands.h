#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/backends/dead_letters.h"
#include "cli/backends/publisher.h"
#include "cli/common/bus_or_service.h"
#include "cli/common/output.h"

// The commands that work on a bus. `pub`, `sub`, `find`, `status` and `dlq` work on a service too.
// Each is in the file of its name, and throws on failure.
namespace busway::cli {

void demo(const Target& target);

struct PubArguments {
  std::vector<std::string> files;
  EventDefaults defaults;
  /// Either of these schedules the events.
  std::optional<std::string> at;
  std::optional<std::string> after;
};
void pub(const Target& target, const PubArguments& arguments);

struct CancelArguments {
  std::vector<std::string> ids;
  std::string tenant;
};
void cancel(const Target& target, const CancelArguments& arguments, const OutputOptions& output);

struct SubArguments {
  std::vector<std::string> channels;
  std::string group;
  std::string tenant;
  std::string from;
  /// "by-key", "none", or empty to leave the group as it is.
  std::string order;
  bool from_start = false;
  bool exclusive = false;
  bool join = false;
  std::optional<std::uint64_t> count;
};
void sub(const Target& target, const SubArguments& arguments);

struct FindArguments {
  std::string id;
  /// If this is set, `id` is that of a CloudEvent from this source.
  std::string source;
};
void find(const Target& target, const FindArguments& arguments, const OutputOptions& output);

struct PeekArguments {
  std::string group;
  std::size_t count = 10;
};
void peek(const Target& target, const PeekArguments& arguments);

struct StatusArguments {
  std::optional<std::uint64_t> resize;
  std::optional<std::uint64_t> resize_dead;
  std::optional<std::uint64_t> resize_scheduled;
  std::optional<std::uint64_t> resize_parked;
  /// A duration, or "unlimited".
  std::string history;
  /// "on", "off", or empty to leave it as it is.
  std::string compression;
  bool encrypt = false;
};
void status(const Target& target, const StatusArguments& arguments, const OutputOptions& output);

// busway subscribers
void list_groups(const Target& target, const OutputOptions& output);
void delete_group(const Target& target, const std::string& group, const OutputOptions& output);
void skip_backlog(const Target& target, const std::string& group, const OutputOptions& output);
void drop_channel(const Target& target, const std::string& group, const std::string& channel,
                  const OutputOptions& output);
struct RewindArguments {
  std::string group;
  /// A time, a sequence or "oldest".
  std::string to;
  bool dry_run = false;
};
void rewind_group(const Target& target, const RewindArguments& arguments,
                  const OutputOptions& output);

// busway subscribers parked, retry and dead-letter, in parked_keys.cc
struct ParkedKeyArguments {
  std::string group;
  std::string key;
};
void list_parked_keys(const Target& target, const std::string& group, const OutputOptions& output);
void retry_parked_key(const Target& target, const ParkedKeyArguments& arguments,
                      const OutputOptions& output);
void dead_letter_parked_key(const Target& target, const ParkedKeyArguments& arguments,
                            const OutputOptions& output);

// busway dlq
void list_dead_letters(const Target& target, const DlqArguments& arguments,
                       const OutputOptions& output);
void redrive_dead_letters(const Target& target, const DlqArguments& arguments,
                          const OutputOptions& output);
void purge_dead_letters(const Target& target, const DlqArguments& arguments,
                        const OutputOptions& output);

}  // namespace busway::cli
