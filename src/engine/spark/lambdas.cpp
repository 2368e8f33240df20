#include "engine/spark/lambdas.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>

#include "base/text.h"
#include "engine/spark/expressions.h"

namespace silt {
namespace {

using duckdb::ExpressionClass;
using duckdb::LambdaExpression;

std::vector<std::string> ParametersOf(const duckdb::ParsedExpression& lambda) {
  std::vector<std::string> names;
  duckdb::ParsedExpressionIterator::VisitExpression<duckdb::ColumnRefExpression>(
      *lambda.Cast<LambdaExpression>().lhs,
      [&](const duckdb::ColumnRefExpression& name) { names.push_back(name.GetColumnName()); });
  return names;
}

/// The body of the lambda `call[0]`, with the other arguments for its parameters.
Syntax Apply(Arguments& call) {
  if (call[0]->GetExpressionClass() != ExpressionClass::LAMBDA) {
    throw duckdb::BinderException("a lambda, such as x -> x + 1, must stand for " +
                                  call[0]->ToString());
  }
  const std::vector<std::string> names = ParametersOf(*call[0]);
  if (names.size() >= call.size()) {
    throw duckdb::BinderException("this lambda can have at most " +
                                  Count(std::ssize(call) - 1, "parameter"));
  }
  Syntax body = std::move(call[0]->Cast<LambdaExpression>().expr);
  if (FunctionOf(*body) == "row")
    body = NamedAfterColumns(std::move(body->Cast<duckdb::FunctionExpression>().children));
  for (size_t i = 0; i < names.size(); ++i) ReplaceName(body, names[i], *call[i + 1]);
  return body;
}

}  // namespace

Syntax FillLambdaPattern(std::string_view pattern, Arguments arguments) {
  // Named after the user's parameters, the pattern's own hide only what those hide.
  std::string suffix;
  for (Syntax& argument : arguments) {
    if (argument->GetExpressionClass() == ExpressionClass::LAMBDA) {
      suffix += "$" + Join(ParametersOf(*argument), "$");
    } else {
      argument = Typed("keep_type", ListOf(std::move(argument)));
    }
  }
  Syntax result = FillPattern(Pattern(pattern), arguments.size(), [&](size_t number, bool) {
    return CallOf("silt_place", ListOf(TextConstant(std::to_string(number - 1))));
  });
  VisitNodes(result, [&](Syntax& node) {
    if (ColumnOf(*node)) node->Cast<duckdb::ColumnRefExpression>().column_names[0] += suffix;
    const std::string name = FunctionOf(*node);
    if (name != "silt_place" && name != "apply") return;
    Arguments& parts = node->Cast<duckdb::FunctionExpression>().children;
    const std::string alias = node->GetAlias();
    node = name == "apply" ? Apply(parts)
                           : std::move(arguments[std::stoul(StringOf(*parts[0]).value_or(""))]);
    node->SetAlias(alias);
  });
  return result;
}

void ReplaceName(Syntax& expression, const std::string& name,
                 const duckdb::ParsedExpression& value) {
  const auto is_name = [&](const std::string& other) { return EqualsIgnoreCase(other, name); };
  if (expression->GetExpressionClass() == ExpressionClass::LAMBDA &&
      std::ranges::any_of(ParametersOf(*expression), is_name)) {
    return;
  }
  if (!ColumnOf(*expression)) {
    return duckdb::ParsedExpressionIterator::EnumerateChildren(
        *expression, [&](Syntax& child) { ReplaceName(child, name, value); });
  }
  const auto& path = expression->Cast<duckdb::ColumnRefExpression>().column_names;
  if (!is_name(path[0])) return;
  Syntax replacement = value.Copy();
  for (size_t i = 1; i < path.size(); ++i) {
    replacement = duckdb::make_uniq<duckdb::OperatorExpression>(
        duckdb::ExpressionType::STRUCT_EXTRACT, std::move(replacement), TextConstant(path[i]));
  }
  replacement->SetAlias(expression->GetAlias());
  expression = std::move(replacement);
}

}  // namespace silt
