#pragma once

#include "bindings/journal/stored_dead_letters.h"
#include "bindings/journal/stored_schedule.h"

namespace busway::journal {

/// The folder that a `file://` address names, as an absolute path. Throws Error.
std::string folder_of(std::string_view address);

/// What an in-process bus keeps in a folder. It wires the other classes of this folder together,
/// and each member may use those that are declared before it.
class Journal {
 public:
  /// Opens it for a bus: checkpoints are stored, and events are trimmed and released when they are
  /// due. Throws Error.
  static std::shared_ptr<Journal> open(const std::string& folder,
                                       const std::shared_ptr<const BusOptions>& options);
  /// The journal that a bus of this process has open in the folder, or null.
  static std::shared_ptr<Journal> find_open(const std::string& folder);
  [[nodiscard]] static bool exists_in(const std::string& folder);

  /// Opens it to look at it or to change it. Nothing happens by itself. Throws Error.
  Journal(const std::string& folder, std::shared_ptr<const BusOptions> options,
          sqlite::Access access);

  /// As Binding::resend.
  void resend(const DeadLetter& dead_letter);
  void admit(Admission admission);

 private:
  void store_checkpoints(const std::stop_token& stop);
  void trim_when_due(const std::stop_token& stop);

  Mutex mutex_;
  std::condition_variable_any crowded_;
  bool is_trim_due_ GUARDED_BY(mutex_) = false;

 public:
  Storage storage;
  BlockStore blocks{storage};
  Groups groups{storage, blocks};
  StoredDeadLetters dead_letters{storage};
  Retention retention{storage, blocks, groups};
  Appender appender;
  StoredSchedule schedule{storage, appender};

 private:
  std::jthread checkpoints_;
  std::jthread trimming_;
};

}  // namespace busway::journal
