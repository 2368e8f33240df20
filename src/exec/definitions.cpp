#include "exec/definitions.h"

#include "base/format.h"
#include "engine/quote.h"
#include "exec/row_rules.h"
#include "sql/stored_expression.h"

namespace silt {

void DefineDefault(Field& column, const SqlText& value) {
  if (column.identity() || column.GetText(kGenerationKey)) {
    throw Error(ErrorKind::kInvalidInput,
                Format("the column '{}' is generated, so it cannot have a default", column.name));
  }
  column.SetText(kDefaultKey, DefineStoredExpression(value.written, {}).spark);
}

void DefineConstraint(Metadata& metadata, const CheckConstraint& constraint) {
  const StoredExpression condition =
      DefineStoredExpression(constraint.condition.written, metadata.schema);
  if (!condition.deterministic) {
    throw Error(
        ErrorKind::kInvalidInput,
        Format("the constraint {} depends on when or by whom it is checked", constraint.name));
  }
  const std::string key = std::string(kConstraintPrefix) + ToLower(constraint.name);
  if (const auto [existing, added] = metadata.configuration.emplace(key, condition.spark); !added) {
    throw Error(ErrorKind::kAlreadyExists,
                Format("the constraint {} exists: {}", constraint.name, existing->second),
                "Drop it first, or choose another name");
  }
}

void CheckDefinitions(Context& context, const TableDefinition& table) {
  const Schema& schema = table.schema();
  const auto has_default = [](const Field& column) {
    return column.GetText(kDefaultKey).has_value();
  };
  if (RowRules::HasNone(table) && std::ranges::none_of(schema, has_default)) return;

  Engine& engine = context.engine();
  RowRules rules(engine, table);
  NewRows rows{.from = engine.Bind(TableScan{.table = std::make_shared<TableDefinition>(table)})};
  for (size_t i = 0; i < schema.size(); ++i) {
    const bool computed = rules.IsGenerated(i) || schema[i].identity();
    rows.values.push_back(computed ? std::nullopt : std::optional(QuoteName(schema[i].name)));
    if (has_default(schema[i])) engine.Evaluate(engine.Assign(rules.DefaultFor(i), schema[i]));
  }
  engine.Describe(rules.InsertQuery(rows));
  for (const auto& [name, text] : table.properties.constraints) {
    const std::string condition = ReadStoredExpression(text, schema).engine;
    const auto type =
        engine.Describe(Format("SELECT {} FROM {}", condition, rows.from)).columns[0].type;
    if (!type || type->id != TypeId::kBoolean) {
      throw Error(ErrorKind::kInvalidInput,
                  Format("the constraint {} ({}) is no condition", name, text),
                  "Write one that is true or false");
    }
  }
}

}  // namespace silt
