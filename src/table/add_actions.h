#pragma once

#include "base/batches.h"
#include "log/snapshot.h"

namespace silt {

/// A row for each file of `snapshot`: path, size_bytes, modification_time and num_records, then the
/// structs null_count, min, max and partition, by logical name, where the table has such columns.
BatchReader ReadAddActions(const SnapshotPtr& snapshot);

}  // namespace silt
