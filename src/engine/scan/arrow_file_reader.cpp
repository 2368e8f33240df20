#include "engine/scan/arrow_file_reader.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/planner/expression/bound_conjunction_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <parquet_reader.hpp>

#include "base/arrow_status.h"
#include "data/source_file.h"
#include "engine/large_rows.h"
#include "engine/scan/table_scan.h"

namespace silt {
namespace {

using duckdb::idx_t;

/// Each level doubles the time that DuckDB takes to find the end of a column chunk.
constexpr idx_t kMaxListDepth = 8;
/// So that DuckDB, which can skip more, keeps the row groups that are small in all.
constexpr int64_t kMaxChunkBytes = int64_t{16} << 20;

idx_t ListDepth(const duckdb::ParquetColumnSchema& column) {
  idx_t depth = column.max_repeat;
  for (const auto& child : column.children) depth = std::max(depth, ListDepth(child));
  return depth;
}

bool IsUnknownToEngine(const duckdb_parquet::ColumnChunk& chunk) {
  using duckdb_parquet::Encoding;
  using duckdb_parquet::Type;
  const duckdb_parquet::ColumnMetaData& column = chunk.meta_data;
  const auto uses = [&](Encoding::type encoding) {
    return std::ranges::count(column.encodings, encoding) > 0;
  };
  return column.codec == duckdb_parquet::CompressionCodec::LZ4 ||
         (uses(Encoding::BYTE_STREAM_SPLIT) && column.type != Type::FLOAT &&
          column.type != Type::DOUBLE) ||
         (uses(Encoding::DELTA_BYTE_ARRAY) && column.type == Type::FIXED_LEN_BYTE_ARRAY);
}

bool HasLargeRows(const duckdb_parquet::RowGroup& group) {
  return group.total_byte_size > kMaxChunkBytes && group.num_rows > 0 &&
         group.total_byte_size / group.num_rows >= kLargeRowBytes;
}

/// Reads some of a reader's columns from one row group.
class Cursor {
 public:
  /// `slots` are positions in the reader's column_ids. Only their filters apply.
  Cursor(duckdb::ClientContext& context, const duckdb::BaseFileReader& reader,
         const SourceFile& file, int group, size_t stored_columns, const std::vector<idx_t>& slots)
      : context_(context),
        reader_(reader),
        next_row_(file.first_row(group)),
        converter_(context),
        filter_(context) {
    std::vector<size_t> stored;
    duckdb::vector<duckdb::LogicalType> stored_types;
    for (const idx_t slot : slots) {
      const idx_t column = reader.column_indexes[slot].GetPrimaryIndex();
      const duckdb::LogicalType& type = reader.columns[column].type;
      const auto conversion = reader.expression_map.find(column);
      Output& output = outputs_.emplace_back();
      if (column < stored_columns) {
        output.stored = stored.size();
        stored.push_back(column);
        stored_types.push_back(type);
      }
      if (conversion != reader.expression_map.end()) {
        output.conversion = converter_.expressions.size();
        converter_.AddExpression(*conversion->second);
      }
      types_.push_back(output.conversion ? conversion->second->return_type : type);
      if (!reader.filters || !reader.filters->filters.contains(slot)) continue;
      const duckdb::BoundReferenceExpression value(types_.back(), types_.size() - 1);
      condition_.children.push_back(reader.filters->filters.at(slot)->ToExpression(value));
    }
    if (!condition_.children.empty()) filter_.AddExpression(condition_);
    if (!stored.empty()) stored_.Initialize(context, stored_types);
    batches_ = SourceRowGroup(file, group, stored, nullptr).Stream(stored);
    duckdb::ArrowSchemaWrapper schema;
    Check(arrow::ExportSchema(*batches_->schema(), &schema.arrow_schema));
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, layout_, schema.arrow_schema);
  }

  const duckdb::vector<duckdb::LogicalType>& types() const { return types_; }

  /// False at the end. Before that, `chunk` is empty if no row has passed.
  bool Next(duckdb::DataChunk& chunk) {
    const idx_t count = ReadStored();
    if (count == 0) return false;
    const int64_t first = std::exchange(next_row_, next_row_ + static_cast<int64_t>(count));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Output& output = outputs_[i];
      if (!output.stored) {
        chunk.data[i].Sequence(first, 1, count);
        chunk.data[i].Flatten(count);
      } else if (!output.conversion) {
        chunk.data[i].Reference(stored_.data[*output.stored]);
      } else {
        duckdb::DataChunk input;
        input.data.emplace_back(stored_.data[*output.stored]);
        input.SetCardinality(count);
        converter_.SetChunk(input);
        converter_.ExecuteExpression(*output.conversion, chunk.data[i]);
      }
    }
    chunk.SetCardinality(count);
    if (reader_.deletion_filter) {
      duckdb::SelectionVector live;
      const idx_t size = reader_.deletion_filter->Filter(first, count, live);
      if (size < count) chunk.Slice(live, size);
    }
    if (!condition_.children.empty() && chunk.size() > 0) {
      duckdb::SelectionVector passed(STANDARD_VECTOR_SIZE);
      const idx_t size = filter_.SelectExpression(chunk, passed);
      if (size < chunk.size()) chunk.Slice(passed, size);
    }
    return true;
  }

 private:
  struct Output {
    std::optional<size_t> stored;  ///< Empty for the row's position.
    std::optional<size_t> conversion;
  };

  idx_t ReadStored() {
    if (!batch_ || std::cmp_equal(batch_->chunk_offset, batch_->chunk->arrow_array.length)) {
      const Batch batch = NextBatch(*batches_);
      if (!batch) return 0;
      auto exported = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
      Check(arrow::ExportRecordBatch(*batch, &exported->arrow_array));
      batch_.emplace(std::move(exported), context_);
    }
    const idx_t count = std::min<idx_t>(STANDARD_VECTOR_SIZE,
                                        batch_->chunk->arrow_array.length - batch_->chunk_offset);
    stored_.Reset();
    stored_.SetCardinality(count);
    duckdb::ArrowTableFunction::ArrowToDuckDB(*batch_, layout_.GetColumns(), stored_);
    batch_->chunk_offset += count;
    return count;
  }

  duckdb::ClientContext& context_;
  const duckdb::BaseFileReader& reader_;
  int64_t next_row_;
  std::vector<Output> outputs_;
  duckdb::vector<duckdb::LogicalType> types_;
  BatchReader batches_;
  duckdb::ArrowTableSchema layout_;
  std::optional<duckdb::ArrowScanLocalState> batch_;
  duckdb::DataChunk stored_;
  duckdb::BoundConjunctionExpression condition_{duckdb::ExpressionType::CONJUNCTION_AND};
  duckdb::ExpressionExecutor converter_;
  duckdb::ExpressionExecutor filter_;
};

class ArrowFileReader final : public duckdb::BaseFileReader {
 public:
  ArrowFileReader(duckdb::ClientContext& context, const TableScan& scan,
                  const duckdb::OpenFileInfo& file)
      : BaseFileReader(file),
        file_(*Engine::Scope::Of(context).options.runtime.storage, scan.table,
              scan.files.Get(ScannedFiles::IndexOf(file))) {
    duckdb::ArrowSchemaWrapper schema;
    Check(arrow::ExportSchema(*SchemaOfColumns(*scan.table, TrackedColumns(*scan.table)),
                              &schema.arrow_schema));
    duckdb::ArrowTableSchema layout;
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, layout, schema.arrow_schema);
    stored_columns_ = layout.GetNames().size();
    for (size_t i = 0; i < stored_columns_; ++i) {
      columns.push_back(Define(layout.GetNames()[i], layout.GetTypes()[i]));
    }
  }

  std::string GetReaderType() const override { return "Arrow"; }
  // The only one is the row's position, which is whatever follows the stored columns.
  void AddVirtualColumn(duckdb::column_t) override {}

  bool TryInitializeScan(duckdb::ClientContext&, duckdb::GlobalTableFunctionState&,
                         duckdb::LocalTableFunctionState& thread) override {
    if (next_group_ == file_.row_groups()) return false;
    TaskOf(thread).group = next_group_++;
    return true;
  }

  duckdb::AsyncResult Scan(duckdb::ClientContext& context, duckdb::GlobalTableFunctionState&,
                           duckdb::LocalTableFunctionState& thread,
                           duckdb::DataChunk& chunk) override {
    Task& task = TaskOf(thread);
    if (!task.cursor) task.cursor = Open(context, task.group);
    if (task.cursor && task.cursor->Next(chunk)) return duckdb::SourceResultType::HAVE_MORE_OUTPUT;
    task.cursor.reset();
    return duckdb::SourceResultType::FINISHED;
  }

  double GetProgressInFile(duckdb::ClientContext&) override {
    return 100.0 * next_group_ / std::max(file_.row_groups(), 1);
  }

 private:
  struct Task {
    int group = 0;
    std::unique_ptr<Cursor> cursor;
  };

  /// In the shape that the Parquet reader gives: a map holds one struct.
  static duckdb::MultiFileColumnDefinition Define(const std::string& name,
                                                  const duckdb::LogicalType& type) {
    duckdb::MultiFileColumnDefinition column(name, type);
    if (type.InternalType() == duckdb::PhysicalType::LIST) {
      column.children.push_back(Define("element", duckdb::ListType::GetChildType(type)));
    } else if (type.id() == duckdb::LogicalTypeId::STRUCT) {
      for (const auto& [field, its_type] : duckdb::StructType::GetChildTypes(type)) {
        column.children.push_back(Define(field, its_type));
      }
    }
    return column;
  }

  Task& TaskOf(const duckdb::LocalTableFunctionState& thread) {
    const std::scoped_lock lock(mutex_);
    return tasks_[&thread];
  }

  /// Null if no row passes the filters, which their columns alone show.
  std::unique_ptr<Cursor> Open(duckdb::ClientContext& context, int group) const {
    std::vector<idx_t> all;
    std::vector<idx_t> filtered;
    for (idx_t slot = 0; slot < column_ids.size(); ++slot) {
      all.push_back(slot);
      if (filters && filters->filters.contains(slot)) filtered.push_back(slot);
    }
    if (!filtered.empty() && filtered != all) {
      Cursor probe(context, *this, file_, group, stored_columns_, filtered);
      duckdb::DataChunk chunk;
      chunk.Initialize(context, probe.types());
      while (chunk.size() == 0) {
        chunk.Reset();
        if (!probe.Next(chunk)) return nullptr;
      }
    }
    return std::make_unique<Cursor>(context, *this, file_, group, stored_columns_, all);
  }

  const SourceFile file_;
  size_t stored_columns_ = 0;
  std::atomic<int> next_group_ = 0;
  std::mutex mutex_;
  std::map<const duckdb::LocalTableFunctionState*, Task> tasks_;
};

}  // namespace

bool NeedsArrow(const duckdb::ParquetReader& reader) {
  return ListDepth(*reader.root_schema) > kMaxListDepth ||
         std::ranges::any_of(reader.GetFileMetadata()->row_groups, [](const auto& group) {
           return HasLargeRows(group) || std::ranges::any_of(group.columns, IsUnknownToEngine);
         });
}

duckdb::shared_ptr<duckdb::BaseFileReader> OpenWithArrow(duckdb::ClientContext& context,
                                                         const TableScan& scan,
                                                         const duckdb::OpenFileInfo& file) {
  return duckdb::make_shared_ptr<ArrowFileReader>(context, scan, file);
}

}  // namespace silt
