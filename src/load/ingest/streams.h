#pragma once

#include <string>

#include "exec/context.h"

namespace silt {

/// What the application id of each file that COPY INTO has loaded into `table` starts with.
std::string CopiedFilePrefix(const TableDefinition& table);

/// For a statement that takes the table from `now` back to `restored`, or replaces it if that is
/// null. Names the streams whose rows go while their positions stay, so that no run brings them
/// back. It says "would discard" if `outcome` has no commit: in a dry run, or before COMMIT.
void WarnOfStreams(const Context& context, const Snapshot& now, const Snapshot* restored,
                   Outcome& outcome);

}  // namespace silt
