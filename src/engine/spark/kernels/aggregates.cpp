// The aggregates whose types, precision or order differ from DuckDB's.

#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>

#include <cmath>

#include "engine/spark/call.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

using duckdb::DecimalType;
using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::PhysicalType;
using duckdb::Vector;
using BoundArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;
using BindData = duckdb::unique_ptr<duckdb::FunctionData>;
using Aggregate = duckdb::AggregateFunction;

/// Adapts a state that has Add(value) and Merge(other) to DuckDB's executors.
struct Accumulate {
  static bool IgnoreNull() { return true; }
  template <typename State>
  static void Initialize(State& state) {
    new (&state) State();
  }
  template <typename Input, typename State, typename>
  static void Operation(State& state, const Input& value, duckdb::AggregateUnaryInput&) {
    state.Add(value);
  }
  template <typename Input, typename State, typename>
  static void ConstantOperation(State& state, const Input& value, duckdb::AggregateUnaryInput&,
                                idx_t count) {
    for (idx_t i = 0; i < count; ++i) state.Add(value);
  }
  template <typename State, typename>
  static void Combine(const State& source, State& target, duckdb::AggregateInputData&) {
    target.Merge(source);
  }
  template <typename Result, typename State>
  static void Finalize(State& state, Result& result, duckdb::AggregateFinalizeData& data) {
    const std::optional<Result> value = state.Finish();
    if (value) result = *value;
    if (!value) data.ReturnNull();
  }
  template <typename State>
  static void Destroy(State& state, duckdb::AggregateInputData&) {
    state.~State();
  }
};

// sum and avg.

struct Total {
  duckdb::hugeint_t sum;  ///< Not an Int128: DuckDB aligns states to eight bytes only.
  int64_t count;

  template <typename Input>
  void Add(Input value) {
    AddUp(Widen(value), 1);
  }
  void Merge(const Total& other) { AddUp(Widen(other.sum), other.count); }

  void AddUp(Int128 value, int64_t values) {
    if (__builtin_add_overflow(Widen(sum), value, &value)) {
      ThrowOverflow(LogicalType::DECIMAL(kMaxPrecision, 0));
    }
    sum.upper = static_cast<int64_t>(value >> 64);
    sum.lower = static_cast<uint64_t>(value);
    count += values;
  }
};

struct TotalKind final : duckdb::FunctionData {
  /// For an average, how many fraction digits it adds.
  std::optional<int> shift;
  bool is_null_on_overflow = false;

  BindData Copy() const override { return duckdb::make_uniq<TotalKind>(*this); }
  bool Equals(const FunctionData& other) const override {
    const auto& theirs = other.Cast<TotalKind>();
    return shift == theirs.shift && is_null_on_overflow == theirs.is_null_on_overflow;
  }
};

void FinishTotals(Vector& states, duckdb::AggregateInputData& input, Vector& result, idx_t count,
                  idx_t offset) {
  const auto& kind = input.bind_data->Cast<TotalKind>();
  states.Flatten(count);
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (idx_t i = 0; i < count; ++i) {
    const Total& total = *At<Total*>(states, i);
    if (total.count == 0) {
      FlatVector::SetNull(result, offset + i, true);
    } else if (kind.shift) {
      SetQuotient(result, offset + i, Widen(total.sum), *kind.shift, total.count);
    } else if (!TrySetDigits(result, offset + i, Widen(total.sum))) {
      if (!kind.is_null_on_overflow) ThrowOverflow(result.GetType());
      FlatVector::SetNull(result, offset + i, true);
    }
  }
}

template <typename Input>
void ReadAs(duckdb::AggregateFunction& function) {
  function.SetStateUpdateCallback(function.UnaryScatterUpdate<Total, Input, Accumulate>);
  function.SetStateSimpleUpdateCallback(function.UnaryUpdate<Total, Input, Accumulate>);
}

BindData BindNative(duckdb::ClientContext& context, const std::string& name,
                    duckdb::AggregateFunction& function, BoundArguments& arguments) {
  auto& overloads = duckdb::Catalog::GetEntry<duckdb::AggregateFunctionCatalogEntry>(
                        context, SYSTEM_CATALOG, DEFAULT_SCHEMA, name)
                        .functions;
  duckdb::ErrorData error;
  const auto best = duckdb::FunctionBinder(context).BindFunction(name, overloads, arguments, error);
  if (!best.IsValid()) error.Throw();
  function = overloads.GetFunctionByOffset(best.GetIndex());
  if (!function.HasBindCallback()) return nullptr;
  return function.GetBindCallback()(context, function, arguments);
}

/// An integer's sum is a BIGINT; a decimal's sum gains ten digits, and its average four.
BindData BindTotal(duckdb::ClientContext& context, duckdb::AggregateFunction& function,
                   BoundArguments& arguments) {
  const bool averages = function.name == "silt_avg";
  const LogicalType type = arguments[0]->return_type;
  const bool is_integer =
      type.IsIntegral() && type.IsSigned() && type.id() != LogicalTypeId::HUGEINT;
  if (type.id() != LogicalTypeId::DECIMAL && (averages || !is_integer)) {
    return BindNative(context, averages ? "avg" : "sum", function, arguments);
  }
  auto kind = duckdb::make_uniq<TotalKind>();
  kind->is_null_on_overflow = function.name == "silt_try_sum";
  function.arguments = {type};
  function.SetReturnType(LogicalType::BIGINT);
  if (!is_integer) {
    const int scale = DecimalType::GetScale(type);
    if (averages) kind->shift = std::min(4, kMaxPrecision - scale);
    const int precision =
        std::min(DecimalType::GetWidth(type) + (averages ? 4 : 10), kMaxPrecision);
    function.SetReturnType(LogicalType::DECIMAL(precision, scale + kind->shift.value_or(0)));
  }
  if (type.InternalType() == PhysicalType::INT8) ReadAs<int8_t>(function);
  if (type.InternalType() == PhysicalType::INT16) ReadAs<int16_t>(function);
  if (type.InternalType() == PhysicalType::INT32) ReadAs<int32_t>(function);
  if (type.InternalType() == PhysicalType::INT64) ReadAs<int64_t>(function);
  if (type.InternalType() == PhysicalType::INT128) ReadAs<duckdb::hugeint_t>(function);
  return kind;
}

/// DuckDB takes a NULL within a struct or an array for the largest value, and Spark for the least.
BindData BindExtreme(duckdb::ClientContext& context, Aggregate& function,
                     BoundArguments& arguments) {
  const std::string name = function.name.substr(function.name.size() - 3);
  if (!arguments[0]->return_type.IsNested()) return BindNative(context, name, function, arguments);
  arguments.push_back(Call::Apply(context, "silt_order_key($1)", arguments[0]->Copy()));
  return BindNative(context, "arg_" + name, function, arguments);
}

Aggregate OfAnyType(const std::string& name, duckdb::bind_aggregate_function_t bind) {
  Aggregate function(name, {LogicalType::ANY}, LogicalType::ANY, Aggregate::StateSize<Total>,
                     Aggregate::StateInitialize<Total, Accumulate>, nullptr,
                     Aggregate::StateCombine<Total, Accumulate>, FinishTotals,
                     duckdb::FunctionNullHandling::DEFAULT_NULL_HANDLING, nullptr, bind);
  function.SetOrderDependent(duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT);
  return function;
}

/// The sums of the powers of the distances from the mean. DuckDB sums the values' own powers,
/// which leaves no digits if they lie close together.
template <bool kIsKurtosis>
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double cubes = 0;
  double fourths = 0;

  void Add(double value) { Merge({.count = 1, .mean = value}); }

  void Merge(const Moments& other) {
    const double a = count;
    const double b = other.count;
    if (b == 0) return;
    count += b;
    const double gap = other.mean - mean;
    const double share = gap / count;
    fourths += other.fourths +
               (gap * share * share * share * a * b * ((a * a) - (a * b) + (b * b))) +
               (6 * share * share * ((a * a * other.squares) + (b * b * squares))) +
               (4 * share * ((a * other.cubes) - (b * cubes)));
    cubes += other.cubes + (gap * share * share * a * b * (a - b)) +
             (3 * share * ((a * other.squares) - (b * squares)));
    squares += other.squares + (gap * share * a * b);
    mean += share * b;
  }

  std::optional<double> Finish() const {
    if (squares == 0) return std::nullopt;
    return kIsKurtosis ? (count * fourths / (squares * squares)) - 3
                       : std::sqrt(count) * cubes / std::sqrt(squares * squares * squares);
  }
};

/// Estimates from the smallest hashes, with a standard error of 2.2%; Spark's is 5%, and DuckDB's
/// 13%. Fewer values than it keeps are counted exactly.
class DistinctCount {
 public:
  void Add(uint64_t hash) {
    if (hash >= limit_) return;
    hashes_.push_back(hash);
    if (hashes_.size() >= (2 * settled_) + 16) Settle();
  }

  void Merge(const DistinctCount& other) {
    for (const uint64_t hash : other.hashes_) Add(hash);
  }

  std::optional<int64_t> Finish() {
    Settle();
    if (hashes_.size() < kKept) return hashes_.size();
    return std::llround((kKept - 1) * 0x1p64 / static_cast<double>(limit_));
  }

 private:
  static constexpr size_t kKept = 2048;

  void Settle() {
    std::ranges::sort(hashes_);
    hashes_.resize(std::min<size_t>(std::ranges::unique(hashes_).begin() - hashes_.begin(), kKept));
    if (hashes_.size() == kKept) limit_ = hashes_.back();
    settled_ = hashes_.size();
  }

  std::vector<uint64_t> hashes_;
  size_t settled_ = 0;
  uint64_t limit_ = UINT64_MAX;
};

template <typename State, typename Input, typename Result>
Aggregate Unary(const char* name, const LogicalType& input) {
  Aggregate function = Aggregate::UnaryAggregateDestructor<State, Input, Result, Accumulate,
                                                           duckdb::AggregateDestructorType::LEGACY>(
      input, TypeOf<Result>());
  function.name = name;
  return function;
}

}  // namespace

void AddAggregates(Kernels& kernels) {
  for (const Aggregate& function :
       {OfAnyType("silt_sum", BindTotal), OfAnyType("silt_try_sum", BindTotal),
        OfAnyType("silt_avg", BindTotal), OfAnyType("silt_min", BindExtreme),
        OfAnyType("silt_max", BindExtreme),
        Unary<Moments<false>, double, double>("silt_skewness", LogicalType::DOUBLE),
        Unary<Moments<true>, double, double>("silt_kurtosis", LogicalType::DOUBLE),
        Unary<DistinctCount, uint64_t, int64_t>("silt_count_hashes", LogicalType::UBIGINT)}) {
    kernels.loader().RegisterFunction(function);
  }
}

}  // namespace silt
