#pragma once

#include <set>
#include <string>
#include <vector>

#include "statements/recovery/row_diff.h"

namespace silt {

struct LaterCommit {
  Version version = 0;
  Actions actions;
  /// False if it has been undone by a still later REVERT or RESTORE, or does such undoing.
  bool stands = true;

  std::string operation() const { return actions.info ? actions.info->operation : ""; }
  /// "version 7 (UPDATE)".
  std::string Name() const;
};

/// The commits after `version` up to `latest`, oldest first.
std::vector<LaterCommit> ReadLaterCommits(DeltaLog& log, Version version, Version latest);

/// The version that a REVERT undid, or that a RESTORE went back to, if the commit says.
std::optional<Version> VersionParameter(const LaterCommit& commit);

/// The commit that `version` reverted, the one that this reverted, and so on.
std::set<Version> RevertedBy(DeltaLog& log, Version version);

/// Where the rows of some files have gone since.
struct Descent {
  struct Step {
    const LaterCommit* commit = nullptr;
    FileSwap files;
  };
  /// The commits that stand and may have changed some of the rows, with their files in the rows'
  /// partitions.
  std::vector<Step> changes;
  /// The files that may hold the rows at the end.
  std::vector<AddFile> files;
};

/// Follows the rows of `files`, which are in `start`, through the commits after it.
Descent FollowFiles(const Snapshot& start, const std::vector<AddFile>& files,
                    const std::vector<LaterCommit>& commits);

}  // namespace silt
