#include "exec/write_rows.h"

#include <arrow/type.h>

#include "base/format.h"
#include "data/arrow_input.h"
#include "data/data_writer.h"
#include "exec/rows.h"
#include "protocol/arrow_schema.h"
#include "protocol/schema_evolution.h"
#include "sql/stored_expression.h"

namespace silt {
namespace {

bool HasExactly(const arrow::Schema& given, const Schema& schema) {
  return static_cast<size_t>(given.num_fields()) == schema.size() &&
         std::ranges::all_of(schema, [&](const Field& column) {
           const auto field = given.GetFieldByName(column.name);
           return field && field->type()->Equals(ToArrowType(column.type));
         });
}

void CheckWidenings(const TableDefinition& table, const Schema& before, const Schema& after,
                    const ColumnPath& parent) {
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].type == after[i].type || before[i].type.id == TypeId::kVoid) continue;
    ColumnPath path = parent;
    path.push_back(before[i].name);
    if (before[i].type.is_nested()) {
      CheckWidenings(table, before[i].type.children, after[i].type.children, path);
    } else {
      CheckTypeMayChange(table, path, after[i].type);
    }
  }
}

}  // namespace

std::vector<AddFile> WriteRows(Transaction& transaction, RowRules& rules,
                               const std::vector<NewRows>& sources) {
  DataWriter writer(transaction.write_context());
  for (const NewRows& rows : sources) {
    rules.Insert(rows, [&](const Batch& batch) { writer.Write(batch); });
  }
  rules.StageIdentities(transaction);
  return writer.Finish();
}

std::vector<AddFile> WriteByName(Context& context, Transaction& transaction, const SqlText& query) {
  const TableDefinition& table = transaction.table();
  if (query.engine.empty() && RowRules::HasNone(table) &&
      HasExactly(*context.options().input->scan.schema, table.schema())) {
    DataWriter writer(transaction.write_context());
    const BatchReader rows = context.Use(*context.options().input).open();
    while (const Batch batch = NextBatch(*rows)) writer.Write(ArrangeAs(table.schema(), batch));
    return writer.Finish();
  }
  RowRules rules(context.engine(), table);
  const std::string rows = context.RowsOf(query);
  return WriteRows(transaction, rules,
                   {MatchByName(table.schema(), rows, context.engine().Describe(rows))});
}

Schema SchemaOfRows(Context& context, const SqlText& query) {
  if (query.engine.empty()) return FromArrowSchema(*context.options().input->scan.schema);
  return context.engine().Describe(query.engine).ToSchema();
}

void EvolveSchema(Transaction& transaction, const Schema& incoming) {
  const TableDefinition& table = transaction.table();
  Metadata metadata = table.metadata;
  metadata.schema = MergeSchemas(table.schema(), incoming, table.properties.type_widening);
  if (metadata.schema == table.schema()) return;
  CheckWidenings(table, table.schema(), metadata.schema, {});
  transaction.UpdateMetadata(std::move(metadata));
}

bool Overlaps(const ColumnPath& left, const ColumnPath& right) {
  const auto length = static_cast<ptrdiff_t>(std::min(left.size(), right.size()));
  return std::equal(left.begin(), left.begin() + length, right.begin(), EqualsIgnoreCase);
}

void CheckUnused(const TableDefinition& table, const ColumnPath& column) {
  const auto check = [&](const std::optional<std::string>& text, const std::string& user) {
    if (!text) return;
    for (const ColumnPath& used : ReadStoredExpression(*text, table.schema()).columns) {
      if (!Overlaps(used, column)) continue;
      throw Error(ErrorKind::kInvalidInput,
                  Format("'{}' is used by {} ({})", Join(column, "."), user, *text),
                  "Drop that first");
    }
  };
  for (const auto& [name, text] : table.properties.constraints) {
    check(text, "the constraint " + name);
  }
  for (const Field& field : table.schema()) {
    check(field.GetText(kGenerationKey), "the generated column " + field.name);
    check(field.invariant(), "the invariant of " + field.name);
  }
}

void CheckTypeMayChange(const TableDefinition& table, const ColumnPath& path,
                        const DataType& type) {
  CheckUnused(table, path);
  const Field& field = RequireField(table.schema(), path);
  // A partition value is kept as text, which another kind of type would read differently.
  if (path.size() == 1 && table.IsPartitionColumn(field) &&
      !(field.type.is_integral() && type.is_integral())) {
    throw Error(ErrorKind::kInvalidInput,
                Format("the type of the partition column '{}' cannot change", field.name),
                "Cast the values to " + TypeName(field.type));
  }
}

int64_t TotalRows(const std::vector<AddFile>& files) {
  int64_t rows = 0;
  for (const AddFile& file : files) rows += file.LiveRows().value_or(0);
  return rows;
}

int64_t TotalBytes(const std::vector<AddFile>& files) {
  int64_t size_bytes = 0;
  for (const AddFile& file : files) size_bytes += file.size_bytes;
  return size_bytes;
}

StringMap WriteMetrics(const std::vector<AddFile>& files) {
  return ToMetrics({{"numFiles", std::ssize(files)},
                    {"numOutputRows", TotalRows(files)},
                    {"numOutputBytes", TotalBytes(files)}});
}

std::vector<AddFile> NewFiles(const Transaction& transaction) {
  std::set<std::string_view> removed;
  for (const RemoveFile& file : transaction.staged().removes) removed.insert(file.path);
  std::vector<AddFile> files;
  std::ranges::copy_if(transaction.staged().adds, std::back_inserter(files),
                       [&](const AddFile& file) { return !removed.contains(file.path); });
  return files;
}

StringMap EditMetrics(const Transaction& transaction, int64_t made_rows) {
  const Actions& staged = transaction.staged();
  const std::vector<AddFile> added = NewFiles(transaction);
  std::map<std::string, int64_t> counts = {{"numAddedFiles", std::ssize(added)},
                                           {"numAddedBytes", TotalBytes(added)},
                                           {"numCopiedRows", TotalRows(added) - made_rows},
                                           {"numAddedChangeFiles", std::ssize(staged.change_files)},
                                           {"numRemovedFiles", 0},
                                           {"numRemovedBytes", 0},
                                           {"numDeletionVectorsAdded", 0},
                                           {"numDeletionVectorsRemoved", 0},
                                           {"numDeletionVectorsUpdated", 0}};
  std::set<std::string_view> kept;
  for (const AddFile& file : staged.adds) kept.insert(file.path);
  for (const RemoveFile& file : staged.removes) {
    // A file that only got a new deletion vector is neither added nor removed.
    if (kept.contains(file.path)) {
      ++counts[file.deletion_vector ? "numDeletionVectorsUpdated" : "numDeletionVectorsAdded"];
      continue;
    }
    ++counts["numRemovedFiles"];
    counts["numRemovedBytes"] += file.size_bytes;
    if (file.deletion_vector) ++counts["numDeletionVectorsRemoved"];
  }
  return ToMetrics({counts.begin(), counts.end()});
}

}  // namespace silt
