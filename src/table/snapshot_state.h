#pragma once

#include "base/resources.h"
#include "log/delta_log.h"
#include "silt/table.h"

namespace silt {

struct TableSnapshot::State {
  std::shared_ptr<DeltaLog> log;
  Resources resources;
  SnapshotPtr snapshot;
};

}  // namespace silt
