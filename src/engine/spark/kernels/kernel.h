#pragma once

#include <duckdb.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "protocol/literal.h"
#include "silt/error.h"

// A kernel computes what DuckDB's functions cannot. Most are plain C++ functions of one row, which
// Kernel() runs over flat vectors; DuckDB's own executors cost seconds of compile time each.
namespace silt {

template <typename T>
T& At(duckdb::Vector& vector, duckdb::idx_t row) {
  return duckdb::FlatVector::GetDataUnsafe<T>(vector)[row];
}

inline std::string_view BytesAt(duckdb::Vector& vector, duckdb::idx_t row) {
  const duckdb::string_t& bytes = At<duckdb::string_t>(vector, row);
  return {bytes.GetData(), bytes.GetSize()};
}

inline void SetBytes(duckdb::Vector& vector, duckdb::idx_t row, std::string_view bytes) {
  At<duckdb::string_t>(vector, row) =
      duckdb::StringVector::AddStringOrBlob(vector, bytes.data(), bytes.size());
}

/// An integer, or a decimal's digits.
Int128 DigitsAt(duckdb::Vector& vector, duckdb::idx_t row);
/// False if the vector's integer or decimal type cannot hold the digits.
bool TrySetDigits(duckdb::Vector& vector, duckdb::idx_t row, Int128 digits);
/// The same from text, whose further fraction digits are rounded.
bool TrySetDecimal(duckdb::Vector& vector, duckdb::idx_t row, std::string_view text);
Int128 PowerOfTen(int exponent);

/// Makes the list at `row` one of `size` elements, and returns the position of the first.
duckdb::idx_t StartList(duckdb::Vector& lists, duckdb::idx_t row, duckdb::idx_t size);

/// Flattens the arguments, the nested ones too. Returns how many rows to compute: one for
/// constants.
duckdb::idx_t StartRows(duckdb::DataChunk& arguments, duckdb::Vector& result);

/// Throws what DuckDB's TRY turns into NULL.
[[noreturn]] void ThrowBadValue(const std::string& cause);
/// A refusal stays an error under TRY.
[[noreturn]] void Rethrow(const Error& error);

/// Calls `body` for each row. With `skips_nulls`, a row that has a NULL argument gives NULL.
template <typename Body>
void ForEachRow(duckdb::DataChunk& arguments, duckdb::Vector& result, const Body& body,
                bool skips_nulls = true) {
  const bool is_constant = arguments.AllConstant();
  const duckdb::idx_t count = StartRows(arguments, result);
  skips_nulls = skips_nulls && std::ranges::any_of(arguments.data, [](duckdb::Vector& argument) {
                  return !duckdb::FlatVector::Validity(argument).AllValid();
                });
  try {
    for (duckdb::idx_t row = 0; row < count; ++row) {
      const auto is_null = [&](const duckdb::Vector& argument) {
        return duckdb::FlatVector::IsNull(argument, row);
      };
      if (skips_nulls && std::ranges::any_of(arguments.data, is_null)) {
        duckdb::FlatVector::SetNull(result, row, true);
      } else {
        body(row);
      }
    }
  } catch (const Error& error) {
    Rethrow(error);
  }
  if (is_constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

/// What the calling thread made of `text` last time, if it was the same: a pattern, say.
template <typename Compiled>
Compiled& Cached(std::string_view text) {
  thread_local std::string known;
  thread_local std::optional<Compiled> compiled;
  if (!compiled || known != text) {
    compiled.emplace(text);
    known = text;
  }
  return *compiled;
}

// The types of a kernel's parameters and results, beside bool, int32_t, int64_t and double.
using Text = std::string_view;
struct Bytes : std::string_view {};
struct Blob : std::string {};
using Texts = std::vector<std::optional<std::string>>;
struct Day {
  int32_t days;
};
struct Local {
  int64_t micros;
};
struct Instant {
  int64_t micros;
};
using Interval = duckdb::interval_t;

template <typename T>
duckdb::LogicalType TypeOf() {
  using Id = duckdb::LogicalTypeId;
  if constexpr (requires(T value) { value.has_value(); }) return TypeOf<typename T::value_type>();
  if (std::is_same_v<T, Texts>) return duckdb::LogicalType::LIST(Id::VARCHAR);
  if (std::is_same_v<T, Bytes> || std::is_same_v<T, Blob>) return Id::BLOB;
  if (std::is_same_v<T, bool>) return Id::BOOLEAN;
  if (std::is_same_v<T, int32_t>) return Id::INTEGER;
  if (std::is_same_v<T, int64_t>) return Id::BIGINT;
  if (std::is_same_v<T, float>) return Id::FLOAT;
  if (std::is_same_v<T, double>) return Id::DOUBLE;
  if (std::is_same_v<T, Day>) return Id::DATE;
  if (std::is_same_v<T, Local>) return Id::TIMESTAMP;
  if (std::is_same_v<T, Instant>) return Id::TIMESTAMP_TZ;
  return std::is_same_v<T, Interval> ? Id::INTERVAL : Id::VARCHAR;
}

Texts TextsAt(duckdb::Vector& lists, duckdb::idx_t row);

template <typename T>
T Load(duckdb::Vector& vector, duckdb::idx_t row) {
  if constexpr (std::is_base_of_v<std::string_view, T>) {
    return T{BytesAt(vector, row)};
  } else if constexpr (std::is_same_v<T, Texts>) {
    return TextsAt(vector, row);
  } else {
    return At<T>(vector, row);
  }
}

template <typename T>
void Store(duckdb::Vector& vector, duckdb::idx_t row, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    if (value) return Store(vector, row, *value);
    duckdb::FlatVector::SetNull(vector, row, true);
  } else if constexpr (std::is_same_v<T, Texts>) {
    duckdb::idx_t at = StartList(vector, row, value.size());
    for (const auto& element : value) Store(duckdb::ListVector::GetEntry(vector), at++, element);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    SetBytes(vector, row, value);
  } else {
    At<T>(vector, row) = value;
  }
}

/// The functions of one file, as DuckDB gets them.
class Kernels {
 public:
  explicit Kernels(duckdb::ExtensionLoader& loader) : loader_(loader) {}

  /// A NULL argument gives NULL, and so does an empty optional.
  template <auto kFunction>
  void Add(const char* name) {
    Add<kFunction>(name, kFunction);
  }
  /// Any of them may throw.
  void Add(duckdb::ScalarFunction function);
  /// The result has the type of the argument at `position`, which may be a NULL.
  void AddLike(const char* name, duckdb::vector<duckdb::LogicalType> parameters, size_t position,
               const duckdb::scalar_function_t& run);

  duckdb::ExtensionLoader& loader() { return loader_; }

 private:
  template <auto kFunction, typename Result, typename... Parameters>
  void Add(const char* name, Result (*)(Parameters...)) {
    Add({name,
         {TypeOf<std::decay_t<Parameters>>()...},
         TypeOf<Result>(),
         &Run<kFunction, std::decay_t<Parameters>...>});
  }

  template <auto kFunction, typename... Parameters>
  static void Run(duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
    duckdb::Vector* columns = arguments.data.data();
    [&]<size_t... kAt>(std::index_sequence<kAt...>) {
      ForEachRow(arguments, result, [&](duckdb::idx_t row) {
        Store(result, row, kFunction(Load<Parameters>(columns[kAt], row)...));
      });
    }(std::index_sequence_for<Parameters...>());
  }

  duckdb::ExtensionLoader& loader_;
};

/// STRUCT(metadata BLOB, value BLOB).
const duckdb::LogicalType& VariantType();

/// In backticks unless it is a plain word, as Spark prints it within a type.
std::string SparkFieldName(std::string_view name);

void AddAggregates(Kernels& kernels);
void AddCasts(Kernels& kernels);
void AddEncodings(Kernels& kernels);
void AddHashes(Kernels& kernels);
void AddJsonReaders(Kernels& kernels);
void AddNestedText(Kernels& kernels);
void AddNumberFormats(Kernels& kernels);
void AddNumbers(Kernels& kernels);
void AddRegularExpressions(Kernels& kernels);
void AddText(Kernels& kernels);
void AddTime(Kernels& kernels);
void AddVariants(Kernels& kernels);

/// dividend * 10^shift / divisor as a decimal, with halves rounded away from zero.
void SetQuotient(duckdb::Vector& result, duckdb::idx_t row, Int128 dividend, int shift,
                 Int128 divisor);
[[noreturn]] void ThrowOverflow(const duckdb::LogicalType& type);

inline Int128 Widen(int64_t value) { return value; }
inline Int128 Widen(duckdb::hugeint_t value) { return (Int128{value.upper} << 64) | value.lower; }

inline constexpr int kMaxPrecision = 38;

}  // namespace silt
