#include "engine/analysis.h"

#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "engine/types.h"

namespace silt {
namespace {

/// DuckDB renames the second `v` of a subquery to `v_1`, but leaves its alias as it was.
void MarkRepeats(duckdb::LogicalOperator& plan, QueryShape& shape) {
  std::set<std::string> repeated;
  VisitPlan(plan, [&](duckdb::LogicalOperator& node) {
    if (node.type != duckdb::LogicalOperatorType::LOGICAL_PROJECTION) return;
    std::set<std::string> seen;
    for (const auto& expression : node.expressions) {
      const std::string name = ToLower(expression->GetAlias());
      if (!name.empty() && !seen.insert(name).second) repeated.insert(name);
    }
  });
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < shape.columns.size(); ++i) {
    std::string name = ToLower(shape.columns[i].name);
    const size_t mark = name.find_last_of("_:");
    if (mark != std::string::npos && ParseNumber<int>(name.substr(mark + 1)) &&
        repeated.contains(name.substr(0, mark))) {
      name.resize(mark);
    }
    const auto [first, is_new] = positions.try_emplace(name, i);
    if (!is_new) shape.columns[first->second].is_repeated = true;
  }
}

}  // namespace

void VisitPlan(duckdb::LogicalOperator& plan,
               const std::function<void(duckdb::LogicalOperator&)>& visit) {
  visit(plan);
  for (const auto& child : plan.children) VisitPlan(*child, visit);
}

QueryShape ShapeOf(duckdb::Planner& planner) {
  QueryShape shape;
  for (size_t i = 0; i < planner.names.size(); ++i) {
    const duckdb::LogicalType& type = planner.types[i];
    shape.columns.push_back({planner.names[i], type.ToString(), ToDeltaType(type)});
  }
  MarkRepeats(*planner.plan, shape);
  return shape;
}

Analysis AnalysisOf(duckdb::Planner& planner, size_t tables) {
  Analysis analysis{.type = ToDeltaType(planner.types.at(0))};
  std::map<duckdb::idx_t, const duckdb::LogicalGet*> scans;
  VisitPlan(*planner.plan, [&](duckdb::LogicalOperator& node) {
    if (node.type == duckdb::LogicalOperatorType::LOGICAL_GET) {
      const auto& scan = node.Cast<duckdb::LogicalGet>();
      scans[scan.table_index] = &scan;
    }
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        node, [&](const duckdb::unique_ptr<duckdb::Expression>* expression) {
          analysis.is_volatile = analysis.is_volatile || (*expression)->IsVolatile();
        });
  });
  // FROM is bound first, so its tables have the lowest numbers. A scan lists a column once a name
  // has been bound to it, from any depth of subquery.
  for (auto scan = scans.begin(); analysis.columns.size() < tables; ++scan) {
    if (scan == scans.end()) throw std::logic_error("the scope of an expression must be tables");
    std::set<size_t>& read = analysis.columns.emplace_back();
    for (const duckdb::ColumnIndex& column : scan->second->GetColumnIds()) {
      read.insert(column.GetPrimaryIndex());
    }
  }
  return analysis;
}

}  // namespace silt
