#include "engine/spark/kernels/kernel.h"

#include <cstring>

#include "engine/spark/digits.h"

namespace silt {
namespace {

using duckdb::DecimalType;
using duckdb::idx_t;
using duckdb::ListVector;
using duckdb::LogicalType;
using duckdb::PhysicalType;
using duckdb::Vector;

void FlattenAll(Vector& vector, idx_t count) {
  vector.Flatten(count);
  if (vector.GetType().InternalType() == PhysicalType::LIST) {
    FlattenAll(ListVector::GetEntry(vector), ListVector::GetListSize(vector));
  } else if (vector.GetType().InternalType() == PhysicalType::STRUCT) {
    for (auto& field : duckdb::StructVector::GetEntries(vector)) FlattenAll(*field, count);
  }
}

struct Position final : duckdb::ScalarFunctionInfo {
  explicit Position(size_t value) : value(value) {}
  size_t value;
};

}  // namespace

Int128 DigitsAt(Vector& vector, idx_t row) {
  switch (vector.GetType().InternalType()) {
    case PhysicalType::INT8:
      return At<int8_t>(vector, row);
    case PhysicalType::INT16:
      return At<int16_t>(vector, row);
    case PhysicalType::INT32:
      return At<int32_t>(vector, row);
    case PhysicalType::INT64:
      return At<int64_t>(vector, row);
    case PhysicalType::INT128:
      return Widen(At<duckdb::hugeint_t>(vector, row));
    default:
      return Widen(vector.GetValue(row).GetValue<duckdb::hugeint_t>());
  }
}

Int128 PowerOfTen(int exponent) { return Widen(duckdb::Hugeint::POWERS_OF_TEN[exponent]); }

bool TrySetDigits(Vector& vector, idx_t row, Int128 digits) {
  const LogicalType& type = vector.GetType();
  const idx_t size = duckdb::GetTypeIdSize(type.InternalType());
  const bool is_decimal = type.id() == duckdb::LogicalTypeId::DECIMAL;
  const Int128 limit =
      is_decimal ? PowerOfTen(DecimalType::GetWidth(type)) : Int128{1} << ((8 * size) - 1);
  if (digits >= limit || digits < -limit + (is_decimal ? 1 : 0)) return false;
  // Little-endian, so each narrower type is a prefix.
  std::memcpy(vector.GetData() + (row * size), &digits, size);
  return true;
}

bool TrySetDecimal(Vector& vector, idx_t row, std::string_view text) {
  std::optional<Digits> number = Digits::Parse(text);
  if (!number) return false;
  number->Round(DecimalType::GetScale(vector.GetType()), Digits::kHalfUp);
  if (number->whole.size() + number->fraction.size() > kMaxPrecision) return false;
  Int128 digits = 0;
  for (const char c : number->whole + number->fraction) digits = (digits * 10) + (c - '0');
  return TrySetDigits(vector, row, number->is_negative ? -digits : digits);
}

idx_t StartList(Vector& lists, idx_t row, idx_t size) {
  const idx_t first = ListVector::GetListSize(lists);
  ListVector::Reserve(lists, first + size);
  ListVector::SetListSize(lists, first + size);
  At<duckdb::list_entry_t>(lists, row) = {first, size};
  return first;
}

idx_t StartRows(duckdb::DataChunk& arguments, Vector& result) {
  const idx_t count = arguments.AllConstant() ? 1 : arguments.size();
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (Vector& argument : arguments.data) FlattenAll(argument, count);
  return count;
}

Texts TextsAt(Vector& lists, idx_t row) {
  const auto [first, size] = At<duckdb::list_entry_t>(lists, row);
  Vector& elements = ListVector::GetEntry(lists);
  Texts texts(size);
  for (idx_t i = 0; i < size; ++i) {
    if (!duckdb::FlatVector::IsNull(elements, first + i)) texts[i] = BytesAt(elements, first + i);
  }
  return texts;
}

void ThrowBadValue(const std::string& cause) { throw duckdb::InvalidInputException(cause); }

void ThrowOverflow(const LogicalType& type) {
  throw duckdb::OutOfRangeException("overflow: the result does not fit " + type.ToString());
}

void Rethrow(const Error& error) {
  if (error.kind() != ErrorKind::kUnsupported) ThrowBadValue(error.what());
  throw duckdb::NotImplementedException(std::string(error.what()));
}

void Kernels::Add(duckdb::ScalarFunction function) {
  function.SetFallible();
  loader_.RegisterFunction(std::move(function));
}

void Kernels::AddLike(const char* name, duckdb::vector<LogicalType> parameters, size_t position,
                      const duckdb::scalar_function_t& run) {
  duckdb::ScalarFunction function(name, std::move(parameters), LogicalType::ANY, run);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.function_info = duckdb::make_shared_ptr<Position>(position);
  function.SetBindCallback([](duckdb::ClientContext&, duckdb::ScalarFunction& bound,
                              duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
    bound.SetReturnType(arguments[bound.function_info->Cast<Position>().value]->return_type);
    return duckdb::unique_ptr<duckdb::FunctionData>();
  });
  Add(std::move(function));
}

}  // namespace silt
