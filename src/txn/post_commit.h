#pragma once

#include "txn/commit.h"

namespace silt {

/// The work that follows a commit on top of `previous`: checkpoint, checksum and log clean-up,
/// where they are due. None can fail the commit; a failure becomes one of its warnings.
/// `only_new_files` says that the commit did no more to the file list than add files that it wrote.
void RunPostCommitHooks(const PreparedCommit& commit, const CommitOptions& options,
                        const SnapshotPtr& previous, bool only_new_files, Committed& committed);

}  // namespace silt
