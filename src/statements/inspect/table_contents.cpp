#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/type.h>

#include "base/arrow_status.h"
#include "base/format.h"
#include "data/partitioner.h"
#include "engine/quote.h"
#include "exec/rows.h"
#include "exec/scans.h"
#include "log/file_statistics.h"
#include "protocol/arrow_schema.h"
#include "protocol/json.h"
#include "statements/statements.h"
#include "storage/path.h"

namespace silt {
namespace {

/// Builds a struct column with a field for each of some of the table's columns.
class StructColumn {
 public:
  /// Returns the builder of the field.
  arrow::ArrayBuilder& AddField(const std::string& name, const DataType& type) {
    names_.push_back(name);
    return *builders_.emplace_back(Unwrap(arrow::MakeBuilder(ToArrowType(type))));
  }

  /// A struct cannot be empty, so without a field the column is NULL.
  Batch AppendTo(const Batch& batch, const std::string& name) {
    arrow::ArrayVector fields;
    for (const auto& builder : builders_) fields.push_back(Unwrap(builder->Finish()));
    std::shared_ptr<arrow::Array> column = std::make_shared<arrow::NullArray>(batch->num_rows());
    if (!fields.empty()) column = Unwrap(arrow::StructArray::Make(fields, names_));
    return Unwrap(batch->AddColumn(batch->num_columns(), name, column));
  }

 private:
  std::vector<std::string> names_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders_;
};

class FileValues {
 public:
  FileValues(const TableDefinition& table, const std::vector<AddFile>& files)
      : table_(table), files_(files) {
    for (const Field& column : table.schema()) {
      if (table.IsPartitionColumn(column)) {
        AddPartitionValues(column);
      } else {
        AddStatistics(column, {});
      }
    }
  }

  Batch AppendTo(Batch batch) {
    batch = partition_.AppendTo(batch, "partition_values");
    batch = min_.AppendTo(batch, "min_values");
    batch = max_.AppendTo(batch, "max_values");
    return nulls_.AppendTo(batch, "null_counts");
  }

 private:
  static void Append(arrow::ArrayBuilder& builder, const Literal& value, const DataType& type) {
    Check(IsNull(value) ? builder.AppendNull() : builder.AppendScalar(*ToArrowScalar(value, type)));
  }

  void AddPartitionValues(const Field& column) {
    arrow::ArrayBuilder& values = partition_.AddField(column.name, column.type);
    for (const AddFile& file : files_) {
      Append(values, PartitionValueOf(table_, file, column), column.type);
    }
  }

  void AddStatistics(const Field& field, ColumnPath path) {
    path.push_back(field.name);
    if (field.type.id == TypeId::kStruct) {
      for (const Field& child : field.type.children) AddStatistics(child, path);
    }
    const std::optional<StatisticsColumn> column = StatisticsColumn::Find(table_, path);
    if (!column) return;
    const DataType count_type{.id = TypeId::kLong};
    const std::string name = Join(path, ".");
    const bool bounded = HasLoggedBounds(field.type);
    arrow::ArrayBuilder* min = bounded ? &min_.AddField(name, field.type) : nullptr;
    arrow::ArrayBuilder* max = bounded ? &max_.AddField(name, field.type) : nullptr;
    arrow::ArrayBuilder& nulls = nulls_.AddField(name, count_type);
    for (const AddFile& file : files_) {
      const ColumnStatistics statistics = parser_.Recorded(file.stats, *column);
      Append(nulls, statistics.null_count ? Literal(*statistics.null_count) : Literal(),
             count_type);
      if (!bounded) continue;
      Append(*min, statistics.min, field.type);
      Append(*max, statistics.max, field.type);
    }
  }

  const TableDefinition& table_;
  const std::vector<AddFile>& files_;
  StatisticsParser parser_;
  StructColumn partition_;
  StructColumn min_;
  StructColumn max_;
  StructColumn nulls_;
};

}  // namespace

std::string TableFiles(Context& context, const TableName& name, const FunctionCall& call) {
  if (call.arguments.size() > 2) {
    throw Error(ErrorKind::kInvalidInput,
                "table_files takes a table, and perhaps a version or time",
                "Write table_files('orders') or table_files('orders', 3)");
  }
  const Argument& when = call.arguments.back();
  const SnapshotPtr snapshot =
      call.arguments.size() == 1
          ? context.names().Open(name).snapshot
          : SnapshotAt(*context.names().OpenLog(name), {when.time_ms.has_value(), when});
  const TableDefinition& table = snapshot->table();
  const std::vector<AddFile> files = snapshot->files().GetAll();
  std::vector<std::vector<Cell>> rows;
  rows.reserve(files.size());
  for (const AddFile& file : files) {
    const std::string path = ResolveLogPath(table.location, file.path);
    rows.push_back({std::string(RelativeTo(table.location, path).value_or(path)), file.size_bytes,
                    file.modified_ms * 1000, OrNull(file.LiveRows()),
                    file.deletion_vector ? file.deletion_vector->cardinality : int64_t{0}});
  }
  const Batch batch = MakeRows({TextColumn("path"), LongColumn("bytes"), TimeColumn("modified"),
                                LongColumn("rows"), LongColumn("deleted_rows")},
                               rows);
  return "SELECT * FROM " + context.engine().Bind(ToScan(FileValues(table, files).AppendTo(batch)));
}

Outcome Execute(Context& context, const ShowPartitions& statement) {
  const OpenTable open = context.names().Open(statement.table);
  const TableDefinition& table = open.definition();
  const std::vector<std::string>& columns = table.metadata.partition_columns;
  if (columns.empty()) {
    throw Error(ErrorKind::kInvalidInput, "the table is not partitioned",
                "DESCRIBE DETAIL shows its layout");
  }
  std::string condition = "true";
  for (const Insert::Partition& wanted : statement.partitions) {
    const Field& column = RequireField(table.schema(), {wanted.column});
    if (!table.IsPartitionColumn(column)) {
      throw Error(ErrorKind::kInvalidInput, Format("'{}' is no partition column", column.name),
                  "They are " + Join(columns, ", "));
    }
    if (!wanted.value) continue;
    condition += Format(" AND partition_values.{} IS NOT DISTINCT FROM ({})",
                        QuoteName(column.name), wanted.value->engine);
  }
  std::vector<std::string> selected;
  selected.reserve(columns.size());
  for (const std::string& name : columns) selected.push_back("partition_values." + QuoteName(name));

  std::vector<AddFile> files = open.snapshot->files().GetAll();
  std::erase_if(files, [](const AddFile& file) { return file.LiveRows() == 0; });
  std::vector<AddFile> samples;
  for (auto& partition : GroupByPartition(table, std::move(files))) {
    samples.push_back(std::move(partition[0]));
  }
  const Batch rows = FileValues(table, samples)
                         .AppendTo(arrow::RecordBatch::Make(arrow::schema({}), std::ssize(samples),
                                                            arrow::ArrayVector()));
  Engine& engine = context.engine();
  return {
      {.rows = engine.Stream(Format("SELECT {} FROM {} WHERE {} ORDER BY ALL", Join(selected, ", "),
                                    engine.Bind(ToScan(rows)), condition))}};
}

// A line that does not parse is shown too, since this is how one looks at a damaged commit.
std::string TableLog(Context& context, const TableName& name, const FunctionCall& call) {
  if (call.arguments.size() != 2) {
    throw Error(ErrorKind::kInvalidInput, "table_log takes a table and a version or time",
                "Write table_log('orders', 3)");
  }
  const std::shared_ptr<DeltaLog> log = context.names().OpenLog(name);
  const Argument& when = call.arguments[1];
  const Version version = ResolveVersion(*log, {when.time_ms.has_value(), when});
  const std::string path = log->CommitPath(version);
  const std::optional<std::string> text = log->folder().ReadIfPresent(path);
  if (!text) {
    log->At(version);
    throw Error(ErrorKind::kNoSuchVersion,
                {DisplayName(name), version, Format("the log no longer holds '{}'", path)});
  }
  if (!IsUtf8(*text)) {
    throw log->folder().Damaged(version, Format("the log file '{}' is not UTF-8", path));
  }
  std::vector<std::vector<Cell>> rows;
  int64_t number = 0;
  for (const std::string& line : Split(*text, '\n')) {
    ++number;
    const std::optional<StringMap> members = JsonMembers(line);
    if (!members && !Trim(line).empty()) rows.push_back({number, Cell(), line});
    for (const auto& [action, json] : members.value_or(StringMap())) {
      rows.push_back({number, action, json});
    }
  }
  return "SELECT * FROM " +
         context.engine().Bind(ToScan(
             MakeRows({LongColumn("line"), TextColumn("action"), TextColumn("json")}, rows)));
}

}  // namespace silt
