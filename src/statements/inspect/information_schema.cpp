#include "base/format.h"
#include "base/resources.h"
#include "exec/rows.h"
#include "statements/statements.h"

// The warehouse's part of information_schema. DuckDB's own gives the standard's other columns, and
// the temporary views.
namespace silt {
namespace {

using Rows = std::vector<std::vector<Cell>>;

const std::string kCatalog = "warehouse";
/// On a remote store, opening a table mostly waits.
constexpr int kOpensAtOnce = 16;

Field IntColumn(std::string name) { return {std::move(name), {.id = TypeId::kInteger}}; }

Cell YesOrNo(bool flag) { return std::string(flag ? "YES" : "NO"); }

struct Listed {
  CatalogEntry entry;
  std::optional<Metadata> metadata;  ///< Empty if the table cannot be read.
};

std::vector<Listed> OpenAll(Context& context, bool must_read) {
  Environment& session = context.environment();
  std::vector<Listed> tables;
  for (const std::string& schema : session.catalog().ListSchemas()) {
    for (CatalogEntry& entry : session.catalog().ListTables(schema)) {
      tables.push_back({std::move(entry)});
    }
  }
  ParallelFor(tables.size(), kOpensAtOnce, [&](size_t i) {
    context.resources().CheckInterrupt();
    const CatalogEntry& entry = tables[i].entry;
    try {
      session.Adopt(entry);
      tables[i].metadata = session.LogAt(entry.location)->Latest()->table().metadata;
    } catch (Error& error) {
      if (!must_read || error.kind() == ErrorKind::kNotFound) return;  // It may have been dropped.
      error.set_table(entry.schema + "." + entry.name);
      throw;
    }
  });
  return tables;
}

Batch Schemata(const Catalog& catalog) {
  Rows rows;
  for (const std::string& schema : catalog.ListSchemas()) rows.push_back({kCatalog, schema});
  return MakeRows({TextColumn("catalog_name"), TextColumn("schema_name")}, rows);
}

// Each has a comment under DuckDB's name for it and under Databricks'.

Batch Tables(Context& context) {
  Rows rows;
  for (const auto& [table, metadata] : OpenAll(context, /*must_read=*/false)) {
    const Cell comment = metadata ? OrNull(metadata->description) : Cell();
    rows.push_back({kCatalog, table.schema, table.name, std::string("BASE TABLE"), YesOrNo(true),
                    comment, comment});
  }
  return MakeRows(
      {TextColumn("table_catalog"), TextColumn("table_schema"), TextColumn("table_name"),
       TextColumn("table_type"), TextColumn("is_insertable_into"), TextColumn("table_comment"),
       TextColumn("comment")},
      rows);
}

std::vector<Cell> RowOf(const CatalogEntry& table, const Field& column, int64_t position) {
  const DataType& type = column.type;
  const auto when = [](bool applies, int64_t value) { return applies ? Cell(value) : Cell(); };
  const auto identity = column.identity();
  const auto generation = column.GetText(kGenerationKey);
  const Cell comment = OrNull(column.GetText(kCommentKey));
  return {kCatalog,
          table.schema,
          table.name,
          column.name,
          position,
          OrNull(column.GetText(kDefaultKey)),
          YesOrNo(column.nullable),
          TypeName(type),
          TypeName(type),
          when(type.max_length > 0, type.max_length),
          when(type.id == TypeId::kDecimal, type.precision),
          when(type.id == TypeId::kDecimal, type.scale),
          YesOrNo(identity.has_value()),
          identity ? Cell(std::to_string(identity->start)) : Cell(),
          identity ? Cell(std::to_string(identity->step)) : Cell(),
          std::string(generation ? "ALWAYS" : "NEVER"),
          OrNull(generation),
          comment,
          comment};
}

Batch Columns(Context& context) {
  Rows rows;
  for (const auto& [table, metadata] : OpenAll(context, /*must_read=*/true)) {
    if (!metadata) continue;
    int64_t position = 0;
    for (const Field& column : metadata->schema) rows.push_back(RowOf(table, column, ++position));
  }
  return MakeRows(
      {TextColumn("table_catalog"), TextColumn("table_schema"), TextColumn("table_name"),
       TextColumn("column_name"), IntColumn("ordinal_position"), TextColumn("column_default"),
       TextColumn("is_nullable"), TextColumn("data_type"), TextColumn("full_data_type"),
       IntColumn("character_maximum_length"), IntColumn("numeric_precision"),
       IntColumn("numeric_scale"), TextColumn("is_identity"), TextColumn("identity_start"),
       TextColumn("identity_increment"), TextColumn("is_generated"),
       TextColumn("generation_expression"), TextColumn("column_comment"), TextColumn("comment")},
      rows);
}

}  // namespace

std::string InformationSchema(Context& context, const FunctionCall& call) {
  const std::string view = call.arguments.empty() ? "" : call.arguments[0].text.value_or("");
  const Catalog& catalog = context.environment().catalog();
  const auto temporary = [](std::string_view name, std::string_view condition) {
    return Format("SELECT * FROM system.information_schema.{} WHERE {}", name, condition);
  };
  const auto with = [&](const Batch& rows, std::string_view condition) {
    return Format("{} UNION ALL BY NAME SELECT * FROM {}", temporary(view, condition),
                  context.engine().Bind(ToScan(rows)));
  };
  if (view == "schemata") return with(Schemata(catalog), "false");
  if (view == "tables") return with(Tables(context), "table_catalog = 'temp'");
  if (view == "columns") return with(Columns(context), "table_catalog = 'temp'");
  if (view == "views") return temporary(view, "table_catalog = 'temp'");
  throw Error(ErrorKind::kUnsupported, Format("information_schema.{} is not supported", view),
              "Use schemata, tables, columns or views, or SHOW CREATE TABLE");
}

}  // namespace silt
