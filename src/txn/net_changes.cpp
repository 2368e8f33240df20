#include "txn/net_changes.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <ranges>

#include "base/arrow_status.h"
#include "data/data_reader.h"
#include "data/data_writer.h"
#include "data/source_file.h"

namespace silt {
namespace {

/// What is known of the rows of one file, old or new.
struct Fate {
  Origins origins;
  RowSet inserted;           ///< They descend from no row of the old table.
  RowSet updated;            ///< They or an ancestor are the result of an update.
  RowSet surviving;          ///< They or a descendant are in the new table.
  RowSet surviving_updated;  ///< The same, with an update on the way there.
};

class NetChanges {
 public:
  NetChanges(const WriteContext& context, const Actions& net)
      : context_(context),
        net_(net),
        feed_(context, {.rows = WriterOptions::Rows::kChanges, .check_rows = false}) {}

  std::vector<CdcFile> Write(const std::vector<std::string>& written) {
    bool is_plain = std::ranges::none_of(
        net_.adds, [](const AddFile& file) { return file.deletion_vector.has_value(); });
    for (const std::string& path : written) is_plain &= !FollowForward(path);
    if (is_plain) return {};
    for (const AddFile& file : net_.adds) {
      if (file.data_change) fates_[file.path].surviving = LiveRows(file);
    }
    for (const AddFile& file : net_.adds) {
      const Fate& fate = fates_[file.path];
      Emit(file, fate.surviving & fate.inserted, "insert");
      Emit(file, (fate.surviving & fate.updated) - fate.inserted, "update_postimage");
    }
    for (const std::string& path : std::views::reverse(written)) FollowBackward(fates_[path]);
    for (const RemoveFile& file : net_.removes) {
      const Fate& fate = fates_[file.path];
      Emit(file, LiveRows(file) - fate.surviving, "delete");
      Emit(file, fate.surviving_updated, "update_preimage");
    }
    std::vector<CdcFile> files;
    for (AddFile& file : feed_.Finish()) files.push_back({std::move(file)});
    return files;
  }

 private:
  /// A stretch of a new file whose rows come from consecutive rows of one source.
  struct Run {
    uint64_t place = 0;
    uint64_t count = 0;
    Fate* source = nullptr;  ///< Null for inserted rows.
    uint64_t source_place = 0;
    bool updates = false;
  };

  void ForEachRun(const Fate& file, const std::function<void(const Run&)>& visit) {
    uint64_t place = 0;
    file.origins.ForEachRun([&](Origin first, uint64_t count) {
      const Lineage::Source source = context_.lineage->SourceOf(first);
      visit({place, count, source.name.empty() ? nullptr : &fates_[std::string(source.name)],
             PositionOf(first), source.is_updated});
      place += count;
    });
  }

  /// Returns whether any row of the file comes from another file.
  bool FollowForward(const std::string& path) {
    Fate& file = fates_[path];
    file.origins = context_.lineage->Take(path);
    bool has_source = false;
    ForEachRun(file, [&](const Run& run) {
      if (run.source == nullptr) return file.inserted.addRange(run.place, run.place + run.count);
      has_source = true;
      CopyPositions(run.source->inserted, run.source_place, run.count, file.inserted, run.place);
      if (run.updates) return file.updated.addRange(run.place, run.place + run.count);
      CopyPositions(run.source->updated, run.source_place, run.count, file.updated, run.place);
    });
    return has_source;
  }

  void FollowBackward(const Fate& file) {
    ForEachRun(file, [&](const Run& run) {
      if (run.source == nullptr) return;
      CopyPositions(file.surviving, run.place, run.count, run.source->surviving, run.source_place);
      CopyPositions(run.updates ? file.surviving : file.surviving_updated, run.place, run.count,
                    run.source->surviving_updated, run.source_place);
    });
  }

  RowSet LiveRows(const FileAction& file) const {
    Storage& storage = *context_.runtime.storage;
    std::optional<int64_t> rows = file.PhysicalRows();
    if (!rows) {
      rows = SourceFile(storage, std::make_shared<TableDefinition>(context_.table), file).rows();
    }
    RowSet all;
    all.addRange(0, *rows);
    return all - ReadDeletedRows(storage, context_.table.location, file);
  }

  void Emit(const FileAction& file, RowSet rows, const std::string& change_type) {
    if (rows.isEmpty()) return;
    const BatchReader reader =
        ReadDataFile(context_.runtime, context_.table, file, {.rows = std::move(rows)});
    while (const Batch batch = NextBatch(*reader)) {
      const Array types =
          Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(change_type), batch->num_rows()));
      feed_.Write(
          Unwrap(batch->AddColumn(batch->num_columns(), std::string(kChangeTypeColumn), types)));
    }
  }

  const WriteContext& context_;
  const Actions& net_;
  DataWriter feed_;
  std::map<std::string, Fate> fates_;  ///< By path.
};

}  // namespace

std::vector<CdcFile> WriteNetChanges(const WriteContext& context, const Actions& net,
                                     const std::vector<std::string>& written) {
  return NetChanges(context, net).Write(written);
}

}  // namespace silt
