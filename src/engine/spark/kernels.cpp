// The casts and functions that DuckDB cannot compute as Spark does.

#include <arrow/util/basic_decimal.h>

#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/internal.h"
#include "engine/spark/rows.h"
#include "engine/spark/time_format.h"
#include "engine/spark/variant.h"
#include "protocol/literal.h"

namespace silt {
namespace {

using duckdb::DataChunk;
using duckdb::DecimalType;
using duckdb::ExpressionState;
using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::PhysicalType;
using duckdb::string_t;
using duckdb::Vector;
using BoundArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;
using BindData = duckdb::unique_ptr<duckdb::FunctionData>;

constexpr int kMaxPrecision = 38;
constexpr int kLeastQuotientScale = 6;

Int128 Widen(int64_t value) { return value; }
Int128 Widen(duckdb::hugeint_t value) { return (Int128{value.upper} << 64) | value.lower; }

/// An integer, or a decimal's digits.
Int128 DigitsAt(Vector& vector, idx_t row) {
  switch (vector.GetType().InternalType()) {
    case PhysicalType::INT16:
      return At<int16_t>(vector, row);
    case PhysicalType::INT32:
      return At<int32_t>(vector, row);
    case PhysicalType::INT64:
      return At<int64_t>(vector, row);
    default:
      return Widen(At<duckdb::hugeint_t>(vector, row));
  }
}

Int128 PowerOfTen(int exponent) { return Widen(duckdb::Hugeint::POWERS_OF_TEN[exponent]); }

/// False if the vector's integer or decimal type cannot hold the digits.
bool TrySetDigits(Vector& vector, idx_t row, Int128 digits) {
  const LogicalType& type = vector.GetType();
  const idx_t size = duckdb::GetTypeIdSize(type.InternalType());
  const bool is_decimal = type.id() == LogicalTypeId::DECIMAL;
  const Int128 limit =
      is_decimal ? PowerOfTen(DecimalType::GetWidth(type)) : Int128{1} << ((8 * size) - 1);
  if (digits >= limit || digits < -limit + (is_decimal ? 1 : 0)) return false;
  // Little-endian, so each narrower type is a prefix.
  std::memcpy(vector.GetData() + (row * size), &digits, size);
  return true;
}

[[noreturn]] void ThrowOverflow(const LogicalType& type) {
  throw duckdb::OutOfRangeException("overflow: the result does not fit " + type.ToString());
}

[[noreturn]] void ThrowDivisionByZero() {
  throw duckdb::OutOfRangeException("division by zero; try_divide gives NULL instead");
}

// Casts.

/// Spark takes a sign and digits between blanks: no fraction, exponent or 0x.
bool StringToInteger(Vector& source, Vector& result, idx_t row) {
  std::string_view text = Trim(BytesAt(source, row));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto number = ParseNumber<int64_t>(text);
  return number && TrySetDigits(result, row, *number);
}

bool FractionToInteger(Vector& source, Vector& result, idx_t row) {
  const LogicalType& type = source.GetType();
  if (type.id() == LogicalTypeId::DECIMAL) {
    const int scale = DecimalType::GetScale(type);
    const Int128 digits = DigitsAt(source, row);
    return TrySetDigits(result, row, scale == 0 ? digits : digits / PowerOfTen(scale));
  }
  const double value =
      type.id() == LogicalTypeId::FLOAT ? At<float>(source, row) : At<double>(source, row);
  return value >= -0x1p63 && value < 0x1p63 &&
         TrySetDigits(result, row, static_cast<int64_t>(value));
}

bool StringToBinary(Vector& source, Vector& result, idx_t row) {
  SetBytes(result, row, BytesAt(source, row));
  return true;
}

bool BinaryToString(Vector& source, Vector& result, idx_t row) {
  const std::string_view bytes = BytesAt(source, row);
  return duckdb::Value::StringIsValid(bytes.data(), bytes.size()) &&
         StringToBinary(source, result, row);
}

template <bool (*kConvert)(Vector&, Vector&, idx_t)>
bool CastRows(Vector& source, Vector& result, idx_t count, duckdb::CastParameters& parameters) {
  const bool is_constant = source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
  if (is_constant) count = 1;
  Vector flat(source);
  flat.Flatten(count);
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  bool all_converted = true;
  for (idx_t row = 0; row < count; ++row) {
    const bool is_null = FlatVector::IsNull(flat, row);
    if (!is_null && kConvert(flat, result, row)) continue;
    FlatVector::SetNull(result, row, true);
    if (is_null) continue;
    all_converted = false;
    duckdb::HandleCastError::AssignError(
        Format("the {} value '{}' cannot be cast to {}", source.GetType().ToString(),
               flat.GetValue(row).ToString(), result.GetType().ToString()),
        parameters);
  }
  if (is_constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  return all_converted;
}

/// Prepares text for a cast to a date or time. DuckDB would read 03/04/25 as a day of the year 3,
/// and 'infinity' as a date; in quotes they fail, or give NULL under TRY_CAST.
void DateText(DataChunk& arguments, ExpressionState&, Vector& result) {
  duckdb::StringVector::AddHeapReference(result, arguments.data[0]);
  ForEachRow(arguments, result, [&](idx_t row) {
    At<string_t>(result, row) = At<string_t>(arguments.data[0], row);
    if (StartsWithDate(BytesAt(arguments.data[0], row))) return;
    std::string text(Trim(BytesAt(arguments.data[0], row)));
    if (text.starts_with('+')) text.erase(0, 1);
    const size_t sign = text.starts_with('-') ? 1 : 0;
    const size_t year_end = std::min(text.find_first_not_of("0123456789", sign), text.size());
    if (year_end < sign + 4 && !EqualsIgnoreCase(text, "epoch")) {
      text = "'" + text + "'";
    } else if (year_end == 4 && text.size() <= 7 && std::ranges::count(text, '-') < 2) {
      text += text.size() == 4 ? "-01-01" : "-01";
    }
    SetBytes(result, row, text);
  });
}

/// Lets text through to strptime, which would take 25 for the year 25.
void WithYear(DataChunk& arguments, ExpressionState&, Vector& result) {
  duckdb::StringVector::AddHeapReference(result, arguments.data[0]);
  ForEachRow(arguments, result, [&](idx_t row) {
    At<string_t>(result, row) = At<string_t>(arguments.data[0], row);
    const std::string_view text = BytesAt(arguments.data[0], row);
    if (HasFourDigits(text)) return;
    throw duckdb::InvalidInputException(Format("'{}' has no year of four digits", text));
  });
}

void RegisterCasts(duckdb::CastFunctionSet& casts) {
  for (const LogicalTypeId target : {LogicalTypeId::TINYINT, LogicalTypeId::SMALLINT,
                                     LogicalTypeId::INTEGER, LogicalTypeId::BIGINT}) {
    casts.RegisterCastFunction(LogicalType::VARCHAR, target, CastRows<StringToInteger>);
    for (const auto source :
         {LogicalTypeId::FLOAT, LogicalTypeId::DOUBLE, LogicalTypeId::DECIMAL}) {
      casts.RegisterCastFunction(source, target, CastRows<FractionToInteger>);
    }
  }
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::BLOB, CastRows<StringToBinary>);
  casts.RegisterCastFunction(LogicalType::BLOB, LogicalType::VARCHAR, CastRows<BinaryToString>);
}

// Division.

void NonZero(DataChunk& arguments, ExpressionState&, Vector& result) {
  Vector& divisor = arguments.data[0];
  Vector zero(duckdb::Value::INTEGER(0).DefaultCastAs(divisor.GetType()));
  duckdb::SelectionVector zeros(arguments.size());
  if (duckdb::VectorOperations::Equals(divisor, zero, nullptr, arguments.size(), &zeros, nullptr)) {
    ThrowDivisionByZero();
  }
  result.Reference(divisor);
}

BindData BindNonZero(duckdb::ClientContext&, duckdb::ScalarFunction& function,
                     BoundArguments& arguments) {
  function.SetReturnType(arguments[0]->return_type);
  return nullptr;
}

void Divide(DataChunk& arguments, ExpressionState&, Vector& result) {
  ForEachRow(arguments, result, [&](idx_t row) {
    const double divisor = At<double>(arguments.data[1], row);
    if (divisor == 0) ThrowDivisionByZero();
    At<double>(result, row) = At<double>(arguments.data[0], row) / divisor;
  });
}

/// dividend * 10^shift / divisor, with halves rounded away from zero. Empty past 38 digits.
std::optional<Int128> ScaledQuotient(Int128 dividend, int shift, Int128 divisor) {
  const int sign = (dividend < 0) == (divisor < 0) ? 1 : -1;
  dividend = dividend < 0 ? -dividend : dividend;
  divisor = divisor < 0 ? -divisor : divisor;
  Int128 scaled = 0;
  if (shift <= kMaxPrecision && !__builtin_mul_overflow(dividend, PowerOfTen(shift), &scaled)) {
    const Int128 remainder = scaled % divisor;
    return sign * ((scaled / divisor) + (remainder >= divisor - remainder ? 1 : 0));
  }
  using Wide = arrow::BasicDecimal256;
  const auto widen = [](Int128 value) {
    return Wide(
        arrow::BasicDecimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
  };
  if (widen(dividend) >= Wide::GetScaleMultiplier((2 * kMaxPrecision) - shift)) return std::nullopt;
  Wide quotient;
  Wide remainder;
  widen(dividend).IncreaseScaleBy(shift).Divide(widen(divisor), &quotient, &remainder);
  if (remainder + remainder >= widen(divisor)) quotient += 1;
  if (quotient >= Wide::GetScaleMultiplier(kMaxPrecision)) return std::nullopt;
  const auto words = quotient.little_endian_array();
  return sign * ((Int128{words[1]} << 64) | words[0]);
}

void SetQuotient(Vector& result, idx_t row, Int128 dividend, int shift, Int128 divisor) {
  const auto quotient = ScaledQuotient(dividend, shift, divisor);
  if (!quotient || !TrySetDigits(result, row, *quotient)) ThrowOverflow(result.GetType());
}

void DivideDecimals(DataChunk& arguments, ExpressionState&, Vector& result) {
  const int shift = DecimalType::GetScale(result.GetType()) -
                    DecimalType::GetScale(arguments.data[0].GetType()) +
                    DecimalType::GetScale(arguments.data[1].GetType());
  ForEachRow(arguments, result, [&](idx_t row) {
    const Int128 divisor = DigitsAt(arguments.data[1], row);
    if (divisor == 0) ThrowDivisionByZero();
    SetQuotient(result, row, DigitsAt(arguments.data[0], row), shift, divisor);
  });
}

/// Spark's type for a quotient, which gives up fraction digits before whole ones.
BindData BindDivideDecimals(duckdb::ClientContext&, duckdb::ScalarFunction& function,
                            BoundArguments& arguments) {
  const LogicalType& left = arguments[0]->return_type;
  const LogicalType& right = arguments[1]->return_type;
  function.arguments = {left, right};
  const int whole =
      DecimalType::GetWidth(left) - DecimalType::GetScale(left) + DecimalType::GetScale(right);
  const int wanted = DecimalType::GetScale(left) + DecimalType::GetWidth(right) + 1;
  const int scale = std::max(kLeastQuotientScale, std::min(wanted, kMaxPrecision - whole));
  function.SetReturnType(LogicalType::DECIMAL(std::min(whole + scale, kMaxPrecision), scale));
  return nullptr;
}

/// Rounds the digits that the number prints as: 1.005 gives 1.01, though it is a little less.
void Round(DataChunk& arguments, ExpressionState&, Vector& result) {
  ForEachRow(arguments, result, [&](idx_t row) {
    const double value = At<double>(arguments.data[0], row);
    const auto digits = static_cast<double>(At<int64_t>(arguments.data[1], row));
    const double power = std::pow(10.0, std::min(std::abs(digits), 308.0));
    const auto unscale = [&](double units) { return digits < 0 ? units * power : units / power; };
    const double units = std::floor(digits < 0 ? std::abs(value) / power : std::abs(value) * power);
    const double rounded = unscale(std::abs(value) >= unscale(units + 0.5) ? units + 1 : units);
    const double with_sign = rounded == 0 ? 0 : std::copysign(rounded, value);
    At<double>(result, row) = units < 0x1p52 ? with_sign : value;
  });
}

// sum and avg.

struct Total {
  duckdb::hugeint_t sum;  ///< Not an Int128: DuckDB aligns states to eight bytes only.
  int64_t count;

  void Add(Int128 value, int64_t values) {
    if (__builtin_add_overflow(Widen(sum), value, &value)) {
      ThrowOverflow(LogicalType::DECIMAL(kMaxPrecision, 0));
    }
    sum.upper = static_cast<int64_t>(value >> 64);
    sum.lower = static_cast<uint64_t>(value);
    count += values;
  }
};

struct AddUp {
  static bool IgnoreNull() { return true; }
  static void Initialize(Total& total) { total = {0, 0}; }

  template <typename Input, typename, typename>
  static void Operation(Total& total, const Input& value, duckdb::AggregateUnaryInput&) {
    total.Add(Widen(value), 1);
  }
  template <typename Input, typename, typename>
  static void ConstantOperation(Total& total, const Input& value, duckdb::AggregateUnaryInput&,
                                idx_t count) {
    for (idx_t i = 0; i < count; ++i) total.Add(Widen(value), 1);
  }
  template <typename, typename>
  static void Combine(const Total& source, Total& target, duckdb::AggregateInputData&) {
    target.Add(Widen(source.sum), source.count);
  }
};

struct TotalKind final : duckdb::FunctionData {
  /// For an average, how many fraction digits it adds.
  std::optional<int> shift;

  BindData Copy() const override { return duckdb::make_uniq<TotalKind>(*this); }
  bool Equals(const FunctionData& other) const override {
    return shift == other.Cast<TotalKind>().shift;
  }
};

void FinishTotals(Vector& states, duckdb::AggregateInputData& input, Vector& result, idx_t count,
                  idx_t offset) {
  const std::optional<int> shift = input.bind_data->Cast<TotalKind>().shift;
  states.Flatten(count);
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (idx_t i = 0; i < count; ++i) {
    const Total& total = *At<Total*>(states, i);
    if (total.count == 0) {
      FlatVector::SetNull(result, offset + i, true);
    } else if (shift) {
      SetQuotient(result, offset + i, Widen(total.sum), *shift, total.count);
    } else if (!TrySetDigits(result, offset + i, Widen(total.sum))) {
      ThrowOverflow(result.GetType());
    }
  }
}

template <typename Input>
void ReadAs(duckdb::AggregateFunction& function) {
  function.SetStateUpdateCallback(function.UnaryScatterUpdate<Total, Input, AddUp>);
  function.SetStateSimpleUpdateCallback(function.UnaryUpdate<Total, Input, AddUp>);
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

duckdb::AggregateFunction TotalFunction(const std::string& name) {
  using Aggregate = duckdb::AggregateFunction;
  Aggregate function(name, {LogicalType::ANY}, LogicalType::ANY, Aggregate::StateSize<Total>,
                     Aggregate::StateInitialize<Total, AddUp>, nullptr,
                     Aggregate::StateCombine<Total, AddUp>, FinishTotals,
                     duckdb::FunctionNullHandling::DEFAULT_NULL_HANDLING, nullptr, BindTotal);
  function.SetOrderDependent(duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT);
  return function;
}

// Strings and arrays.

void NumberText(DataChunk& arguments, ExpressionState&, Vector& result) {
  Vector& numbers = arguments.data[0];
  const bool is_float = numbers.GetType().id() == LogicalTypeId::FLOAT;
  ForEachRow(arguments, result, [&](idx_t row) {
    SetBytes(
        result, row,
        FormatLikeJava(is_float ? At<float>(numbers, row) : At<double>(numbers, row), is_float));
  });
}

/// Position 0 is the first, and a negative one counts from the end, perhaps to before the start.
void Substring(DataChunk& arguments, ExpressionState&, Vector& result) {
  const bool is_binary = result.GetType().id() == LogicalTypeId::BLOB;
  const auto starts_character = [&](char c) { return is_binary || (c & 0xC0) != 0x80; };
  ForEachRow(arguments, result, [&](idx_t row) {
    const std::string_view text = BytesAt(arguments.data[0], row);
    Int128 start = At<int64_t>(arguments.data[1], row);
    start = start < 0 ? start + std::ranges::count_if(text, starts_character) : start - (start > 0);
    const Int128 end = start + At<int64_t>(arguments.data[2], row);
    std::string part;
    int64_t position = -1;
    for (const char c : text) {
      if (starts_character(c) && ++position >= end) break;
      if (position >= start) part += c;
    }
    SetBytes(result, row, part);
  });
}

/// (index, size, first index): DuckDB's index for an element that must exist.
void Position(DataChunk& arguments, ExpressionState&, Vector& result) {
  ForEachRow(arguments, result, [&](idx_t row) {
    const int64_t index = At<int64_t>(arguments.data[0], row);
    const int64_t size = At<int64_t>(arguments.data[1], row);
    const int64_t first = At<int64_t>(arguments.data[2], row);
    const bool from_end = first == 1 && index < 0 && index >= -size;
    if (!from_end && (index < first || index >= size + first)) {
      throw duckdb::OutOfRangeException(
          Format("index {} is outside an array of {}, counted from {}", index,
                 Count(size, "element"), first));
    }
    At<int64_t>(result, row) = index + 1 - first;
  });
}

}  // namespace

bool StartsWithDate(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' && ParseNumber<uint16_t>(text.substr(0, 4));
}

void RegisterKernels(duckdb::ExtensionLoader& loader) {
  RegisterCasts(duckdb::CastFunctionSet::Get(loader.GetDatabaseInstance()));
  loader.RegisterFunction(TotalFunction("silt_sum"));
  loader.RegisterFunction(TotalFunction("silt_avg"));

  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType bytes = LogicalType::BLOB;
  const LogicalType integer = LogicalType::BIGINT;
  const LogicalType real = LogicalType::DOUBLE;
  const LogicalType decimal = LogicalTypeId::DECIMAL;
  RegisterFallible(
      loader,
      {
          {"silt_nonzero", {LogicalType::ANY}, LogicalType::ANY, NonZero, BindNonZero},
          {"silt_date_text", {text}, text, DateText},
          {"silt_with_year", {text}, text, WithYear},
          {"silt_round", {real, integer}, real, Round},
          {"silt_divide", {real, real}, real, Divide},
          {"silt_divide_decimals", {decimal, decimal}, decimal, DivideDecimals, BindDivideDecimals},
          {"silt_number_text", {real}, text, NumberText},
          {"silt_number_text", {LogicalType::FLOAT}, text, NumberText},
          {"silt_substring", {text, integer, integer}, text, Substring},
          {"silt_substring", {bytes, integer, integer}, bytes, Substring},
          {"silt_position", {integer, integer, integer}, integer, Position},
      });
}

}  // namespace silt
