#include "txn/conflicts.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "log/file_columns.h"
#include "protocol/features.h"
#include "txn/row_ids.h"

namespace silt {
namespace {

/// The high-water marks of the identity columns by name, and the metadata without them.
std::pair<std::map<std::string, int64_t>, Metadata> SplitIdentityMarks(Metadata metadata) {
  std::map<std::string, int64_t> marks;
  for (Field& column : metadata.schema) {
    std::optional<IdentitySpec> identity = column.identity();
    if (!identity) continue;
    if (identity->high_water_mark) marks[column.name] = *identity->high_water_mark;
    identity->high_water_mark = 0;
    column.set_identity(*identity);
  }
  return {std::move(marks), std::move(metadata)};
}

}  // namespace

bool OnlyRearranges(const Actions& actions) {
  const auto is_row_tracking = [](const DomainMetadata& domain) {
    return domain.domain == kRowTrackingDomain;
  };
  return !(actions.adds.empty() && actions.removes.empty()) && !actions.metadata &&
         !actions.protocol && actions.transactions.empty() && actions.change_files.empty() &&
         std::ranges::none_of(actions.adds, &AddFile::data_change) &&
         std::ranges::none_of(actions.removes, &RemoveFile::data_change) &&
         std::ranges::all_of(actions.domains, is_row_tracking);
}

ConflictChecker::ConflictChecker(std::string location, SnapshotPtr base, const ReadSet& reads,
                                 const Actions& ours, Isolation isolation)
    : location_(std::move(location)),
      base_(std::move(base)),
      reads_(reads),
      ours_(ours),
      isolation_(isolation) {}

void ConflictChecker::Check(Version version, const Actions& winner) {
  CheckDependencies(version, winner, /*takes_over_marks=*/false);
  CheckSameFiles(winner);
}

void ConflictChecker::CheckForRebase(Version version, const Actions& winner) {
  CheckDependencies(version, winner, /*takes_over_marks=*/true);
}

void ConflictChecker::CheckDependencies(Version version, const Actions& winner,
                                        bool takes_over_marks) {
  version_ = version;
  operation_ = winner.info ? winner.info->operation : "";
  CheckTableActions(winner, takes_over_marks);
  CheckAdds(winner);
  CheckRemovesAgainstReads(winner);
}

void ConflictChecker::CheckProtocol(const Protocol& winner) const {
  const Protocol& known = base_->table().protocol;
  const auto is_kept = [&](const std::string& feature) { return Supports(winner, feature); };
  // Our files were written without the columns that this feature asks for.
  constexpr std::string_view kChangesFiles = "materializePartitionColumns";
  if (ours_.protocol || !std::ranges::all_of(SupportedFeatures(known), is_kept) ||
      (Supports(winner, kChangesFiles) && !Supports(known, kChangesFiles))) {
    Fail(ConflictKind::kProtocolChanged, "changed the protocol");
  }
}

void ConflictChecker::CheckTableActions(const Actions& winner, bool takes_over_marks) const {
  if (!base_) Fail(ConflictKind::kProtocolChanged, "created the table");
  if (winner.protocol) CheckProtocol(*winner.protocol);
  if (winner.metadata) {
    // A winner that only gave out identity values is harmless, unless we would undo or repeat them.
    const auto [known_marks, known] = SplitIdentityMarks(base_->table().metadata);
    const auto [their_marks, theirs] = SplitIdentityMarks(*winner.metadata);
    if (theirs != known || their_marks == known_marks ||
        (ours_.metadata &&
         (!takes_over_marks || SplitIdentityMarks(*ours_.metadata).first != known_marks))) {
      Fail(ConflictKind::kMetadataChanged, "changed the schema or the properties");
    }
  }
  // A VACUUM leaves no action, so only its name in the log tells of it.
  if (reads_.brings_back_files && operation_.starts_with("VACUUM")) {
    Fail(ConflictKind::kConcurrentWrite, "may have deleted files that this transaction puts back");
  }
  for (const DomainMetadata& theirs : winner.domains) {
    if (theirs.domain != kRowTrackingDomain &&
        std::ranges::count(ours_.domains, theirs.domain, &DomainMetadata::domain) > 0) {
      Fail(ConflictKind::kConcurrentTransaction,
           Format("changed the metadata domain '{}'", theirs.domain));
    }
  }
  for (const SetTransaction& theirs : winner.transactions) {
    if (reads_.app_ids.contains(theirs.app_id)) {
      Fail(ConflictKind::kConcurrentTransaction,
           Format("was made with the same application id '{}'", theirs.app_id));
    }
  }
}

void ConflictChecker::CheckAdds(const Actions& winner) {
  if (isolation_ == Isolation::kSnapshot || reads_.predicates.empty()) return;
  if (winner.adds.empty() && winner.removes.empty()) return;
  // Rows that only moved are not new, but a change of metadata may concern the files themselves.
  if (OnlyRearranges(winner) && !ours_.metadata) return;
  const bool blind = winner.info && winner.info->is_blind_append == true && winner.removes.empty();
  // Under WriteSerializable we may miss the rows of a blind append: the result is as if the append
  // had come after us. That no longer holds once a later winner has read the table and changed
  // rows, since it came after the append and before us.
  const bool may_come_later =
      blind && isolation_ == Isolation::kWriteSerializable && !ours_.metadata;
  if (may_come_later && missed_path_) return;
  const std::vector<std::string> matching = MatchingPaths(FileList(winner.adds));
  if (may_come_later) {
    if (!matching.empty()) missed_path_ = matching[0];
  } else if (!matching.empty()) {
    Fail(ConflictKind::kConcurrentAppend,
         Format("added '{}', whose rows this transaction should have read", matching[0]));
  } else if (missed_path_) {
    Fail(ConflictKind::kConcurrentAppend,
         Format("may depend on '{}', whose rows this transaction should have read", *missed_path_));
  }
}

void ConflictChecker::CheckRemovesAgainstReads(const Actions& winner) {
  if (reads_.predicates.empty() || winner.removes.empty()) return;
  if (!read_paths_) {
    const std::vector<std::string> paths = MatchingPaths(base_->files());
    read_paths_.emplace(paths.begin(), paths.end());
  }
  const auto read = std::ranges::find_if(winner.removes, [&](const RemoveFile& file) {
    return read_paths_->contains(PathKey(file.path));
  });
  if (read == winner.removes.end()) return;
  if (!OnlyRearranges(winner) || !ours_.removes.empty()) {
    Fail(ConflictKind::kConcurrentDeleteRead,
         Format("removed '{}', which this transaction read", read->path));
  }
  // A compaction does not fail a transaction that only appends. What it read is now in these.
  for (std::string& path : MatchingPaths(FileList(winner.adds)))
    read_paths_->insert(std::move(path));
}

void ConflictChecker::CheckSameFiles(const Actions& winner) {
  if (!touched_paths_) {
    touched_paths_.emplace();
    for (const RemoveFile& file : ours_.removes) touched_paths_->insert(PathKey(file.path));
    // An add can also replace that of a live file, and must not bring back one that has gone.
    for (const AddFile& file : ours_.adds) touched_paths_->insert(PathKey(file.path));
  }
  const auto check = [&](const FileAction& file) {
    if (touched_paths_->contains(PathKey(file.path))) {
      Fail(ConflictKind::kConcurrentDeleteDelete,
           Format("changed or removed '{}', as this transaction does", file.path));
    }
  };
  std::ranges::for_each(winner.removes, check);
  std::ranges::for_each(winner.adds, check);
}

std::vector<std::string> ConflictChecker::MatchingPaths(const FileList& files) const {
  std::vector<std::string> paths;
  for (const FileIndex index :
       files.Select(base_->table(), Predicate::Or(reads_.predicates), files.AllIndexes())) {
    paths.push_back(PathKey(files.path(index)));
  }
  return paths;
}

void ConflictChecker::Fail(ConflictKind kind, std::string_view what) const {
  throw CommitConflict(
      kind, {.table = location_,
             .version = version_,
             .cause = Format("a concurrent commit{} {}",
                             operation_.empty() ? "" : Format(" ({})", operation_), what),
             .remedy = "Nothing was committed; run the transaction again"});
}

}  // namespace silt
