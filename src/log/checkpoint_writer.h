#pragma once

#include "log/checksum.h"
#include "log/delta_log.h"
#include "log/dropping.h"

namespace silt {

/// Publishes a checkpoint of `snapshot` in the form that its properties ask for, then
/// _last_checkpoint. Streams the file list. A failure leaves neither changed. Returns what it
/// counted on the way.
TableTotals WriteCheckpoint(DeltaLog& log, const Snapshot& snapshot);

class Checkpoint;

/// Publishes a V2 checkpoint again under the classic name, where clients that do not know the
/// feature find the protocol and refuse the table.
void WriteClassicNamedCopy(const LogFolder& folder, const Checkpoint& checkpoint, LogLease& lease);

}  // namespace silt
