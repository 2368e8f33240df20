// The casts that DuckDB does otherwise. They replace its own, so they hold within arrays too.

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/cast_rules.hpp>

#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/calendar.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

using duckdb::DecimalType;
using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Vector;

std::string_view NumberAt(Vector& source, idx_t row) {
  std::string_view text = TrimControls(BytesAt(source, row));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

/// Spark takes a sign and digits between blanks: no fraction, exponent or 0x.
bool StringToInteger(Vector& source, Vector& result, idx_t row) {
  const auto number = ParseNumber<int64_t>(NumberAt(source, row));
  return number && TrySetDigits(result, row, *number);
}

bool StringToDecimal(Vector& source, Vector& result, idx_t row) {
  return TrySetDecimal(result, row, TrimControls(BytesAt(source, row)));
}

/// Java takes 1.5d and 1.5f too, and rounds what is out of range to zero or infinity.
template <typename Real>
bool StringToReal(Vector& source, Vector& result, idx_t row) {
  std::string_view text = NumberAt(source, row);
  if (text.size() > 1 && text[text.size() - 2] <= '9' &&
      std::string_view("dDfF").find(text.back()) != std::string_view::npos) {
    text.remove_suffix(1);
  }
  Real& value = At<Real>(result, row);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::result_out_of_range) {
    value = static_cast<Real>(std::strtod(std::string(text).c_str(), nullptr));
  }
  return error != std::errc::invalid_argument && end == text.end() && !text.ends_with(')');
}

bool StringToBoolean(Vector& source, Vector& result, idx_t row) {
  const std::string word = ToLower(TrimControls(BytesAt(source, row)));
  const bool is_true = word == "true" || word == "t" || word == "yes" || word == "y" || word == "1";
  At<bool>(result, row) = is_true;
  return is_true || word == "false" || word == "f" || word == "no" || word == "n" || word == "0";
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
  return std::abs(value) <= 0x1p63 &&
         TrySetDigits(result, row, value == 0x1p63 ? INT64_MAX : static_cast<int64_t>(value));
}

/// DuckDB's division rounds twice once the digits are more than the type holds exactly.
template <typename Real>
bool DecimalToReal(Vector& source, Vector& result, idx_t row) {
  constexpr Int128 kExact = Int128{1} << std::numeric_limits<Real>::digits;
  const Int128 digits = DigitsAt(source, row);
  const Int128 unit = PowerOfTen(DecimalType::GetScale(source.GetType()));
  const auto real = [](Int128 value) { return static_cast<Real>(static_cast<int64_t>(value)); };
  At<Real>(result, row) = digits < kExact && digits > -kExact && unit < kExact
                              ? real(digits) / real(unit)
                              : ParseNumber<Real>(source.GetValue(row).ToString()).value_or(0);
  return true;
}

bool StringToBinary(Vector& source, Vector& result, idx_t row) {
  SetBytes(result, row, BytesAt(source, row));
  return true;
}

bool BinaryToString(Vector& source, Vector& result, idx_t row) {
  const std::string_view bytes = BytesAt(source, row);
  if (duckdb::Value::StringIsValid(bytes.data(), bytes.size())) {
    return StringToBinary(source, result, row);
  }
  throw duckdb::NotImplementedException(
      "a STRING cannot hold bytes that are not UTF-8; use hex, base64 or make_valid_utf8");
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

/// A write refuses a DOUBLE that is too large, so this is not the cast itself.
float Narrowed(double value) { return static_cast<float>(value); }

}  // namespace

void AddCasts(Kernels& kernels) {
  using Id = LogicalTypeId;
  auto& casts = duckdb::CastFunctionSet::Get(kernels.loader().GetDatabaseInstance());
  const auto replace = [&](Id source, Id target, duckdb::cast_function_t cast) {
    // Without its cost, it would no longer be made implicitly.
    const bool is_implicit = source == Id::DECIMAL && (target == Id::FLOAT || target == Id::DOUBLE);
    casts.RegisterCastFunction(
        source, target, cast,
        is_implicit ? duckdb::CastRules::ImplicitCast(LogicalType::DECIMAL(9, 2), target) : -1);
  };
  for (const Id target : {Id::TINYINT, Id::SMALLINT, Id::INTEGER, Id::BIGINT}) {
    replace(Id::VARCHAR, target, CastRows<StringToInteger>);
    for (const Id source : {Id::FLOAT, Id::DOUBLE, Id::DECIMAL}) {
      replace(source, target, CastRows<FractionToInteger>);
    }
  }
  replace(Id::VARCHAR, Id::DECIMAL, CastRows<StringToDecimal>);
  replace(Id::VARCHAR, Id::FLOAT, CastRows<StringToReal<float>>);
  replace(Id::VARCHAR, Id::DOUBLE, CastRows<StringToReal<double>>);
  replace(Id::VARCHAR, Id::BOOLEAN, CastRows<StringToBoolean>);
  replace(Id::DECIMAL, Id::FLOAT, CastRows<DecimalToReal<float>>);
  replace(Id::DECIMAL, Id::DOUBLE, CastRows<DecimalToReal<double>>);
  replace(Id::VARCHAR, Id::BLOB, CastRows<StringToBinary>);
  replace(Id::BLOB, Id::VARCHAR, CastRows<BinaryToString>);
  kernels.Add<Narrowed>("silt_float");
}

}  // namespace silt
