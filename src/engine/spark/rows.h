#pragma once

#include <duckdb.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include <algorithm>
#include <string_view>
#include <vector>

// For functions that work row by row on flat vectors. DuckDB's own executors cost seconds of
// compile time each.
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

/// Calls `body` for each row whose arguments are all non-null; the others give NULL.
template <typename Body>
void ForEachRow(duckdb::DataChunk& arguments, duckdb::Vector& result, const Body& body) {
  const bool is_constant = arguments.AllConstant();
  const duckdb::idx_t count = is_constant ? 1 : arguments.size();
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (duckdb::Vector& argument : arguments.data) argument.Flatten(count);
  for (duckdb::idx_t row = 0; row < count; ++row) {
    const auto is_null = [&](const duckdb::Vector& argument) {
      return duckdb::FlatVector::IsNull(argument, row);
    };
    if (std::ranges::any_of(arguments.data, is_null)) {
      duckdb::FlatVector::SetNull(result, row, true);
    } else {
      body(row);
    }
  }
  if (is_constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

inline void RegisterFallible(duckdb::ExtensionLoader& loader,
                             std::vector<duckdb::ScalarFunction> functions) {
  for (duckdb::ScalarFunction& function : functions) {
    function.SetFallible();
    loader.RegisterFunction(std::move(function));
  }
}

}  // namespace silt
