#pragma once

#include <optional>
#include <vector>

#include "data/lineage.h"
#include "data/write_context.h"
#include "log/snapshot.h"

// Moves staged work from one version of a table to a later one, row by row.
namespace silt {

/// How the rows of a table differ between two versions. An updated or moved row is in both lists.
struct RowDelta {
  struct Gone {
    AddFile file;                ///< As the earlier version has it.
    std::optional<RowSet> rows;  ///< Empty: all of them.
    /// The transaction has changed, deleted or moved some of them too.
    bool was_changed = false;
  };
  std::vector<Gone> gone;
  std::vector<AddFile> added;
};

/// Compares `before` with what `winners`, the commits that follow it, make of it. Makes the removes
/// and deletion vectors in `staged` fit the result, and marks in the context's lineage what was
/// made from the rows that are gone.
RowDelta Restage(const WriteContext& context, const Snapshot& before,
                 const std::vector<Actions>& winners, Actions& staged);

/// Takes the rows that the lineage has marked out of the new files in `staged`, and deletes the
/// files that are then no longer needed. Returns whether there were any.
bool DropWithdrawnRows(const WriteContext& context, Actions& staged);

/// Deletes the files written through `context` that `staged` does not name.
void DeleteUnusedFiles(const WriteContext& context, const Actions& staged);

}  // namespace silt
