#pragma once

#include <optional>
#include <vector>

#include "log/delta_log.h"

namespace silt {

struct CommitTime {
  Version version = 0;
  /// The in-commit timestamp where enabled, else the file's, adjusted to rise with the version.
  int64_t time_ms = 0;
};

struct HistoryEntry : CommitTime {
  CommitInfo info;
};

inline constexpr const char* kTimestampsSinceVersionKey =
    "delta.inCommitTimestampEnablementVersion";
inline constexpr const char* kTimestampsSinceTimeKey = "delta.inCommitTimestampEnablementTimestamp";

/// The adjusted modification times of the listed commits, oldest first.
std::vector<CommitTime> FileTimes(const LogListing& listing);
/// The first version whose time is its in-commit timestamp; empty if `latest` has them off.
std::optional<Version> FirstTimestampedVersion(const TableDefinition& latest);
/// Throws kDamaged if `info`, which is that of `version`, has none.
int64_t InCommitTimestamp(const LogFolder& folder, Version version, const CommitInfo& info);

/// Every commit that the log still holds, oldest first.
std::vector<CommitTime> CommitTimes(DeltaLog& log);
/// Newest first, from the version `last` or else the latest.
std::vector<HistoryEntry> ReadHistory(DeltaLog& log, std::optional<int64_t> limit,
                                      std::optional<Version> last = std::nullopt);
/// The oldest version whose snapshot can still be built.
Version EarliestVersion(DeltaLog& log);
/// The last version committed at or before `time_ms`. Throws kNoSuchVersion for a time before the
/// earliest version, or one after both the clock and the last commit.
Version VersionAt(DeltaLog& log, int64_t time_ms);

}  // namespace silt
