#pragma once

#include <string>
#include <vector>

#include "base/resources.h"
#include "log/delta_log.h"

namespace silt {

struct LogReport {
  int64_t commits = 0;
  int64_t checkpoints = 0;
  int64_t checksums = 0;
  /// Each names a file.
  std::vector<std::string> problems;
};

/// Replays the whole log, and compares every checkpoint and checksum with the result.
LogReport VerifyLog(DeltaLog& log, const Resources& resources);

/// Runs `check`, and returns the cause of the damage or the broken rule that it throws for.
std::optional<std::string> ProblemIn(const std::function<void()>& check);

}  // namespace silt
