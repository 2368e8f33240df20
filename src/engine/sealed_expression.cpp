#include "engine/sealed_expression.h"

#include <algorithm>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

namespace silt {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using Bound = duckdb::unique_ptr<Expression>;

struct Body final : duckdb::FunctionData {
  explicit Body(std::shared_ptr<const Expression> expression) : expression(std::move(expression)) {}
  duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<Body>(expression);
  }
  bool Equals(const FunctionData& other) const override {
    const auto& theirs = other.Cast<Body>().expression;
    return expression == theirs || expression->Equals(*theirs);
  }
  std::shared_ptr<const Expression> expression;
};

struct Evaluator final : duckdb::FunctionLocalState {
  Evaluator(duckdb::ClientContext& context, const Expression& body) : executor(context, body) {}
  duckdb::ExpressionExecutor executor;
};

duckdb::unique_ptr<duckdb::FunctionLocalState> Start(duckdb::ExpressionState& state,
                                                     const duckdb::BoundFunctionExpression&,
                                                     duckdb::FunctionData* data) {
  return duckdb::make_uniq<Evaluator>(state.GetContext(), *data->Cast<Body>().expression);
}

void Evaluate(duckdb::DataChunk& input, duckdb::ExpressionState& state, duckdb::Vector& result) {
  auto& evaluator = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<Evaluator>();
  evaluator.executor.ExecuteExpression(input, result);
}

/// Moves what the planner must see out of `expression`, and leaves references to it.
void MoveInputs(Bound& expression, duckdb::vector<Bound>& inputs) {
  const ExpressionClass kind = expression->GetExpressionClass();
  if (kind != ExpressionClass::BOUND_COLUMN_REF && kind != ExpressionClass::BOUND_LAMBDA_REF &&
      kind != ExpressionClass::BOUND_SUBQUERY && kind != ExpressionClass::BOUND_PARAMETER) {
    return duckdb::ExpressionIterator::EnumerateChildren(
        *expression, [&](Bound& child) { MoveInputs(child, inputs); });
  }
  const auto known =
      std::ranges::find_if(inputs, [&](const Bound& input) { return input->Equals(*expression); });
  Bound reference = duckdb::make_uniq<duckdb::BoundReferenceExpression>(expression->return_type,
                                                                        known - inputs.begin());
  if (known == inputs.end()) inputs.push_back(std::move(expression));
  expression = std::move(reference);
}

Bound MakeCall(Bound body, duckdb::vector<Bound> inputs) {
  duckdb::vector<duckdb::LogicalType> types;
  types.reserve(inputs.size());
  for (const Bound& input : inputs) types.push_back(input->return_type);
  const duckdb::LogicalType type = body->return_type;
  duckdb::ScalarFunction function("silt_sealed", std::move(types), type, Evaluate);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetInitStateCallback(Start);
  function.SetFallible();
  if (body->IsVolatile()) {
    function.SetVolatile();
  } else if (!body->IsConsistent()) {
    function.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  }
  // Plans that serialize alike are merged, and this one's meaning is all in its bind data.
  function.serialize = [](duckdb::Serializer&, duckdb::optional_ptr<duckdb::FunctionData>,
                          const duckdb::ScalarFunction&) {
    throw duckdb::NotImplementedException("a sealed expression cannot be serialized");
  };
  return duckdb::make_uniq<duckdb::BoundFunctionExpression>(
      type, std::move(function), std::move(inputs),
      duckdb::make_uniq<Body>(std::shared_ptr<const Expression>(body.release())));
}

}  // namespace

Bound Seal(duckdb::ClientContext& context, Bound body, duckdb::vector<Bound> shared) {
  MoveInputs(body, shared);
  Bound call = MakeCall(std::move(body), std::move(shared));
  duckdb::Value value;
  if (!call->IsFoldable() ||
      !duckdb::ExpressionExecutor::TryEvaluateScalar(context, *call, value) ||
      value.type() != call->return_type) {
    return call;
  }
  // The binder evaluates a constant operand anew at each level above it. Bare, it would pass for a
  // literal, whose type gives way to the other operand's.
  return MakeCall(duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value)), {});
}

}  // namespace silt
