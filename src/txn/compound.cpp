#include "txn/compound.h"

#include "log/commit_file.h"
#include "log/snapshot_state.h"
#include "txn/net_changes.h"
#include "txn/rebase.h"

namespace silt {
namespace {

/// Built as a commit's would be, so that it costs as little.
SnapshotPtr Preview(const LogFolder& folder, const SnapshotPtr& before, Actions actions) {
  const int64_t now_ms = folder.runtime().clock->NowMs();
  for (SetTransaction& batch : actions.transactions) batch.last_updated_ms = now_ms;
  const Version version = before ? before->version() : 0;
  SnapshotBuilder builder = before ? SnapshotBuilder(*before) : SnapshotBuilder(folder);
  actions.info.emplace();
  builder.Apply(version,
                ParseLogFile(folder, folder.CommitPath(version), version, CommitToJson(actions)));
  builder.state().is_preview = true;
  return builder.Finish();
}

}  // namespace

CompoundTransaction::CompoundTransaction(std::shared_ptr<DeltaLog> log, SnapshotPtr base,
                                         const Resources& resources)
    : log_(std::move(log)), whole_(log_, base, resources), snapshot_(std::move(base)) {}

Transaction CompoundTransaction::BeginPart(const Resources& resources) const {
  return whole_.BeginPart(snapshot_, resources);
}

void CompoundTransaction::RecordRead(Predicate predicate) {
  if (!whole_.base()) return;
  // Conflicts are checked by the base's names and types.
  const auto columns = [](const Snapshot& snapshot) {
    return TypeName(DataType::Struct(snapshot.table().schema()));
  };
  const bool is_same = &snapshot_->table() == &whole_.base()->table() ||
                       (columns(*snapshot_) == columns(*whole_.base()) &&
                        snapshot_->table().properties.column_mapping == ColumnMapping::kNone);
  whole_.RecordRead(is_same ? std::move(predicate) : Predicate());
}

void CompoundTransaction::EndPart(Transaction& part, const std::optional<Operation>& operation) {
  for (Predicate& predicate : whole_.Absorb(part, operation.value_or(Operation()))) {
    RecordRead(std::move(predicate));
  }
  if (!operation) return;
  const Actions& actions = part.staged();
  const auto entry = [&](const std::string& path) -> std::optional<AddFile>& {
    if (!files_.contains(path)) order_.push_back(path);
    return files_[path];
  };
  for (const RemoveFile& file : actions.removes) entry(file.path).reset();
  for (AddFile file : actions.adds) {
    std::optional<AddFile>& known = entry(file.path);
    // New statistics for a file do not make its rows old.
    file.data_change = file.data_change || (known && known->data_change);
    known = std::move(file);
  }
  removes_any_ = removes_any_ || !actions.removes.empty();
  snapshot_ = Preview(log_->folder(), snapshot_, actions);
  operations_.push_back(*operation);
}

void CompoundTransaction::StageNetFiles() {
  if (removes_any_ && whole_.base()) {
    const FileList& old_files = whole_.base()->files();
    for (const FileIndex index : old_files.AllIndexes()) {
      const auto now = files_.find(std::string(old_files.path(index)));
      if (now == files_.end()) continue;
      const AddFile old_file = old_files.Get(index);
      if (!now->second || now->second->deletion_vector != old_file.deletion_vector) {
        whole_.Remove({old_file});
      }
    }
  }
  for (const std::string& path : order_) {
    if (const std::optional<AddFile>& file = files_.at(path))
      whole_.Add({*file}, file->data_change);
  }
}

Committed CompoundTransaction::Commit(const CommitOptions& options) {
  StageNetFiles();
  const WriteContext context = whole_.write_context();
  std::vector<std::string> warnings;
  // Without change files, readers take each added row for inserted and each removed one for
  // deleted.
  const bool was_there =
      whole_.base() && whole_.base()->table().metadata.id == context.table.metadata.id;
  if (was_there && context.table.properties.change_data_feed) {
    if (context.lineage->gave_up()) {
      warnings.emplace_back(
          "the memory limit was too low to follow each row, so the change feed shows the rows of "
          "rewritten files as deleted and inserted");
    } else {
      whole_.AddChangeFiles(WriteNetChanges(context, whole_.staged(), order_));
    }
  }
  DeleteUnusedFiles(context, whole_.staged());
  Committed committed = whole_.Commit(Describe(), options);
  committed.warnings.insert(committed.warnings.begin(), warnings.begin(), warnings.end());
  return committed;
}

}  // namespace silt
