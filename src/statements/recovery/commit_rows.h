#pragma once

#include <optional>

#include "log/delta_log.h"

namespace silt {

struct CommitRows {
  int64_t added = 0;
  int64_t removed = 0;
  int64_t updated = 0;
};

/// What the commit `version` did to rows, by its files' statistics and its metrics. Rows that it
/// only copied do not count. Empty if a file has no statistics.
std::optional<CommitRows> CountCommitRows(DeltaLog& log, Version version, const Actions& actions);

/// The rows that a commit says it moved unchanged from one file to another.
int64_t CopiedRows(const CommitInfo& info);

}  // namespace silt
