#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/log_folder.h"
#include "log/snapshot.h"

// Deleting a table frees the names in its log, where a writer that has not noticed could still put
// a file, maybe into the next table of that folder. Three rules prevent that:
//
// - A drop first commits a "last commit", which no reader or writer gets past, and deletes it last.
// - On a disk, a writer looks at the log once its temporary file exists. The drop deletes such
//   files before it frees any name, so they cannot be linked any more.
// - Elsewhere a look at the log holds for kLeaseMs, and the drop waits for that long. A writer
//   whose request took longer looks again, and takes back what it wrote.
namespace silt {

inline constexpr int64_t kLeaseMs = 2000;

/// Whether `actions` are those of a last commit.
bool EndsTable(const Actions& actions);
/// Whether the newest commit of `listing` is a last commit.
bool IsBeingDropped(const LogFolder& folder, const LogListing& listing);
Error TableDropped(const LogFolder& folder);

/// The right to change files in the log that `snapshot` came from.
class LogLease {
 public:
  /// `looked_ms` is when a look began that found the table there, if there was one.
  explicit LogLease(const Snapshot& snapshot, std::optional<int64_t> looked_ms = std::nullopt)
      : snapshot_(snapshot), looked_ms_(looked_ms) {}

  /// Looks at the log, unless a remote one was looked at just now. Throws kNotFound if the table
  /// was dropped.
  void Renew();
  /// Renews the lease and calls `close`, which makes a file that was begun earlier appear as
  /// `path`. Not for commits.
  void Publish(const std::string& path, const std::function<void()>& close);
  /// Like Storage::Put.
  void Put(const std::string& path, std::string_view bytes);
  /// Deletes files of the log in their order, and returns how many.
  int64_t Delete(const std::vector<std::string>& paths);

 private:
  const Snapshot& snapshot_;
  std::optional<int64_t> looked_ms_;
};

/// Whether a table in `folder` can have been dropped, unnoticed, since a look at `looked_ms`.
bool HasLeaseExpired(const LogFolder& folder, int64_t looked_ms);

/// For a commit that holds `text` and was put after `base` too late. If it has landed outside
/// `base`'s table, undoes it and returns true.
bool RetractIfStray(const Snapshot& base, const std::string& text);

struct DeletedFiles {
  int64_t files = 0;
  int64_t size_bytes = 0;

  void operator+=(const DeletedFiles& more) {
    files += more.files;
    size_bytes += more.size_bytes;
  }
};

/// Ends the table with a last commit, unless it has one, and returns whether it has one now.
/// `is_wanted` is asked between each look at the log and the put that follows.
bool EndTable(const LogFolder& folder, const std::function<bool()>& is_wanted);
/// Deletes all in the folder of a table that has ended, and nothing otherwise. Others may be doing
/// the same. Follows no link below `root`.
DeletedFiles DeleteEndedTable(const LogFolder& folder, const std::string& root);

/// Like Storage::Delete, but throws if a file is left.
void DeleteAll(Storage& storage, const std::string& root, const std::vector<std::string>& paths);

}  // namespace silt
