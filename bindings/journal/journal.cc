#include "bindings/journal/journal.h"

#include <filesystem>

#include "base/thread.h"
#include "bus/delivery/log.h"
#include "bus/delivery/service_hooks.h"

namespace busway::journal {
namespace {

using namespace std::chrono_literals;

// A crash repeats what was handled in about this time.
constexpr auto checkpoint_interval = 200ms;
constexpr auto age_check_interval = 1s;

struct OpenJournals {
  Mutex mutex;
  std::map<std::filesystem::path, std::weak_ptr<Journal>> by_folder GUARDED_BY(mutex);
};

// Never destroyed: a bus may be a static.
OpenJournals& open_journals() {
  static auto* const instance = new OpenJournals;
  return *instance;
}

std::filesystem::path real_path(const std::string& folder) {
  std::error_code missing;
  return std::filesystem::canonical(folder, missing);
}

// Logs a failure of background work once for as long as it lasts.
template <class Work>
void attempt(const BusOptions& options, std::string_view what, std::string& last_failure,
             Work work) {
  try {
    work();
    last_failure.clear();
  } catch (const Error& error) {
    if (std::exchange(last_failure, error.what()) != error.what())
      log(options, LogLevel::warning, "the journal cannot {} for now: {}", what, error.what());
  }
}

}  // namespace

std::string folder_of(std::string_view address) {
  constexpr std::string_view scheme = "file://";
  const std::string_view path = address.starts_with(scheme) ? address.substr(scheme.size()) : "";
  if ((!path.starts_with('/') && !path.starts_with("./") && !path.starts_with("../")) ||
      path.contains('\0')) {
    refuse("write a folder as file:///var/lib/shop/bus, or as file://./bus for a relative path");
  }
  return std::filesystem::absolute(path);
}

bool Journal::exists_in(const std::string& folder) {
  std::error_code error;
  const bool exists = std::filesystem::exists(std::filesystem::path(folder) / journal_file, error);
  if (error) {
    fail(ErrorCode::unavailable, "cannot read the folder {}: {}", printable(folder),
         error.message());
  }
  return exists;
}

std::shared_ptr<Journal> Journal::open(const std::string& folder,
                                       const std::shared_ptr<const BusOptions>& options) {
  auto journal = std::make_shared<Journal>(folder, options, sqlite::Access::read_write);
  const records::Settings settings = journal->storage.settings();
  check_encoding(*options, *journal->storage.codec, {settings.compress(), settings.key_id()},
                 "the journal in " + printable(folder));
  if (journal->storage.database.is_writable()) journal->dead_letters.remove_orphans();
  journal->checkpoints_ =
      start_thread("busway-progress", std::bind_front(&Journal::store_checkpoints, journal.get()));
  journal->trimming_ =
      start_thread("busway-journal", std::bind_front(&Journal::trim_when_due, journal.get()));
  OpenJournals& open = open_journals();
  const MutexLock lock(open.mutex);
  std::erase_if(open.by_folder, [](const auto& entry) { return entry.second.expired(); });
  open.by_folder[real_path(folder)] = journal;
  return journal;
}

std::shared_ptr<Journal> Journal::find_open(const std::string& folder) {
  OpenJournals& open = open_journals();
  const MutexLock lock(open.mutex);
  const auto found = open.by_folder.find(real_path(folder));
  return found == open.by_folder.end() ? nullptr : found->second.lock();
}

Journal::Journal(const std::string& folder, std::shared_ptr<const BusOptions> options,
                 sqlite::Access access)
    : storage(folder, std::move(options), access),
      appender(storage, blocks, groups, retention, [this] {
        const MutexLock lock(mutex_);
        is_trim_due_ = true;
        crowded_.notify_one();
      }) {}

void Journal::resend(const DeadLetter& dead_letter) {
  const std::optional<Event>& event = dead_letter.event;
  if (!event) refuse("the dead letter {} has no event that can be read", dead_letter.id);
  const GroupPtr group = groups.find(dead_letter.subscriber);
  const records::Group record = group ? group->cursor.snapshot() : records::Group();
  if (unread_from(record, event->type()) == never ||
      (!record.tenant().empty() && record.tenant() != event->tenant())) {
    fail(ErrorCode::not_found, "no subscriber {} takes {} now, so its dead letter stays",
         quote(dead_letter.subscriber), event->type());
  }
  appender.send_to(dead_letter.subscriber, *event);
}

void Journal::admit(Admission admission) {
  schedule.admit(admission);
  appender.admit(admission);
}

void Journal::store_checkpoints(const std::stop_token& stop) {
  for (std::string last_failure; sleep_until(deadline_after(checkpoint_interval), stop);) {
    attempt(*storage.options, "store checkpoints", last_failure, [&] {
      groups.save_all();
      groups.remove_expired();
    });
  }
}

void Journal::trim_when_due(const std::stop_token& stop) {
  // The pause bounds the work while a backlog keeps the journal crowded.
  for (std::string last_failure; sleep_until(deadline_after(20ms), stop);) {
    {
      MutexLock lock(mutex_);
      crowded_.wait_for(lock, stop, age_check_interval,
                        [&]() REQUIRES(mutex_) { return std::exchange(is_trim_due_, false); });
    }
    attempt(*storage.options, "be trimmed", last_failure, [&] {
      retention.trim(retention.is_crowded() ? storage.max_bytes() / 2 : never, stop);
    });
  }
}

}  // namespace busway::journal
