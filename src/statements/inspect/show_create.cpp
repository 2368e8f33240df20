#include "base/format.h"
#include "exec/rows.h"
#include "protocol/schema_text.h"
#include "sql/stored_expression.h"
#include "statements/statements.h"

namespace silt {
namespace {

/// Whether the table keeps the property for itself, so that no statement states it.
bool IsManaged(const std::string& key) {
  try {
    StringMap none;
    UnsetProperty(none, key);
    return false;
  } catch (const Error&) {
    return true;
  }
}

std::string ListOf(const std::vector<std::string>& items) {
  return "(\n  " + Join(items, ",\n  ") + ")";
}

class Definition {
 public:
  explicit Definition(const TableDefinition& table) : table_(table) {}

  /// The columns and constraints.
  std::string Elements() {
    std::vector<std::string> elements;
    for (const Field& column : table_.schema()) elements.push_back(Column(column));
    for (const auto& [name, condition] : table_.properties.constraints) {
      elements.push_back(
          Format("CONSTRAINT {} CHECK ({})", Backticked(name), Expression(condition)));
    }
    for (const std::string& condition : invariants_) {
      elements.push_back(Format("CHECK ({})", Expression(condition)));
    }
    return ListOf(elements);
  }

 private:
  /// In Spark's dialect, whoever wrote it. One that silt cannot read is shown as it is stored.
  std::string Expression(const std::string& stored) const {
    try {
      return ReadStoredExpression(stored, table_.schema()).spark;
    } catch (const Error&) {
      return stored;
    }
  }

  std::string Type(const DataType& type) {
    if (!type.is_nested()) return ToUpper(TypeName(type));
    std::vector<std::string> parts;
    parts.reserve(type.children.size());
    for (const Field& child : type.children) {
      parts.push_back(type.id == TypeId::kStruct ? Column(child, ": ") : Type(child.type));
    }
    const char* name = type.id == TypeId::kArray ? "ARRAY" : "MAP";
    return Format("{}<{}>", type.id == TypeId::kStruct ? "STRUCT" : name, Join(parts, ", "));
  }

  std::string Column(const Field& field, std::string_view separator = " ") {
    std::string text = Format("{}{}{}", Backticked(field.name), separator, Type(field.type));
    if (!field.nullable) text += " NOT NULL";
    if (const auto value = field.GetText(kDefaultKey)) text += " DEFAULT " + Expression(*value);
    if (const auto value = field.GetText(kGenerationKey)) {
      text += Format(" GENERATED ALWAYS AS ({})", Expression(*value));
    }
    if (const auto identity = field.identity()) {
      text += Format(" GENERATED {} AS IDENTITY (START WITH {} INCREMENT BY {})",
                     identity->allow_explicit_insert ? "BY DEFAULT" : "ALWAYS", identity->start,
                     identity->step);
    }
    if (const auto comment = field.GetText(kCommentKey))
      text += " COMMENT " + SparkString(*comment);
    if (auto condition = field.invariant()) invariants_.push_back(*std::move(condition));
    return text;
  }

  const TableDefinition& table_;
  std::vector<std::string> invariants_;
};

std::string Clause(std::string_view words, const std::vector<ColumnPath>& columns) {
  if (columns.empty()) return "";
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ColumnPath& column : columns) names.push_back(FormatColumnPath(column));
  return Format("\n{} ({})", words, Join(names, ", "));
}

}  // namespace

Outcome Execute(Context& context, const ShowCreateTable& statement) {
  const TableName& name = statement.table;
  const OpenTable open = context.names().Open(name);
  const TableDefinition& table = open.definition();
  const std::string schema = ToLower(context.names().SchemaOf(name));
  std::string text = Format("CREATE TABLE {} {}\nUSING delta",
                            name.is_path ? "delta." + Backticked(table.location)
                                         : FormatColumnPath({schema, ToLower(name.name)}),
                            Definition(table).Elements());

  std::vector<ColumnPath> partitioning;
  partitioning.reserve(table.metadata.partition_columns.size());
  for (const std::string& column : table.metadata.partition_columns) {
    partitioning.push_back({column});
  }
  text += Clause("PARTITIONED BY", partitioning) + Clause("CLUSTER BY", table.clustering_columns);
  if (const auto& comment = table.metadata.description)
    text += "\nCOMMENT " + SparkString(*comment);
  const auto entry =
      name.is_path ? std::nullopt : context.environment().catalog().FindTable(schema, name.name);
  if (entry && !entry->managed) text += "\nLOCATION " + SparkString(table.location);
  std::vector<std::string> properties;
  for (const auto& [key, value] : table.metadata.configuration) {
    if (!IsManaged(key)) properties.push_back(SparkString(key) + " = " + SparkString(value));
  }
  if (!properties.empty()) text += "\nTBLPROPERTIES " + ListOf(properties);
  return {{.rows = ToReader(MakeRows({TextColumn("createtab_stmt")}, {{text}}))}};
}

}  // namespace silt
