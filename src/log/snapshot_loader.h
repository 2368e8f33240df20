#pragma once

#include <optional>
#include <string>
#include <vector>

#include "log/snapshot_state.h"

namespace silt {

/// Builds a version, by default the newest, from the newest checkpoint that is sound. Null if
/// there is no table.
SnapshotPtr LoadSnapshot(const LogFolder& folder, std::optional<Version> version);

/// Builds `version` from `checkpoint` and the commits after it, or with none from the commits
/// alone. Damage to the checkpoint is never bypassed: it is all read at once, and kDamaged thrown.
SnapshotPtr LoadSnapshotFrom(const LogFolder& folder, const LogListing& listing,
                             const CheckpointFiles* checkpoint, Version version);

/// The adds or removes of `version` of the table `table_id`, with all their details in memory.
FileRuns LoadSoundFiles(const LogFolder& folder, Version version, const std::string& table_id,
                        ActionKind kind);

/// A commit that follows some snapshot.
struct NewCommit {
  Version version = 0;
  std::string text;
  std::optional<Anchor> anchor;
};

/// The commits after `base` up to the newest, without listing a local log. Empty if the log does
/// not simply go on from `base`: it was replaced, has been cleaned up past it, or has a gap.
std::optional<std::vector<NewCommit>> ReadCommitsAfter(const Snapshot& base);
/// A quicker look, which misses gaps: whether a local log still holds `base`, and no next commit.
bool IsPlainlyNewest(const Snapshot& base);
/// `commits` are all those that follow `base`, up to any version.
SnapshotPtr Advance(const SnapshotPtr& base, const std::vector<NewCommit>& commits);

/// For a commit that exists and holds `text`. Empty on a remote store, where it would cost a
/// request; the next listing then tells.
std::optional<Anchor> LocalAnchor(const LogFolder& folder, Version version, std::string_view text);

}  // namespace silt
