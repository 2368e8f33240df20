#include "engine/spark/call.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/expression/bound_expression.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include <atomic>

#include "base/format.h"
#include "engine/quote.h"
#include "engine/scope.h"
#include "engine/sealed_expression.h"

namespace silt {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::Value;

/// A larger argument is not copied for each use, since nested calls would double it at each level.
bool IsSmall(const Expression& expression) {
  int left = 100;
  const std::function<void(const Expression&)> count = [&](const Expression& node) {
    if (--left > 0) ExpressionIterator::EnumerateChildren(node, count);
  };
  count(expression);
  return left > 0;
}

/// Stands for an argument while a pattern is bound.
struct Placeholder final : BoundColumnRefExpression {
  Placeholder(const Expression& argument, duckdb::ColumnBinding place)
      : BoundColumnRefExpression(argument.return_type, place), original(argument) {}
  Bound Copy() const override {
    Bound copy = duckdb::make_uniq<Placeholder>(original, binding);
    copy->SetAlias(alias);
    return copy;
  }
  const Expression& original;
};

/// DuckDB copies the arguments of its macros, and its own wrapper refuses that.
struct BoundArgument final : duckdb::BoundExpression {
  using BoundExpression::BoundExpression;
  Syntax Copy() const override { return duckdb::make_uniq<BoundArgument>(expr->Copy()); }
};

/// A NULL is not, since DuckDB would drop a call that has one, and with it the result's type.
bool IsPlainConstant(duckdb::ClientContext& context, const Expression& argument) {
  if (argument.return_type.id() == duckdb::LogicalTypeId::SQLNULL) return argument.IsFoldable();
  if (argument.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT) {
    return !argument.Cast<duckdb::BoundConstantExpression>().value.IsNull();
  }
  Value value;
  return IsSmall(argument) && argument.IsFoldable() &&
         duckdb::ExpressionExecutor::TryEvaluateScalar(context, argument, value) && !value.IsNull();
}

void FindColumns(Bound& node, duckdb::idx_t table, std::vector<Bound*>& found) {
  if (node->GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF &&
      node->Cast<BoundColumnRefExpression>().binding.table_index == table) {
    found.push_back(&node);
  }
  ExpressionIterator::EnumerateChildren(*node,
                                        [&](Bound& child) { FindColumns(child, table, found); });
}

/// The pattern is bound over columns of a made-up table, which the arguments then replace. So a
/// lambda in it can use any argument, and none is evaluated anew for each level above it.
Bound BindPattern(duckdb::ClientContext& context, const Pattern& pattern,
                  duckdb::vector<Bound>& arguments) {
  static std::atomic<duckdb::idx_t> next_table = duckdb::idx_t{1} << 40;
  const duckdb::idx_t table = next_table++;
  // An argument's own error is not for TRY to catch.
  bool seals = pattern.starts_with("TRY(");
  std::vector<std::optional<bool>> shown(arguments.size());
  Syntax syntax = FillPattern(pattern, arguments.size(), [&](size_t number, bool) -> Syntax {
    const Expression& argument = *arguments[number - 1];
    std::optional<bool>& is_shown = shown[number - 1];
    if (!is_shown) is_shown = IsPlainConstant(context, argument);
    Bound copy = *is_shown ? argument.Copy()
                           : duckdb::make_uniq<Placeholder>(
                                 argument, duckdb::ColumnBinding(table, number - 1));
    // A macro would take it for the name of a parameter.
    copy->ClearAlias();
    return duckdb::make_uniq<BoundArgument>(std::move(copy));
  });
  VisitNodes(syntax, [](Syntax& node) {
    if (node->GetExpressionClass() != ExpressionClass::BOUND_EXPRESSION || !node->HasAlias())
      return;
    duckdb::BoundExpression::GetExpression(*node)->SetAlias(node->GetAlias());
  });
  const auto binder = duckdb::Binder::CreateBinder(context);
  binder->SetCanContainNulls(true);
  Bound bound = duckdb::ExpressionBinder(*binder, context).Bind(syntax);

  std::vector<Bound*> places;
  FindColumns(bound, table, places);
  const auto index_of = [](const Bound* place) {
    return (*place)->Cast<BoundColumnRefExpression>().binding.column_index;
  };
  std::vector<size_t> uses(arguments.size());
  for (const Bound* place : places) {
    const Expression& argument = *arguments[index_of(place)];
    seals = seals || (++uses[index_of(place)] == 2 &&
                      (argument.HasSubquery() || argument.IsVolatile() || !IsSmall(argument)));
  }
  for (Bound* place : places) {
    const size_t index = index_of(place);
    Bound& argument = arguments[index];
    if (seals) {
      *place = duckdb::make_uniq<duckdb::BoundReferenceExpression>(argument->return_type, index);
    } else {
      *place = --uses[index] == 0 ? std::move(argument) : argument->Copy();
    }
  }
  return seals ? Seal(context, std::move(bound), std::move(arguments)) : std::move(bound);
}

}  // namespace

Bound Call::Apply(duckdb::ClientContext& context, const Pattern& pattern, Bound argument) {
  duckdb::vector<Bound> arguments;
  arguments.push_back(std::move(argument));
  return Call(context, std::move(arguments)).Bind(pattern);
}

const Expression& Call::argument(size_t n) const {
  const Expression* argument = arguments_[n - 1].get();
  while (const auto* placeholder = dynamic_cast<const Placeholder*>(argument))
    argument = &placeholder->original;
  return *argument;
}

bool Call::IsLiteral(size_t n) const {
  const Expression* value = &argument(n);
  // The translator spells 1L as a cast of '1'.
  if (value->GetExpressionClass() == ExpressionClass::BOUND_CAST && type(n).IsIntegral()) {
    value = value->Cast<duckdb::BoundCastExpression>().child.get();
    if (value->return_type.id() != duckdb::LogicalTypeId::VARCHAR) return false;
  }
  return value->GetExpressionClass() == ExpressionClass::BOUND_CONSTANT;
}

std::optional<Value> Call::Constant(size_t n) const {
  Value value;
  const Expression& given = *arguments_[n - 1];
  const bool is_known =
      given.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context_, given, value);
  return is_known && !value.IsNull() ? std::optional(value) : std::nullopt;
}

std::optional<double> Call::Number(size_t n) const {
  const std::optional<Value> value = type(n).IsNumeric() ? Constant(n) : std::nullopt;
  return value ? std::optional(value->GetValue<double>()) : std::nullopt;
}

std::string Call::Text(size_t n, std::string_view what) const {
  const std::optional<Value> value = Constant(n);
  if (!value) Refuse(Format("{} must be a constant", what));
  return value->ToString();
}

std::optional<Value> Call::Evaluate(const Pattern& pattern) const {
  duckdb::vector<Bound> copies;
  for (const Bound& argument : arguments_) {
    copies.push_back(
        argument->IsFoldable() && IsSmall(*argument)
            ? argument->Copy()
            : duckdb::make_uniq<duckdb::BoundReferenceExpression>(argument->return_type, 0));
  }
  try {
    const Bound bound = BindPattern(context_, pattern, copies);
    if (bound->IsFoldable()) return duckdb::ExpressionExecutor::EvaluateScalar(context_, *bound);
  } catch (const duckdb::Exception&) {  // NOLINT(bugprone-empty-catch): that is the answer.
  }
  return std::nullopt;
}

std::string Call::TakeOption() {
  std::string option = Text(1, "an option");
  arguments_.erase(arguments_.begin());
  return option;
}

void Call::Append(const Pattern& pattern) {
  arguments_.push_back(Call(context_, {}).Bind(pattern));
}

void Call::Convert(size_t n, const Pattern& pattern) {
  if (pattern == "$1") return;
  const std::string alias = argument(n).GetAlias();
  arguments_[n - 1] = Apply(context_, pattern, std::move(arguments_[n - 1]));
  arguments_[n - 1]->SetAlias(alias);
}

bool Call::is_spark_dialect() const { return Engine::Scope::Of(context_).options.spark_dialect; }

std::string Call::zone() const { return QuoteString(SessionZone(context_)); }

Pattern Call::Choose(std::string_view topic, const Pattern& ours, const Pattern& sparks,
                     bool is_likely) const {
  if (is_spark_dialect()) return sparks;
  if (std::ranges::all_of(arguments_, [](const Bound& each) { return each->IsFoldable(); })) {
    const std::optional<Value> our = Evaluate(ours);
    const std::optional<Value> theirs = Evaluate(sparks);
    is_likely = our && (!theirs || our->ToString() != theirs->ToString());
  }
  if (is_likely) Engine::Scope::Of(context_).WarnOfDialect(topic);
  return ours;
}

Bound Call::Bind(const Pattern& pattern) {
  return pattern == "$1" ? std::move(arguments_[0]) : BindPattern(context_, pattern, arguments_);
}

void Refuse(const std::string& cause, const std::string& remedy) {
  ThrowThroughEngine(Error(ErrorKind::kUnsupported, cause, remedy));
}

}  // namespace silt
