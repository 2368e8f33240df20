#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "log/snapshot.h"
#include "protocol/predicate.h"

namespace silt {

/// What a transaction's result depends on.
struct ReadSet {
  std::vector<Predicate> predicates;
  std::set<std::string> app_ids;
  /// As Operation::brings_back_files.
  bool brings_back_files = false;
};

/// Whether `actions` move rows between files and do nothing else, as a compaction does.
bool OnlyRearranges(const Actions& actions);

/// Decides whether a transaction can go after commits that it did not see.
class ConflictChecker {
 public:
  /// `base` is null for a transaction that creates the table. The arguments must outlive this.
  ConflictChecker(std::string location, SnapshotPtr base, const ReadSet& reads, const Actions& ours,
                  Isolation isolation);

  /// Call for each winner, in order. Throws CommitConflict.
  void Check(Version version, const Actions& winner);
  /// The same for a transaction that will take over the winner's files and identity marks.
  void CheckForRebase(Version version, const Actions& winner);

 private:
  void CheckDependencies(Version version, const Actions& winner, bool takes_over_marks);
  void CheckProtocol(const Protocol& winner) const;
  void CheckTableActions(const Actions& winner, bool takes_over_marks) const;
  void CheckAdds(const Actions& winner);
  void CheckRemovesAgainstReads(const Actions& winner);
  void CheckSameFiles(const Actions& winner);
  /// The paths of those of `files` that may hold a row that the transaction reads.
  std::vector<std::string> MatchingPaths(const FileList& files) const;
  [[noreturn]] void Fail(ConflictKind kind, std::string_view what) const;

  std::string location_;
  SnapshotPtr base_;
  const ReadSet& reads_;
  const Actions& ours_;
  Isolation isolation_;
  /// Of the winner being checked.
  Version version_ = 0;
  std::string operation_;
  /// A file that the transaction would have read, from a blind append that counts as later.
  std::optional<std::string> missed_path_;
  /// By PathKey, once needed.
  std::optional<std::unordered_set<std::string>> read_paths_;
  std::optional<std::unordered_set<std::string>> touched_paths_;
};

}  // namespace silt
