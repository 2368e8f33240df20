#include "statements/recovery/commit_rows.h"

#include <algorithm>
#include <map>

namespace silt {
namespace {

/// The first of these metrics that the commit has. Spark and delta-rs name them differently.
int64_t Metric(const CommitInfo& info, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto found = info.metrics.find(name);
    if (found != info.metrics.end()) return ParseNumber<int64_t>(found->second).value_or(0);
  }
  return 0;
}

/// The live rows of each file, for removes that do not say. Empty if the version is gone.
std::map<std::string, std::optional<int64_t>> RowsByFile(DeltaLog& log, Version version) {
  std::map<std::string, std::optional<int64_t>> rows;
  try {
    const SnapshotPtr snapshot = log.At(version);
    const FileList& files = snapshot->files();
    for (const FileIndex index : files.AllIndexes()) {
      rows.emplace(files.path(index), files.live_rows(index));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNoSuchVersion) throw;
  }
  return rows;
}

}  // namespace

int64_t CopiedRows(const CommitInfo& info) {
  return Metric(
      info, {"numCopiedRows", "numTargetRowsCopied", "num_copied_rows", "num_target_rows_copied"});
}

std::optional<CommitRows> CountCommitRows(DeltaLog& log, Version version, const Actions& actions) {
  const CommitInfo info = actions.info.value_or(CommitInfo());
  if (info.operation == "REVERT") {
    return CommitRows{Metric(info, {"numInsertedRows"}), Metric(info, {"numDeletedRows"})};
  }
  // By path, so that a file that only got another deletion vector counts by the difference.
  std::map<std::string_view, int64_t> change;
  for (const AddFile& file : actions.adds) {
    if (!file.data_change) continue;
    const std::optional<int64_t> rows = file.LiveRows();
    if (!rows) return std::nullopt;
    change[file.path] += *rows;
  }
  std::map<std::string, std::optional<int64_t>> before;
  for (const RemoveFile& file : actions.removes) {
    if (!file.data_change) continue;
    std::optional<int64_t> rows = file.LiveRows();
    if (!rows && before.empty()) before = RowsByFile(log, version - 1);
    if (!rows) rows = before[file.path];
    if (!rows) return std::nullopt;
    change[file.path] -= *rows;
  }
  CommitRows counts;
  for (const auto& [path, rows] : change) {
    (rows > 0 ? counts.added : counts.removed) += std::abs(rows);
  }
  counts.updated = Metric(info, {"numUpdatedRows", "numTargetRowsUpdated", "num_updated_rows",
                                 "num_target_rows_updated"});
  // Rows that were copied or updated left one file and entered another.
  const int64_t moved = std::min({CopiedRows(info) + counts.updated, counts.added, counts.removed});
  counts.added -= moved;
  counts.removed -= moved;
  return counts;
}

}  // namespace silt
