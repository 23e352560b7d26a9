#pragma once

#include <cstdint>
#include <string>

// Faults of the disk under every SQLite database that this process opens from now on. They wrap
// SQLite's default VFS.
namespace busway::rig {

/// While it is set, every write fails as on a full disk.
void set_disk_full(bool is_full);

/// Keeps a second copy of each database file, with only what a power cut would leave: the writes
/// that were synced, and a random few of the others. Without `honours_sync`, nothing is left.
void keep_what_survives_power_cut(std::uint64_t seed, bool honours_sync = true);

/// After that process was killed: replaces the folder's database files with those copies.
void apply_power_cut(const std::string& folder);

}  // namespace busway::rig
