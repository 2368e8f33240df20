#pragma once

#include <cstdint>

#include "log/delta_log.h"

namespace silt {

/// Deletes the log files that no version needs which was current at any time within `latest`'s
/// delta.logRetentionDuration. Returns how many.
int64_t CleanUpLog(DeltaLog& log, const Snapshot& latest);
/// The same, but without a listing while nothing has expired since the last call for `log`.
int64_t CleanUpLogIfDue(DeltaLog& log, const Snapshot& latest);

/// Log files modified at or before this time have expired.
int64_t LogCutoffMs(const TableDefinition& table, int64_t now_ms);

}  // namespace silt
