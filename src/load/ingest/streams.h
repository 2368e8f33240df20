#pragma once

#include <string>

#include "exec/context.h"

namespace silt {

/// What the application id of each file that COPY INTO has loaded into `table` starts with.
std::string CopiedFilePrefix(const TableDefinition& table);

/// Whether COPY INTO has loaded a file into `table` that it has not loaded into `other`.
bool HasCopiedOtherFiles(const Snapshot& table, const Snapshot& other);

/// Gives the transaction's table the positions that `source` has, and forgets those of any other
/// ingest.
void AdoptPositions(const Snapshot& source, Transaction& transaction);

/// For a statement that takes the table from `now` back to `restored`, or replaces it if that is
/// null. Names the streams whose rows go while their positions stay, so that no run brings them
/// back. It says "would discard" if `outcome` has no commit: in a dry run, or before COMMIT.
void WarnOfStreams(const Context& context, const Snapshot& now, const Snapshot* restored,
                   Outcome& outcome);

}  // namespace silt
