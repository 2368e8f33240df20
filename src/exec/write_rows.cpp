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

std::vector<AddFile> WriteByName(Context& context, Transaction& transaction,
                                 const RowSource& rows) {
  const TableDefinition& table = transaction.table();
  const auto* input = std::get_if<InputPtr>(&rows);
  if (input != nullptr && RowRules::HasNone(table) &&
      HasExactly(*(*input)->scan.schema, table.schema())) {
    DataWriter writer(transaction.write_context());
    const BatchReader batches = context.Use(**input).open();
    while (const Batch batch = NextBatch(*batches)) writer.Write(ArrangeAs(table.schema(), batch));
    return writer.Finish();
  }
  RowRules rules(context.engine(), table);
  const std::string query = context.RowsOf(rows);
  return WriteRows(transaction, rules,
                   {MatchByName(table.schema(), query, context.engine().Describe(query))});
}

Schema SchemaOfRows(Context& context, const RowSource& rows) {
  if (const auto* input = std::get_if<InputPtr>(&rows))
    return FromArrowSchema(*(*input)->scan.schema);
  return context.engine().Describe(std::get<SqlText>(rows).engine).ToSchema();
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

}  // namespace silt
