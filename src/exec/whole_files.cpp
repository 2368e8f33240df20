#include "exec/whole_files.h"

#include <arrow/array/builder_base.h>
#include <arrow/type.h>

#include "base/arrow_status.h"
#include "base/format.h"
#include "engine/quote.h"
#include "exec/rows.h"
#include "exec/scans.h"
#include "exec/write_rows.h"
#include "protocol/arrow_schema.h"

namespace silt {
namespace {

/// CHAR values compare in a way of their own, which only a scan of the table has.
bool IsPlainPartition(const TableDefinition& table, const Field& column) {
  return table.IsPartitionColumn(column) && !column.type.padded;
}

/// One row for each of `files`: its partition values, then its index. The other columns are there
/// as NULL, so that every name means what it does in the table.
Batch PartitionRows(const TableScan& scan, const std::vector<FileIndex>& files) {
  Schema schema = scan.table->schema();
  arrow::ArrayVector columns;
  const auto add = [&](const DataType& type, const std::function<Literal(FileIndex)>& value_of) {
    const auto builder = Unwrap(arrow::MakeBuilder(ToArrowType(type)));
    if (type.id == TypeId::kVoid) {
      Check(builder->AppendNulls(std::ssize(files)));
    } else {
      for (const FileIndex file : files) {
        Check(builder->AppendScalar(*ToArrowScalar(value_of(file), type)));
      }
    }
    columns.push_back(Unwrap(builder->Finish()));
  };
  for (Field& column : schema) {
    const std::string name = scan.table->PhysicalName(column);
    if (!IsPlainPartition(*scan.table, column)) column = {column.name};
    add(column.type, [&](FileIndex file) {
      return ParsePartitionValue(scan.files.partition_value(file, name), column.type);
    });
  }
  add(schema.emplace_back(LongColumn(std::string(kFileColumn))).type,
      [](FileIndex file) { return int64_t{file}; });
  return arrow::RecordBatch::Make(ToArrowSchema(schema), std::ssize(files), columns);
}

}  // namespace

std::optional<std::vector<AddFile>> FilesInPartitions(Engine& engine, const TableScan& scan,
                                                      const std::string& alias,
                                                      const std::string& condition) {
  const Analysis analysis = engine.Analyze(condition, {{engine.Bind(scan), alias}});
  const Schema& schema = scan.table->schema();
  const auto is_partition = [&](size_t column) {
    return column < schema.size() && IsPlainPartition(*scan.table, schema[column]);
  };
  if (analysis.is_volatile || !std::ranges::all_of(analysis.columns[0], is_partition)) {
    return std::nullopt;
  }
  const PrunedFiles candidates = engine.Prune(scan, alias, condition);
  if (scan.on_read) scan.on_read(candidates.predicate);
  std::vector<AddFile> files;
  for (const std::vector<Literal>& row :
       engine.Fetch(Format("SELECT {} FROM {} AS {} WHERE {}", kFileColumn,
                           engine.Bind(ToScan(PartitionRows(scan, candidates.files))),
                           QuoteName(alias), condition))) {
    files.push_back(scan.files.Get(static_cast<FileIndex>(std::get<int64_t>(row[0]))));
  }
  return files;
}

int64_t CountRows(Context& context, const OpenTable& table, const std::vector<AddFile>& files) {
  std::vector<AddFile> uncounted;
  std::ranges::copy_if(files, std::back_inserter(uncounted),
                       [](const AddFile& file) { return !file.LiveRows(); });
  if (uncounted.empty()) return TotalRows(files);
  TableScan scan = ScanVersion(table.name, table.log, table.snapshot);
  scan.files = FileList(uncounted);
  Engine& engine = context.engine();
  return TotalRows(files) +
         std::get<int64_t>(engine.Fetch("SELECT count(*) FROM " + engine.Bind(scan))[0][0]);
}

int64_t CountRemovedRows(Context& context, const OpenTable& table, const Transaction& transaction) {
  std::vector<AddFile> files;
  files.reserve(transaction.staged().removes.size());
  for (const RemoveFile& file : transaction.staged().removes) files.push_back({file});
  return CountRows(context, table, files);
}

bool RemovePartitions(Context& context, const OpenTable& table, Transaction& transaction,
                      const FileList& files, const std::string& alias,
                      const std::string& condition) {
  TableScan scan = ScanRowwise(context, table, transaction);
  scan.files = files;
  const auto removed = FilesInPartitions(context.engine(), scan, alias, condition);
  if (removed) transaction.Remove(*removed);
  return removed.has_value();
}

}  // namespace silt
