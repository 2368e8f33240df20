#include "engine/spark/plans.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include <map>
#include <set>

#include "base/text.h"
#include "engine/analysis.h"
#include "engine/spark/coercion.h"

namespace silt {
namespace {

using duckdb::LogicalOperatorType;
using duckdb::LogicalType;
using Id = duckdb::LogicalTypeId;

constexpr const char* kUnionMark = "silt_union";

/// Of one query, which has a connection to itself.
struct Rounds final : duckdb::ClientContextState {
  static Rounds& Of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<Rounds>(kUnionMark);
  }

  bool is_left_alone = false;
  bool converts = false;
  bool has_news = false;
  std::set<std::string> array_fields;
  using Column = std::pair<std::string, LogicalType>;
  /// By the number of the set operation, and of its branch.
  std::map<std::string, std::map<std::string, std::vector<Column>>> branches;
};

std::optional<LogicalType> CommonOf(const std::vector<LogicalType>& types) {
  std::optional<LogicalType> common = LogicalType(Id::SQLNULL);
  for (const LogicalType& type : types) {
    if (common) common = CommonType(*common, type, true);
  }
  return common;
}

/// The kinds of its parts, or else the names of its fields.
std::string Outline(const LogicalType& type, bool of_names) {
  std::string outline;
  duckdb::TypeVisitor::Contains(type, [&](const LogicalType& part) {
    if (!of_names) outline += static_cast<char>(part.id());
    if (!of_names || part.id() != Id::STRUCT) return false;
    for (const auto& [name, field] : duckdb::StructType::GetChildTypes(part))
      outline += ToLower(name) + ",";
    return false;
  });
  return outline;
}

/// A cast that the binder added has the place of its operand.
const LogicalType& TypeBeforeCast(const duckdb::Expression& column) {
  if (column.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return column.return_type;
  const duckdb::Expression& operand = *column.Cast<duckdb::BoundCastExpression>().child;
  return operand.GetQueryLocation() == column.GetQueryLocation() ? operand.return_type
                                                                 : column.return_type;
}

void CheckUnion(duckdb::LogicalOperator& operation) {
  std::map<size_t, std::vector<LogicalType>> sources;
  std::map<size_t, LogicalType> results;
  for (const auto& branch : operation.children) {
    branch->ResolveOperatorTypes();
    for (size_t i = 0; i < branch->types.size(); ++i) {
      const bool is_projection = branch->type == LogicalOperatorType::LOGICAL_PROJECTION;
      sources[i].push_back(is_projection ? TypeBeforeCast(*branch->expressions[i])
                                         : branch->types[i]);
      results[i] = branch->types[i];
    }
  }
  for (const auto& [i, types] : sources) {
    const std::optional<LogicalType> common = CommonOf(types);
    if (!common || duckdb::TypeVisitor::Contains(*common, Id::SQLNULL)) continue;
    const bool mixes_names = std::ranges::any_of(types, [&](const LogicalType& type) {
      return !duckdb::TypeVisitor::Contains(type, Id::SQLNULL) &&
             Outline(type, true) != Outline(*common, true);
    });
    if (mixes_names || Outline(*common, false) != Outline(results[i], false)) {
      throw duckdb::BinderException({{kUnionMark, ""}},
                                    "a view's UNION has columns of different types. Cast them to " +
                                        ToUpper(SparkTypeName(*common)));
    }
  }
}

void OrderLikeSpark(duckdb::ClientContext& context,
                    duckdb::vector<duckdb::BoundOrderByNode>& orders) {
  for (duckdb::BoundOrderByNode& order : orders) {
    if (!order.expression->return_type.IsNested() ||
        duckdb::TypeVisitor::Contains(order.expression->return_type, Id::ARRAY))
      continue;
    order.expression = Call::Apply(context, "silt_order_key($1)", std::move(order.expression));
  }
}

/// For USING, DuckDB casts text to the other key's own type.
void CompareLikeSpark(duckdb::ClientContext& context, duckdb::JoinCondition& condition) {
  const std::array types = {TypeBeforeCast(*condition.left), TypeBeforeCast(*condition.right)};
  if ((types[0] == LogicalType::VARCHAR) == (types[1] == LogicalType::VARCHAR)) return;
  const std::optional<LogicalType> common = CommonType(types[0], types[1], true);
  if (!common || *common == condition.left->return_type) return;
  for (Bound* key : {&condition.left, &condition.right}) {
    if (TypeBeforeCast(**key) != (*key)->return_type)
      *key = std::move((*key)->Cast<duckdb::BoundCastExpression>().child);
    *key = duckdb::BoundCastExpression::AddCastToType(context, std::move(*key), *common);
  }
}

void CheckPlan(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  if (!statement.plan) return;
  VisitPlan(*statement.plan, [&](duckdb::LogicalOperator& node) {
    if (node.type == LogicalOperatorType::LOGICAL_ORDER_BY) {
      OrderLikeSpark(input.context, node.Cast<duckdb::LogicalOrder>().orders);
    } else if (node.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
      for (auto& condition : node.Cast<duckdb::LogicalComparisonJoin>().conditions)
        CompareLikeSpark(input.context, condition);
    } else if (node.type == LogicalOperatorType::LOGICAL_WINDOW) {
      for (Bound& window : node.expressions) {
        OrderLikeSpark(input.context, window->Cast<duckdb::BoundWindowExpression>().orders);
      }
    } else if (node.type == LogicalOperatorType::LOGICAL_UNION ||
               node.type == LogicalOperatorType::LOGICAL_EXCEPT ||
               node.type == LogicalOperatorType::LOGICAL_INTERSECT) {
      if (!Rounds::Of(input.context).is_left_alone) CheckUnion(node);
    }
  });
}

}  // namespace

void RegisterPlanChecks(duckdb::DatabaseInstance& database) {
  duckdb::PlannerExtension::Register(duckdb::DBConfig::GetConfig(database),
                                     {.post_bind_function = CheckPlan});
}

bool NeedsAnotherRound(duckdb::ClientContext& context, const duckdb::ErrorData& error) {
  Rounds& rounds = Rounds::Of(context);
  const std::string& message = error.RawMessage();
  constexpr std::string_view kNoStruct = "Cannot extract field '";
  if (message.starts_with(kNoStruct)) {
    const size_t size = message.find("' from") - kNoStruct.size();
    return rounds.array_fields.insert(ToLower(message.substr(kNoStruct.size(), size))).second;
  }
  const bool needs_types = error.ExtraInfo().contains(kUnionMark) ||
                           message.find(" in IN/ANY/ALL ") != std::string::npos;
  const bool is_first = needs_types && !std::exchange(rounds.converts, true);
  return std::exchange(rounds.has_news, false) || is_first;
}

bool IsFieldOfArray(duckdb::ClientContext& context, const std::string& name) {
  const std::set<std::string>& fields = Rounds::Of(context).array_fields;
  return !fields.empty() && fields.contains(ToLower(name));
}

bool ConvertsBranches(duckdb::ClientContext& context) { return Rounds::Of(context).converts; }

void LeaveUnionsAlone(duckdb::ClientContext& context) { Rounds::Of(context).is_left_alone = true; }

Pattern ConvertBranch(Call& call) {
  Rounds& rounds = Rounds::Of(call.context());
  auto& branches = rounds.branches[call.TakeOption()];
  std::vector<Rounds::Column>& columns = branches[call.TakeOption()];
  const std::string& name = call.argument(1).GetAlias();
  const size_t position =
      std::ranges::find(columns, name, &Rounds::Column::first) - columns.begin();
  if (position == columns.size()) columns.emplace_back(name, Id::INVALID);
  rounds.has_news =
      std::exchange(columns[position].second, call.type(1)) != call.type(1) || rounds.has_news;
  std::vector<LogicalType> types;
  for (const auto& [number, branch] : branches) {
    if (position < branch.size()) types.push_back(branch[position].second);
  }
  if (const std::optional<LogicalType> common = CommonOf(types)) CastArgument(call, 1, *common);
  return "$1";
}

}  // namespace silt
