#include "engine/spark/expressions.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/expression/type_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/digits.h"
#include "engine/spark/lambdas.h"
#include "engine/spark/registry.h"

namespace silt {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::FunctionExpression;
using duckdb::make_uniq;
using duckdb::ParsedExpression;
using duckdb::WindowExpression;
using Id = duckdb::LogicalTypeId;

Syntax WithOption(const std::string& rule, const std::string& option, Arguments arguments) {
  arguments.insert(arguments.begin(), TextConstant(option));
  return Typed(rule, std::move(arguments));
}

// Literals and casts.

/// DuckDB gives 0.5 a digit before the point, and a very long integer a type of its own.
Syntax Literal(duckdb::Value& value, bool is_spark_dialect) {
  const Id type = value.type().id();
  if (type == Id::BIGINT && value == duckdb::Value::BIGINT(INT32_MIN))
    return make_uniq<duckdb::ConstantExpression>(duckdb::Value::INTEGER(INT32_MIN));
  if (type != Id::HUGEINT && (type != Id::DECIMAL || !is_spark_dialect)) return nullptr;
  const Digits digits = Digits::Parse(value.ToString()).value_or(Digits());
  const size_t width = std::max<size_t>(digits.whole.size() + digits.fraction.size(), 1);
  if (width > 38) return nullptr;
  return make_uniq<duckdb::ConstantExpression>(
      value.DefaultCastAs(duckdb::LogicalType::DECIMAL(width, digits.fraction.size())));
}

Id TargetOf(const duckdb::CastExpression& cast) {
  if (cast.cast_type.id() != Id::UNBOUND) return cast.cast_type.id();
  const auto& type = duckdb::UnboundType::GetTypeExpression(cast.cast_type);
  return duckdb::TransformStringToLogicalTypeId(type->Cast<duckdb::TypeExpression>().GetTypeName());
}

Syntax Cast(duckdb::CastExpression& cast) {
  const Id target = TargetOf(cast);
  const bool is_nested = target == Id::LIST || target == Id::MAP || target == Id::STRUCT;
  Syntax& value = cast.child;
  // silt's own casts of structs go by name. The translator marks a user's, which go by position.
  if (is_nested) {
    if (MarkOf(*value) != "silt_by_position") return nullptr;
    value = std::move(value->Cast<duckdb::OperatorExpression>().children[0]);
  } else if (!(target >= Id::BOOLEAN && target <= Id::BIGINT) && target != Id::FLOAT &&
             target != Id::DOUBLE && target != Id::DECIMAL && target != Id::VARCHAR &&
             target != Id::DATE && target != Id::TIMESTAMP && target != Id::TIMESTAMP_TZ) {
    return nullptr;
  }
  const bool is_time =
      duckdb::LogicalType(target == Id::DECIMAL || is_nested ? Id::BOOLEAN : target).IsTemporal();
  if (value->GetExpressionClass() == ExpressionClass::CONSTANT && !is_nested) {
    // Spares long VALUES lists a rule for each cell.
    const duckdb::Value& constant = value->Cast<duckdb::ConstantExpression>().value;
    const bool is_plain = constant.type().id() == Id::VARCHAR || constant.type().IsIntegral();
    if (constant.IsNull() || (is_plain && !is_time)) return nullptr;
    using Special = std::pair<std::string_view, std::string_view>;
    for (const auto& [word, time] :
         {Special{"epoch", "make_timestamptz(0)"}, Special{"now", "now()"},
          Special{"today", "current_date()"}, Special{"yesterday", "current_date() - 1"},
          Special{"tomorrow", "current_date() + 1"}}) {
      if (is_time && value && EqualsIgnoreCase(StringOf(*value).value_or(""), word)) {
        value = word == "epoch" && target != Id::TIMESTAMP_TZ ? TextConstant("1970")
                                                              : FillPattern(Pattern(time), {});
      }
    }
  }
  Syntax example = make_uniq<duckdb::CastExpression>(
      cast.cast_type, make_uniq<duckdb::ConstantExpression>(duckdb::Value()));
  return Typed(cast.try_cast ? "try_cast_like" : "cast_like",
               ListOf(std::move(value), std::move(example)));
}

// Operators.

/// DuckDB gives NULL for (1, NULL) NOT IN ((2, 2)), though the first fields settle it.
Syntax RowNotIn(Syntax& in) {
  auto& subquery = in->Cast<duckdb::SubqueryExpression>();
  const Arguments& fields = subquery.child->Cast<FunctionExpression>().children;
  std::vector<std::string> names;
  std::vector<Pattern> tests;
  Arguments copies;
  for (const Syntax& field : fields) {
    names.push_back(Format("silt_in_{}", names.size()));
    tests.push_back(
        Format("coalesce(typed.compare('=', ${}, {}), true)", names.size(), names.back()));
    copies.push_back(field->Copy());
  }
  Syntax maybe = std::move(duckdb::Parser::ParseExpressionList("EXISTS (SELECT 1)")[0]);
  auto& select =
      maybe->Cast<duckdb::SubqueryExpression>().subquery->node->Cast<duckdb::SelectNode>();
  select.from_table = make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
          subquery.subquery->Copy()));
  select.from_table->column_name_alias.assign(names.begin(), names.end());
  select.where_clause = FillPattern(Join(tests, " AND "), std::move(copies));
  return FillPattern("CASE WHEN $1 THEN false WHEN $2 THEN NULL ELSE true END",
                     ListOf(std::move(in), std::move(maybe)));
}

Syntax Operator(duckdb::OperatorExpression& operation) {
  Arguments& operands = operation.children;
  switch (operation.GetExpressionType()) {
    case ExpressionType::COMPARE_IN:
      return WithOption("compare", "IN", std::move(operands));
    case ExpressionType::COMPARE_NOT_IN:
      return WithOption("compare", "NOT IN", std::move(operands));
    case ExpressionType::OPERATOR_COALESCE:
      return WithOption("common", "coalesce(@)", std::move(operands));
    case ExpressionType::ARRAY_EXTRACT:
      if (MarkOf(operation) == "silt_by_position") return nullptr;
      if (MarkOf(operation) != "silt_path") return Typed("subscript", std::move(operands));
      operands[1] = std::move(operands[1]->Cast<FunctionExpression>().children.at(0));
      return Typed("extract", std::move(operands));
    case ExpressionType::STRUCT_EXTRACT:
      if (!ColumnOf(*operands[0]) && !HasStar(*operands[0]))
        operands[0] = Typed("keep_type", ListOf(std::move(operands[0])));
      return nullptr;
    case ExpressionType::OPERATOR_NOT:
      if (operands[0]->GetExpressionClass() == ExpressionClass::SUBQUERY) {
        const auto& in = operands[0]->Cast<duckdb::SubqueryExpression>();
        if (in.child && FunctionOf(*in.child) == "row" &&
            in.comparison_type == ExpressionType::COMPARE_EQUAL) {
          return RowNotIn(operands[0]);
        }
      }
      return nullptr;
    default:
      return nullptr;
  }
}

Syntax Case(duckdb::CaseExpression& choice) {
  Arguments parts;
  for (duckdb::CaseCheck& check : choice.case_checks) {
    parts.push_back(std::move(check.when_expr));
    parts.push_back(std::move(check.then_expr));
  }
  parts.push_back(std::move(choice.else_expr));
  return Typed("choose", std::move(parts));
}

/// The translator spells x LIKE ANY (a, b) as x LIKE silt_any(a, b).
Syntax LikeSeveral(const std::string& name, Arguments& operands) {
  const std::string list = operands.size() == 2 ? FunctionOf(*operands[1]) : "";
  if (list != "silt_any" && list != "silt_all") return nullptr;
  auto tests = make_uniq<duckdb::ConjunctionExpression>(
      list == "silt_any" ? ExpressionType::CONJUNCTION_OR : ExpressionType::CONJUNCTION_AND);
  for (Syntax& pattern : operands[1]->Cast<FunctionExpression>().children) {
    tests->AddExpression(Typed("spark." + name, ListOf(operands[0]->Copy(), std::move(pattern))));
  }
  return tests;
}

// Functions.

Syntax NamedStruct(Arguments& arguments) {
  if (arguments.size() % 2 != 0)
    throw duckdb::BinderException("named_struct takes names and values by turns");
  Arguments fields;
  for (size_t i = 0; i < arguments.size(); i += 2) {
    const auto name = StringOf(*arguments[i]);
    if (!name) throw duckdb::BinderException("named_struct's field names must be constant strings");
    arguments[i + 1]->SetAlias(*name);
    fields.push_back(std::move(arguments[i + 1]));
  }
  return CallOf("struct_pack", std::move(fields));
}

/// In a call, Spark's * stands for an argument for each column.
void UnpackStars(Arguments& arguments) {
  for (Syntax& argument : arguments) {
    if (argument->GetExpressionClass() != ExpressionClass::STAR ||
        std::exchange(argument->Cast<duckdb::StarExpression>().columns, true)) {
      continue;
    }
    argument =
        make_uniq<duckdb::OperatorExpression>(ExpressionType::OPERATOR_UNPACK, std::move(argument));
  }
}

/// Makes `inner`, an agg.f(...) of a pattern, a call like `outer`: with its DISTINCT, FILTER, ORDER
/// BY and OVER.
Syntax LikeAggregate(const ParsedExpression& outer, FunctionExpression& inner) {
  Syntax copy = outer.Copy();
  const auto adopt = [&](auto& call, Syntax& filter, duckdb::vector<duckdb::OrderByNode>& orders) {
    call.function_name = inner.function_name;
    call.children = std::move(inner.children);
    call.distinct = call.distinct || inner.distinct;
    if (inner.filter) {
      filter = filter ? FillPattern("$1 AND $2", ListOf(std::move(filter), std::move(inner.filter)))
                      : std::move(inner.filter);
    }
    // With DISTINCT, DuckDB orders only by what is aggregated, which is converted now.
    for (duckdb::OrderByNode& order : orders) {
      const bool is_argument =
          call.children[0]->GetExpressionClass() == ExpressionClass::FUNCTION && call.distinct &&
          order.expression->Equals(
              *call.children[0]->template Cast<FunctionExpression>().children.back());
      if (is_argument) order.expression = call.children[0]->Copy();
    }
    if (call.distinct && orders.empty() && call.function_name == "string_agg") {
      orders.emplace_back(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_FIRST,
                          call.children[0]->Copy());
    }
    for (duckdb::OrderByNode& order : inner.order_bys->orders) orders.push_back(std::move(order));
  };
  if (copy->GetExpressionClass() == ExpressionClass::FUNCTION) {
    auto& call = copy->Cast<FunctionExpression>();
    adopt(call, call.filter, call.order_bys->orders);
  } else {
    auto& window = copy->Cast<WindowExpression>();
    adopt(window, window.filter_expr, window.arg_orders);
  }
  return copy;
}

Syntax Aggregate(const ParsedExpression& call, const std::string& name,
                 const SparkFunction& function, Arguments arguments) {
  const std::vector<SparkFunction::Parameter> parameters = function.Parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const SparkFunction::Parameter& parameter = parameters[i];
    if (i == arguments.size() && parameter.otherwise)
      arguments.push_back(FillPattern(Pattern(*parameter.otherwise), {}));
    if (parameter.kind != "any")
      arguments[i] = WithOption("as", std::string(parameter.kind), ListOf(std::move(arguments[i])));
  }
  Syntax result =
      FillPattern(function.pattern.empty() ? "agg." + name + "($*)" : Pattern(function.pattern),
                  std::move(arguments));
  VisitNodes(result, [&](Syntax& node) {
    if (node->GetExpressionClass() == ExpressionClass::FUNCTION &&
        node->Cast<FunctionExpression>().schema == "agg") {
      node = LikeAggregate(call, node->Cast<FunctionExpression>());
    }
  });
  return result;
}

Syntax FindAggregate(const ParsedExpression& call, const std::string& name, Arguments& arguments) {
  for (const SparkFunction* function : FindFunction(name)) {
    if (function->traits == SparkFunction::kAggregate && function->Takes(arguments.size())) {
      return Aggregate(call, name, *function, std::exchange(arguments, {}));
    }
  }
  return nullptr;
}

Syntax Window(Syntax& expression) {
  auto& window = expression->Cast<WindowExpression>();
  const ExpressionType type = window.GetExpressionType();
  if (type == ExpressionType::WINDOW_AGGREGATE) {
    return window.schema.empty() ? FindAggregate(window, window.function_name, window.children)
                                 : nullptr;
  }
  const bool is_rank =
      type == ExpressionType::WINDOW_RANK || type == ExpressionType::WINDOW_RANK_DENSE;
  // Spark takes rank(x), and ignores x.
  if (is_rank || type == ExpressionType::WINDOW_PERCENT_RANK) window.children.clear();
  const bool counts =
      is_rank || type == ExpressionType::WINDOW_ROW_NUMBER || type == ExpressionType::WINDOW_NTILE;
  return counts ? Typed("rank", ListOf(std::move(expression))) : nullptr;
}

/// The name under which the registry has a call. A unit that is a bare word becomes text.
std::string LookupName(FunctionExpression& call) {
  std::string name = FunctionOf(call);
  Arguments& arguments = call.children;
  const bool adds = name == "timestampadd" || name == "dateadd" || name == "date_add";
  const bool subtracts =
      name == "timestampdiff" || name == "timediff" || name == "datediff" || name == "date_diff";
  if ((!adds && !subtracts) || arguments.size() != 3) return name;
  const std::optional<std::string> unit = ColumnOf(*arguments[0]);
  if (!unit) return name;
  arguments[0] = TextConstant(*unit);
  return adds ? "timestampadd" : "timestampdiff";
}

Syntax Function(Syntax& expression) {
  auto& call = expression->Cast<FunctionExpression>();
  const std::string name = LookupName(call);
  Arguments& arguments = call.children;
  // percentile_cont(0.5) WITHIN GROUP (ORDER BY x)
  if ((name == "quantile_cont" || name == "quantile_disc") && arguments.size() == 1 &&
      !call.order_bys->orders.empty()) {
    Syntax& value = call.order_bys->orders[0].expression;
    value = WithOption("as", "double", ListOf(std::move(value)));
    return std::move(expression);
  }
  if (name == "silt_variable") return CallOf("getvariable", std::move(arguments));
  const auto rows = FindFunction(name);
  if (rows.empty()) return nullptr;
  UnpackStars(arguments);
  if (name == "named_struct") return NamedStruct(arguments);
  if (name == "struct") return NamedAfterColumns(std::move(arguments));
  if (name == "map" && !call.schema.empty()) return nullptr;
  if (rows[0]->Has(SparkFunction::kAggregate)) return FindAggregate(call, name, arguments);
  if (Syntax tests = LikeSeveral(name, arguments)) return tests;
  const auto is_lambda = [](const Syntax& argument) {
    return argument->GetExpressionClass() == ExpressionClass::LAMBDA;
  };
  for (const SparkFunction* function : rows) {
    if (function->has_lambda() && function->Takes(arguments.size()) &&
        is_lambda(arguments.back())) {
      return FillLambdaPattern(function->pattern, std::move(arguments));
    }
  }
  if (!std::ranges::any_of(rows, [](const SparkFunction* row) {
        return !row->has_lambda() && !row->Has(SparkFunction::kSyntax | SparkFunction::kGenerator);
      })) {
    return nullptr;
  }
  if (arguments.size() > 1 &&
      std::ranges::any_of(arguments, [](const Syntax& each) { return each->HasAlias(); })) {
    throw duckdb::BinderException(name + " takes its arguments by position, not by name");
  }
  return Typed("spark." + name, std::move(arguments));
}

}  // namespace

std::string MarkOf(const ParsedExpression& expression) {
  if (expression.GetExpressionType() != ExpressionType::ARRAY_EXTRACT) return "";
  return FunctionOf(*expression.Cast<duckdb::OperatorExpression>().children.at(1));
}

std::string NameOf(const ParsedExpression& column) {
  const ParsedExpression* value = &column;
  if (value->GetExpressionClass() == ExpressionClass::CAST)
    value = value->Cast<duckdb::CastExpression>().child.get();
  if (MarkOf(*value) == "silt_path")
    value = value->Cast<duckdb::OperatorExpression>().children[1].get();
  if (const std::string name = FunctionOf(*value);
      name == "silt_path" || (name == "silt_variable" && value == &column)) {
    const std::string last =
        StringOf(*value->Cast<FunctionExpression>().children.back()).value_or("");
    if (!last.empty()) return last;
  }
  return duckdb::StringUtil::Replace(column.GetName(), "[silt_by_position()]", "");
}

bool HasStar(const ParsedExpression& expression) {
  bool found = false;
  duckdb::ParsedExpressionIterator::VisitExpressionClass(
      expression, ExpressionClass::STAR, [&](const ParsedExpression&) { found = true; });
  return found;
}

Syntax NamedAfterColumns(Arguments fields) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i]->HasAlias() || HasStar(*fields[i])) continue;
    fields[i]->SetAlias(ColumnOf(*fields[i]).value_or("col" + std::to_string(i + 1)));
  }
  return CallOf("struct_pack", std::move(fields));
}

Syntax RewriteExpression(Syntax& expression, bool is_spark_dialect) {
  switch (expression->GetExpressionClass()) {
    case ExpressionClass::CONSTANT:
      return Literal(expression->Cast<duckdb::ConstantExpression>().value, is_spark_dialect);
    case ExpressionClass::CAST:
      return Cast(expression->Cast<duckdb::CastExpression>());
    case ExpressionClass::WINDOW:
      return Window(expression);
    case ExpressionClass::FUNCTION:
      return Function(expression);
    case ExpressionClass::OPERATOR:
      return Operator(expression->Cast<duckdb::OperatorExpression>());
    case ExpressionClass::CASE:
      return Case(expression->Cast<duckdb::CaseExpression>());
    case ExpressionClass::COMPARISON: {
      auto& comparison = expression->Cast<duckdb::ComparisonExpression>();
      return WithOption("compare", duckdb::ExpressionTypeToOperator(comparison.GetExpressionType()),
                        ListOf(std::move(comparison.left), std::move(comparison.right)));
    }
    case ExpressionClass::BETWEEN: {
      auto& range = expression->Cast<duckdb::BetweenExpression>();
      return WithOption(
          "compare", "BETWEEN",
          ListOf(std::move(range.input), std::move(range.lower), std::move(range.upper)));
    }
    default:
      return nullptr;
  }
}

}  // namespace silt
