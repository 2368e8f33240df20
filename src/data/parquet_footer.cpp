#include "data/parquet_footer.h"

#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/format.h"
#include "data/column_chunk.h"
#include "data/parquet_file.h"
#include "protocol/arrow_schema.h"

namespace silt {
namespace {

using parquet::arrow::SchemaField;

/// Makes `field`, which came from `stored`, nullable and its INT96 leaves instants.
void Adjust(Field& field, const SchemaField& stored, const parquet::SchemaDescriptor& schema) {
  field.nullable = true;
  field.metadata.clear();
  if (stored.is_leaf() &&
      schema.Column(stored.column_index)->physical_type() == parquet::Type::INT96) {
    field.type.id = TypeId::kTimestamp;
  }
  const bool is_map = field.type.id == TypeId::kMap;
  const std::vector<SchemaField>& parts = is_map ? stored.children.at(0).children : stored.children;
  for (size_t index = 0; index < field.type.children.size(); ++index) {
    Adjust(field.type.children[index], parts.at(index), schema);
  }
  if (is_map) field.type.children[0].nullable = false;
}

// A column that is spelled otherwise beyond ASCII gets no statistics, as it may be another.
std::string KeyOf(const ColumnPath& path) { return ToLower(Join(path, std::string_view("\0", 1))); }

}  // namespace

ParquetFooter::ParquetFooter(Storage& storage, const std::string& path, int64_t size_bytes)
    : path_(path) {
  parquet::arrow::SchemaManifest manifest;
  WhileReading("", path, [&] {
    const ParquetFile file(storage, path, size_bytes, /*whole_if_small=*/false);
    footer_ = file.footer;
    is_julian_ = file.julian_dates;
    Check(parquet::arrow::SchemaManifest::Make(footer_->schema(), nullptr, ArrowReadProperties(),
                                               &manifest));
  });
  arrow::FieldVector fields;
  for (const SchemaField& field : manifest.schema_fields) fields.push_back(field.field);
  try {
    schema_ = FromArrowSchema(arrow::Schema(fields));
  } catch (const Error& error) {
    throw Error(error.kind(), Format("in '{}', {}", path, error.context().cause),
                error.context().remedy);
  }
  for (size_t index = 0; index < schema_.size(); ++index) {
    Adjust(schema_[index], manifest.schema_fields[index], *footer_->schema());
  }
}

int64_t ParquetFooter::rows() const { return footer_->num_rows(); }

std::string ParquetFooter::Statistics(const TableDefinition& table) const {
  std::map<std::string, int> chunks;
  for (int chunk = 0; chunk < footer_->num_columns(); ++chunk) {
    const parquet::ColumnDescriptor& column = *footer_->schema()->Column(chunk);
    if (column.max_repetition_level() == 0) chunks[KeyOf(column.path()->ToDotVector())] = chunk;
  }
  const std::vector<std::vector<Leaf>> columns = LeavesOf(table);
  std::vector<std::pair<const Leaf*, LeafStatistics>> totals;
  WhileReading(table.location, path_, [&] {
    for (const std::vector<Leaf>& leaves : columns) {
      for (const Leaf& leaf : leaves) {
        const auto chunk = chunks.find(KeyOf(leaf.physical_path));
        if (!leaf.indexed || chunk == chunks.end()) continue;
        LeafStatistics& total = totals.emplace_back(&leaf, LeafStatistics()).second;
        total.bounded = !is_julian_ || leaf.type.id < TypeId::kDate;
        for (int group = 0; group < footer_->num_row_groups(); ++group) {
          if (footer_->RowGroup(group)->num_rows() == 0) continue;
          total.Merge(StatisticsFromFooter(*footer_, group, chunk->second, leaf.type));
        }
      }
    }
  });
  return StatisticsToJson(table, rows(), totals);
}

}  // namespace silt
