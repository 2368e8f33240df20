#include "engine/spark/patterns.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>

#include <map>

#include "base/text.h"

namespace silt {
namespace {

using duckdb::ExpressionClass;
using duckdb::ParsedExpression;

/// Most are parsed over and over: "$1 = $2", say.
Syntax Parse(const Pattern& pattern) {
  constexpr size_t kMostKept = 1000;
  thread_local std::map<Pattern, Syntax> known;
  if (const auto found = known.find(pattern); found != known.end()) return found->second->Copy();
  Syntax syntax = std::move(duckdb::Parser::ParseExpressionList(pattern)[0]);
  VisitNodes(syntax, [](Syntax& node) {
    if (node->GetExpressionClass() == ExpressionClass::FUNCTION) {
      auto& call = node->Cast<duckdb::FunctionExpression>();
      if (const std::string alias = call.GetAlias();
          call.schema == "typed" || call.schema == "spark") {
        node = Typed((call.schema == "spark" ? "spark." : "") + call.function_name,
                     std::move(call.children));
        node->SetAlias(alias);
      }
    }
    // It would point into the user's statement, at the wrong place.
    node->SetQueryLocation({});
  });
  if (known.size() >= kMostKept) known.clear();
  if (pattern.size() < kMostKept) known.emplace(pattern, syntax->Copy());
  return syntax;
}

}  // namespace

Syntax FillPattern(Pattern pattern, size_t count,
                   const std::function<Syntax(size_t, bool)>& argument) {
  if (const size_t all = pattern.find("$*"); all != Pattern::npos) {
    const size_t comma = count == 0 && pattern[all - 1] == ' ' ? 2 : 0;
    pattern.replace(all - comma, comma + 2, Places(1, count));
  }
  Syntax syntax = Parse(pattern);
  std::vector<std::pair<Syntax*, size_t>> places;
  std::vector<size_t> uses(count + 1);
  VisitNodes(syntax, [&](Syntax& node) {
    if (node->GetExpressionClass() != ExpressionClass::PARAMETER) return;
    places.emplace_back(&node, std::stoul(node->Cast<duckdb::ParameterExpression>().identifier));
    ++uses.at(places.back().second);
  });
  for (const auto& [place, number] : places) {
    const std::string alias = (*place)->GetAlias();
    *place = argument(number, --uses[number] == 0);
    if (!alias.empty()) (*place)->SetAlias(alias);
  }
  return syntax;
}

Syntax FillPattern(Pattern pattern, Arguments arguments) {
  return FillPattern(std::move(pattern), arguments.size(), [&](size_t number, bool is_last_use) {
    Syntax& argument = arguments[number - 1];
    if (is_last_use) return std::move(argument);
    return argument->Copy();
  });
}

Pattern Places(size_t first, size_t last) {
  Pattern places;
  for (size_t n = first; n <= last; ++n) places += (n > first ? ", $" : "$") + std::to_string(n);
  return places;
}

Syntax Typed(const std::string& rule, Arguments arguments) {
  arguments.insert(arguments.begin(), TextConstant(rule));
  return CallOf("silt_typed", std::move(arguments));
}

Syntax CallOf(const std::string& name, Arguments arguments) {
  return duckdb::make_uniq<duckdb::FunctionExpression>(name, std::move(arguments));
}

Syntax TextConstant(const std::string& text) {
  return duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value(text));
}

std::optional<std::string> StringOf(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::CONSTANT) return std::nullopt;
  const duckdb::Value& value = expression.Cast<duckdb::ConstantExpression>().value;
  if (value.type().id() != duckdb::LogicalTypeId::VARCHAR) return std::nullopt;
  return value.ToString();
}

std::optional<std::string> ColumnOf(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::COLUMN_REF) return std::nullopt;
  return expression.Cast<duckdb::ColumnRefExpression>().GetColumnName();
}

std::string FunctionOf(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::FUNCTION) return "";
  const auto& call = expression.Cast<duckdb::FunctionExpression>();
  // DuckDB's parser puts the calls that it makes of special syntax in the schema "main".
  const bool is_plain =
      call.catalog.empty() && (call.schema.empty() || call.schema == DEFAULT_SCHEMA);
  return is_plain ? ToLower(call.function_name) : "";
}

void VisitNodes(Syntax& expression, const std::function<void(Syntax&)>& visit) {
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      *expression, [&](Syntax& child) { VisitNodes(child, visit); });
  visit(expression);
}

}  // namespace silt
