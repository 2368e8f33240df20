#include "engine/spark/joins.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include "engine/spark/patterns.h"

namespace silt {
namespace {

using duckdb::make_uniq;
using duckdb::StarExpression;
using duckdb::TableReferenceType;
using Table = duckdb::unique_ptr<duckdb::TableRef>;
using Names = std::vector<std::string>;

/// The keys, and then `star` without them.
void AppendColumns(const Names& keys, Syntax star, Arguments& columns) {
  for (const std::string& key : keys) {
    auto& rest = star->Cast<StarExpression>();
    if (rest.replace_list.contains(key) ||
        rest.rename_list.contains(duckdb::QualifiedColumnName(key)))
      continue;
    if (rest.exclude_list.insert(duckdb::QualifiedColumnName(key)).second)
      columns.push_back(make_uniq<duckdb::ColumnRefExpression>(key));
  }
  columns.push_back(std::move(star));
}

/// DuckDB shows a key where the left side has it, so that side is made to have them first.
void Reorder(Table& table, const Names& keys) {
  std::string alias = table->alias;
  if (alias.empty() && table->type == TableReferenceType::BASE_TABLE)
    alias = table->Cast<duckdb::BaseTableRef>().table_name;
  auto select = make_uniq<duckdb::SelectNode>();
  AppendColumns(keys, make_uniq<StarExpression>(), select->select_list);
  select->from_table = std::move(table);
  auto statement = make_uniq<duckdb::SelectStatement>();
  statement->node = std::move(select);
  table = make_uniq<duckdb::SubqueryRef>(std::move(statement), alias);
}

/// Collects in `keys` those of the joins whose left side is a join too, the outermost first.
bool Visit(duckdb::TableRef& table, Names& keys) {
  if (table.type != TableReferenceType::JOIN) return true;
  auto& join = table.Cast<duckdb::JoinRef>();
  const Names own(join.using_columns.begin(), join.using_columns.end());
  if (join.left->type == TableReferenceType::JOIN) {
    keys.insert(keys.end(), own.begin(), own.end());
  } else if (!own.empty()) {
    Reorder(join.left, own);
  }
  Names on_the_right;
  return Visit(*join.left, keys) && Visit(*join.right, on_the_right) && on_the_right.empty() &&
         join.ref_type != duckdb::JoinRefType::NATURAL;
}

bool IsPlainStar(const Syntax& column) {
  if (column->GetExpressionClass() != duckdb::ExpressionClass::STAR) return false;
  const auto& star = column->Cast<StarExpression>();
  return star.relation_name.empty() && !star.columns;
}

}  // namespace

bool PutJoinKeysFirst(duckdb::SelectNode& select) {
  if (std::ranges::none_of(select.select_list, IsPlainStar)) return true;
  Names keys;
  const bool is_known = Visit(*select.from_table, keys);
  for (Syntax& column : std::exchange(select.select_list, {})) {
    const bool is_star = IsPlainStar(column);
    AppendColumns(is_star ? keys : Names(), std::move(column), select.select_list);
  }
  return is_known;
}

}  // namespace silt
