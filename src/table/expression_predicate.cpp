#include "table/expression_predicate.h"

#include <arrow/array/util.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/expression.h>

#include <algorithm>
#include <array>

#include "base/arrow_status.h"
#include "data/conversion.h"

namespace silt {
namespace {

using arrow::compute::Expression;
using Op = Predicate::Op;

struct Comparison {
  std::string_view function;
  Op op;
  Op mirrored;  ///< With the column on the right.
};

constexpr std::array<Comparison, 6> kComparisons{{
    {"equal", Op::kEqual, Op::kEqual},
    {"not_equal", Op::kEqual, Op::kEqual},
    {"less", Op::kLess, Op::kGreater},
    {"less_equal", Op::kLessOrEqual, Op::kGreaterOrEqual},
    {"greater", Op::kGreater, Op::kLess},
    {"greater_equal", Op::kGreaterOrEqual, Op::kLessOrEqual},
}};

struct Column {
  ColumnPath path;
  DataType type;
};

/// Empty for anything but a column, or a field within structs, given by name.
std::optional<Column> ToColumn(const Expression& expression, const Schema& schema) {
  const arrow::FieldRef* reference = expression.field_ref();
  if (reference == nullptr) return std::nullopt;
  ColumnPath written;
  for (const arrow::FieldRef& step :
       reference->IsNested() ? *reference->nested_refs() : std::vector{*reference}) {
    if (!step.IsName()) return std::nullopt;
    written.push_back(*step.name());
  }
  Column column{.type = DataType::Struct({})};
  for (const std::string& name : written) {
    if (column.type.id != TypeId::kStruct) return std::nullopt;
    column.path.push_back(name);
    const Field& field = RequireField(schema, column.path);
    column.path.back() = field.name;
    column.type = field.type;
  }
  return column;
}

/// Opaque unless every one of `values` is exactly a value of the column's type.
Predicate Compare(Op op, const Column& column, const Array& values) {
  if (column.type.id >= TypeId::kVariant) return {};
  Predicate comparison{.op = op, .column = column.path};
  try {
    const Array converted = Convert(values, column.type, column.path.back(), FileOrigin{});
    if (converted->null_count() > 0) return {};
    for (int64_t row = 0; row < converted->length(); ++row) {
      comparison.values.push_back(LiteralAt(*converted, row));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kSchemaMismatch) throw;
    return {};
  }
  return comparison;
}

Predicate FromComparison(const Comparison& comparison, const std::vector<Expression>& operands,
                         const Schema& schema) {
  const bool mirrored = operands[0].literal() != nullptr;
  const std::optional<Column> column = ToColumn(operands[mirrored ? 1 : 0], schema);
  const arrow::Datum* value = operands[mirrored ? 0 : 1].literal();
  if (!column || value == nullptr || !value->is_scalar()) return {};
  Predicate result = Compare(mirrored ? comparison.mirrored : comparison.op, *column,
                             Unwrap(arrow::MakeArrayFromScalar(*value->scalar(), 1)));
  return comparison.function == "not_equal" ? Predicate::Not(std::move(result)) : result;
}

Predicate FromTest(const Expression::Call& call, const Column& column) {
  Predicate is_null{.op = Op::kIsNull, .column = column.path};
  if (call.function_name == "is_valid") return Predicate::Not(is_null);
  if (call.function_name == "is_null") {
    const auto* options = dynamic_cast<const arrow::compute::NullOptions*>(call.options.get());
    return options != nullptr && options->nan_is_null ? Predicate() : is_null;
  }
  const auto* set = dynamic_cast<const arrow::compute::SetLookupOptions*>(call.options.get());
  if (call.function_name != "is_in" || set == nullptr || !set->value_set.is_array()) return {};
  // Unlike SQL's IN, it is false for NULL, and so its negation is true.
  return Predicate::And(
      {Predicate::Not(is_null), Compare(Op::kIn, column, set->value_set.make_array())});
}

}  // namespace

Predicate ToPredicate(const Expression& filter, const Schema& schema) {
  if (const std::optional<Column> column = ToColumn(filter, schema)) {
    if (column->type.id != TypeId::kBoolean) return {};
    return {.op = Op::kEqual, .column = column->path, .values = {true}};
  }
  const Expression::Call* call = filter.call();
  if (call == nullptr) return {};
  const std::string& function = call->function_name;
  const std::vector<Expression>& arguments = call->arguments;
  if (arguments.size() == 1) {
    if (function == "invert") return Predicate::Not(ToPredicate(arguments[0], schema));
    const std::optional<Column> column = ToColumn(arguments[0], schema);
    return column ? FromTest(*call, *column) : Predicate();
  }
  if (arguments.size() != 2) return {};
  const bool is_and = function == "and_kleene" || function == "and";
  if (is_and || function == "or_kleene" || function == "or") {
    return {.op = is_and ? Op::kAnd : Op::kOr,
            .children = {ToPredicate(arguments[0], schema), ToPredicate(arguments[1], schema)}};
  }
  const auto* comparison = std::ranges::find(kComparisons, function, &Comparison::function);
  return comparison == kComparisons.end() ? Predicate()
                                          : FromComparison(*comparison, arguments, schema);
}

}  // namespace silt
