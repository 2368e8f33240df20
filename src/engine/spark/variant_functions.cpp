// The SQL functions on variants.

#include "engine/spark/internal.h"
#include "engine/spark/rows.h"
#include "engine/spark/variant.h"
#include "silt/error.h"

namespace silt {
namespace {

using duckdb::DataChunk;
using duckdb::ExpressionState;
using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::Vector;

VariantView VariantAt(Vector& vector, idx_t row) {
  auto& parts = duckdb::StructVector::GetEntries(vector);
  if (FlatVector::IsNull(*parts[0], row) || FlatVector::IsNull(*parts[1], row)) return {};
  return {BytesAt(*parts[0], row), BytesAt(*parts[1], row)};
}

void SetVariant(Vector& vector, idx_t row, const std::optional<VariantView>& variant) {
  if (!variant) return FlatVector::SetNull(vector, row, true);
  auto& parts = duckdb::StructVector::GetEntries(vector);
  SetBytes(*parts[0], row, variant->metadata);
  SetBytes(*parts[1], row, variant->value);
}

/// A function that calls `body` for each row, and fails as DuckDB's own functions do.
duckdb::scalar_function_t VariantKernel(void (*body)(DataChunk&, Vector&, idx_t)) {
  return [body](DataChunk& arguments, ExpressionState&, Vector& result) {
    try {
      ForEachRow(arguments, result, [&](idx_t row) { body(arguments, result, row); });
    } catch (const Error& error) {
      throw duckdb::InvalidInputException(std::string(error.what()));
    }
  };
}

void ParseJson(DataChunk& arguments, Vector& result, idx_t row) {
  const Variant variant = VariantFromJson(BytesAt(arguments.data[0], row));
  SetVariant(result, row, VariantView{variant.metadata, variant.value});
}

void TryParseJson(DataChunk& arguments, Vector& result, idx_t row) {
  try {
    ParseJson(arguments, result, row);
  } catch (const Error&) {
    SetVariant(result, row, std::nullopt);
  }
}

void VariantGet(DataChunk& arguments, Vector& result, idx_t row) {
  SetVariant(result, row,
             FindInVariant(VariantAt(arguments.data[0], row), BytesAt(arguments.data[1], row)));
}

void VariantJson(DataChunk& arguments, Vector& result, idx_t row) {
  SetBytes(result, row, VariantToJson(VariantAt(arguments.data[0], row)));
}

void VariantText(DataChunk& arguments, Vector& result, idx_t row) {
  const auto text = VariantToText(VariantAt(arguments.data[0], row));
  if (!text) return FlatVector::SetNull(result, row, true);
  SetBytes(result, row, *text);
}

}  // namespace

const LogicalType& VariantType() {
  static const LogicalType type =
      LogicalType::STRUCT({{"metadata", LogicalType::BLOB}, {"value", LogicalType::BLOB}});
  return type;
}

void RegisterVariantFunctions(duckdb::ExtensionLoader& loader) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType& variant = VariantType();
  RegisterFallible(loader, {
                               {"parse_json", {text}, variant, VariantKernel(ParseJson)},
                               {"try_parse_json", {text}, variant, VariantKernel(TryParseJson)},
                               {"variant_get", {variant, text}, variant, VariantKernel(VariantGet)},
                               {"silt_variant_json", {variant}, text, VariantKernel(VariantJson)},
                               {"silt_variant_text", {variant}, text, VariantKernel(VariantText)},
                           });
}

}  // namespace silt
