#include "statements/recovery/later_commits.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/format.h"
#include "data/partitioner.h"
#include "log/commit_file.h"

namespace silt {
namespace {

// From the newest back, so that a REVERT that was itself undone undoes nothing.
void MarkUndone(std::vector<LaterCommit>& commits, Version version) {
  for (LaterCommit& commit : std::views::reverse(commits)) {
    const std::optional<Version> target = VersionParameter(commit);
    if (!commit.stands || target < version || target >= commit.version) continue;
    const bool restores = commit.operation() == "RESTORE";
    if (!restores && target == version) continue;
    commit.stands = false;
    const Version first = restores ? *target + 1 : *target;
    for (Version undone = first; undone < (restores ? commit.version : first + 1); ++undone) {
      commits[undone - version - 1].stands = false;
    }
  }
}

/// The live files of some partitions, from commit to commit.
class PartitionReplay {
 public:
  PartitionReplay(const Snapshot& start, const std::vector<AddFile>& files)
      : table_(start.table()) {
    for (const AddFile& file : files) partitions_.insert(PartitionOf(table_, file));
    for (const FileIndex index : start.files().AllIndexes()) {
      AddFile file = start.files().Get(index);
      if (partitions_.contains(PartitionOf(table_, file))) {
        live_[KeyOf(file)] = std::move(file);
      }
    }
  }

  const std::map<std::string, AddFile>& live() const { return live_; }

  FileSwap Apply(const Actions& actions) {
    FileSwap swap;
    const auto take = [&](const FileAction& file) {
      auto node = live_.extract(KeyOf(file));
      if (node) swap.removed.push_back(std::move(node.mapped()));
    };
    std::ranges::for_each(actions.removes, take);
    for (const AddFile& file : actions.adds) {
      if (!partitions_.contains(PartitionOf(table_, file))) continue;
      take(file);
      swap.added.push_back(live_[KeyOf(file)] = file);
    }
    return swap;
  }

 private:
  const TableDefinition& table_;
  std::set<PartitionValues> partitions_;
  std::map<std::string, AddFile> live_;
};

}  // namespace

std::string LaterCommit::Name() const {
  return Format("version {}{}", version, operation().empty() ? "" : " (" + operation() + ")");
}

std::optional<Version> VersionParameter(const LaterCommit& commit) {
  if (commit.operation() != "REVERT" && commit.operation() != "RESTORE") return std::nullopt;
  const StringMap& parameters = commit.actions.info->parameters;
  const auto version = parameters.find("version");
  return version == parameters.end() ? std::nullopt : ParseNumber<Version>(version->second);
}

std::set<Version> RevertedBy(DeltaLog& log, Version version) {
  std::set<Version> versions;
  while (log.runtime().storage->Stat(log.CommitPath(version))) {
    const LaterCommit commit = {version, {.info = ReadCommitInfo(log.folder(), version)}};
    const std::optional<Version> target = VersionParameter(commit);
    if (commit.operation() != "REVERT" || !target || *target >= version) break;
    versions.insert(version = *target);
  }
  return versions;
}

std::vector<LaterCommit> ReadLaterCommits(DeltaLog& log, Version version, Version latest) {
  std::vector<LaterCommit> commits(latest - version);
  ParallelFor(commits.size(), log.folder().ReadThreads(0), [&](size_t i) {
    commits[i].version = version + 1 + static_cast<Version>(i);
    commits[i].actions = log.ReadCommit(commits[i].version);
  });
  MarkUndone(commits, version);
  return commits;
}

Descent FollowFiles(const Snapshot& start, const std::vector<AddFile>& files,
                    const std::vector<LaterCommit>& commits) {
  std::set<std::string> heirs;
  for (const AddFile& file : files) heirs.insert(KeyOf(file));
  const auto is_heir = [&](const AddFile& file) { return heirs.contains(KeyOf(file)); };
  PartitionReplay replay(start, files);
  Descent lineage;
  for (const LaterCommit& commit : commits) {
    FileSwap swap = replay.Apply(commit.actions);
    const bool touches = std::ranges::any_of(swap.removed, is_heir);
    // A REVERT may put some of the rows back in a file of their own.
    if (!touches && commit.operation() != "REVERT") continue;
    for (const AddFile& file : swap.added) heirs.insert(KeyOf(file));
    if (commit.stands && touches &&
        std::ranges::any_of(commit.actions.removes, &RemoveFile::data_change)) {
      lineage.changes.push_back({&commit, std::move(swap)});
    }
  }
  for (const auto& [path, file] : replay.live()) {
    if (heirs.contains(path)) lineage.files.push_back(file);
  }
  return lineage;
}

}  // namespace silt
