#include "txn/rebase.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <unordered_map>

#include "base/arrow_status.h"
#include "data/data_reader.h"
#include "data/data_writer.h"
#include "data/deletion_vector.h"
#include "data/file_layout.h"
#include "data/statistics.h"
#include "log/file_columns.h"
#include "storage/path.h"

namespace silt {
namespace {

using Rows = WriterOptions::Rows;

/// Change data has no deletion vectors. It is written again in pieces, so that only the first
/// withdrawal costs as much as the whole.
constexpr int64_t kChangePieceRows = int64_t{32} << 10;

/// By PathKey, each file that `winners` name, as they leave it; empty if they remove it.
std::map<std::string, std::optional<AddFile>> FilesAfter(const std::vector<Actions>& winners) {
  std::map<std::string, std::optional<AddFile>> files;
  for (const Actions& winner : winners) {
    for (const RemoveFile& file : winner.removes) files[PathKey(file.path)].reset();
    for (const AddFile& file : winner.adds) files[PathKey(file.path)] = file;
  }
  return files;
}

template <typename File>
auto FindPath(std::vector<File>& files, const std::string& path) {
  return std::ranges::find(files, path, &FileAction::path);
}

class Restager {
 public:
  Restager(const WriteContext& context, Actions& staged)
      : context_(context), staged_(staged), vectors_(context) {}

  void Change(const AddFile& before, const std::optional<AddFile>& after) {
    std::optional<RowSet> deleted;
    std::optional<RowSet> gone;
    if (after) {
      deleted = DeletedRows(*after);
      const RowSet earlier = DeletedRows(before);
      // Otherwise rows have come back, as by RESTORE, and the file counts as another.
      if (earlier.isSubset(*deleted)) gone = *deleted - earlier;
      if (!gone) delta.added.push_back(*after);
    }
    context_.lineage->Withdraw(before.path, gone);
    const bool was_changed = gone ? Follow(before, *after, *deleted, *gone) : Unstage(before.path);
    if (!gone || !gone->isEmpty()) delta.gone.push_back({before, std::move(gone), was_changed});
  }

  void Finish() { vectors_.Finish(); }

  RowDelta delta;

 private:
  RowSet DeletedRows(const FileAction& file) const {
    return ReadDeletedRows(*context_.runtime.storage, context_.table.location, file);
  }

  // These two return whether the transaction had taken any of the rows that are gone.
  bool Unstage(const std::string& path) {
    const auto has_path = [&](const FileAction& file) { return file.path == path; };
    std::erase_if(staged_.adds, has_path);
    return std::erase_if(staged_.removes, has_path) > 0;
  }

  /// For a file that stays in the table, now without the rows `deleted`.
  bool Follow(const AddFile& before, const AddFile& after, const RowSet& deleted,
              const RowSet& gone) {
    const auto remove = FindPath(staged_.removes, before.path);
    if (remove == staged_.removes.end()) return false;
    const bool data_change = remove->data_change;
    static_cast<FileAction&>(*remove) = after;
    remove->data_change = data_change;

    const auto add = FindPath(staged_.adds, before.path);
    if (add == staged_.adds.end()) return !gone.isEmpty();
    const int64_t rows = add->PhysicalRows().value_or(INT64_MAX);
    const RowSet ours = DeletedRows(*add);
    RowSet both = ours | deleted;
    if (both.cardinality() == deleted.cardinality()) {
      staged_.removes.erase(remove);
      staged_.adds.erase(add);
    } else if (std::cmp_equal(both.cardinality(), rows)) {
      staged_.adds.erase(add);
    } else {
      *add = after;
      add->data_change = data_change;
      if (rows != INT64_MAX) add->stats = StatisticsAfterDeletion(after, rows);
      add->deletion_vector = vectors_.Add(std::move(both));
    }
    return !(ours & gone).isEmpty();
  }

  const WriteContext& context_;
  Actions& staged_;
  DeletionVectorWriter vectors_;
};

/// Writes a new file of the transaction again, without the rows `left_out`.
std::vector<AddFile> CopyWithout(const WriteContext& context, const FileAction& file, Rows kind,
                                 const RowSet& left_out) {
  std::vector<Origin> origins;
  RowSet kept;
  uint64_t position = 0;
  context.lineage->Take(file.path).ForEachRun([&](Origin first, int64_t count) {
    for (int64_t i = 0; i < count; ++i, ++position) {
      if (left_out.contains(position)) continue;
      kept.add(position);
      origins.push_back(first + i);
    }
  });
  if (origins.empty()) return {};

  const bool is_feed = kind == Rows::kChanges;
  TableDefinition stored = context.table;
  if (is_feed) stored.metadata.schema.push_back(ExtraColumns(context.table, kind).at(0));
  // A row with no id of its own yet gets NULL, as the file has no base_row_id before its commit.
  const BatchReader rows =
      ReadDataFile(context.runtime, stored, file, {.rows = std::move(kept), .tracked = !is_feed});
  DataWriter writer(context, {.rows = kind,
                              .target_file_bytes = INT64_MAX,
                              .max_file_rows = is_feed ? kChangePieceRows : INT64_MAX,
                              .check_rows = false});
  const Origin* next = origins.data();
  while (const Batch batch = NextBatch(*rows)) {
    writer.Write(WithOrigins(batch, {next, static_cast<size_t>(batch->num_rows())}));
    next += batch->num_rows();
  }
  return writer.Finish();
}

}  // namespace

RowDelta Restage(const WriteContext& context, const Snapshot& before,
                 const std::vector<Actions>& winners, Actions& staged) {
  std::map<std::string, std::optional<AddFile>> after = FilesAfter(winners);
  Restager restager(context, staged);
  const FileList& files = before.files();
  for (const FileIndex index : files.AllIndexes()) {
    if (const auto changed = after.extract(PathKey(files.path(index)))) {
      restager.Change(files.Get(index), changed.mapped());
    }
  }
  restager.Finish();
  for (auto& [path, file] : after) {
    if (file) restager.delta.added.push_back(*std::move(file));
  }
  return std::move(restager.delta);
}

void DeleteUnusedFiles(const WriteContext& context, const Actions& staged) {
  const std::string& location = context.table.location;
  std::set<std::string> used;
  for (const CdcFile& file : staged.change_files) used.insert(ResolveLogPath(location, file.path));
  for (const AddFile& file : staged.adds) {
    used.insert(ResolveLogPath(location, file.path));
    if (file.deletion_vector) {
      used.insert(DeletionVectorPath(location, *file.deletion_vector).value_or(""));
    }
  }
  context.written->DeleteAllBut(used);
}

bool DropWithdrawnRows(const WriteContext& context, Actions& staged) {
  DeletionVectorWriter vectors(context);
  std::map<std::string, RowSet> withdrawn = context.lineage->TakeWithdrawn();
  for (auto& [path, rows] : withdrawn) {
    if (const auto feed = FindPath(staged.change_files, path); feed != staged.change_files.end()) {
      const std::vector<AddFile> copies = CopyWithout(context, *feed, Rows::kChanges, rows);
      staged.change_files.erase(feed);
      for (const AddFile& copy : copies) staged.change_files.push_back({copy});
      continue;
    }
    const auto add = FindPath(staged.adds, path);
    const int64_t physical_rows = add->PhysicalRows().value();
    rows |= ReadDeletedRows(*context.runtime.storage, context.table.location, *add);
    if (context.table.properties.deletion_vectors &&
        std::cmp_less(rows.cardinality(), physical_rows)) {
      add->stats = StatisticsAfterDeletion(*add, physical_rows);
      add->deletion_vector = vectors.Add(std::move(rows));
      continue;
    }
    const AddFile file = std::move(*add);
    staged.adds.erase(add);
    for (AddFile& copy : CopyWithout(context, file, Rows::kTracked, rows)) {
      copy.data_change = file.data_change;
      copy.tags = file.tags;
      copy.clustering_provider = file.clustering_provider;
      staged.adds.push_back(std::move(copy));
    }
  }
  vectors.Finish();
  DeleteUnusedFiles(context, staged);
  return !withdrawn.empty();
}

}  // namespace silt
