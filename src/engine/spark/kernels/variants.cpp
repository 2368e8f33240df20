// The SQL functions on variants.

#include <map>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/digits.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/spark/variant.h"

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

duckdb::scalar_function_t VariantKernel(void (*body)(DataChunk&, Vector&, idx_t)) {
  return [body](DataChunk& arguments, ExpressionState&, Vector& result) {
    ForEachRow(arguments, result, [&](idx_t row) { body(arguments, result, row); });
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

void VariantKind(DataChunk& arguments, Vector& result, idx_t row) {
  SetBytes(result, row, KindOf(VariantAt(arguments.data[0], row)));
}

void VariantMembers(DataChunk& arguments, Vector& result, idx_t row) {
  const auto members = MembersOf(VariantAt(arguments.data[0], row));
  const idx_t first = StartList(result, row, members.size());
  auto& columns = duckdb::StructVector::GetEntries(duckdb::ListVector::GetEntry(result));
  for (size_t i = 0; i < members.size(); ++i) {
    Store(*columns[0], first + i, static_cast<int32_t>(i));
    Store(*columns[1], first + i, members[i].first);
    SetVariant(*columns[2], first + i, members[i].second);
  }
}

/// The type that holds some variants, in Spark's words.
class Shape {
 public:
  void Add(VariantView variant, int depth = 0) {
    const std::string_view kind = KindOf(variant);
    if (depth > kMaxVariantDepth) ThrowBadValue("a variant nests too deep");
    if (kind == "VOID") return;
    if (kind == "BIGINT") whole_digits_ = std::max<size_t>(whole_digits_, 20);
    if (kind == "DECIMAL") {
      const Digits digits = Digits::Parse(VariantToJson(variant)).value_or(Digits());
      whole_digits_ = std::max(whole_digits_, digits.whole.size());
      scale_ = std::max(scale_, digits.fraction.size());
    }
    const auto rank = [](Text name) { return Text("BIGINT DECIMAL FLOAT DOUBLE").find(name); };
    if (kind_ == "VOID" || kind_ == kind) {
      kind_ = kind;
    } else if (rank(kind) != Text::npos && rank(kind_) != Text::npos) {
      kind_ = std::max(rank(kind), rank(kind_)) == rank("DECIMAL") ? "DECIMAL" : "DOUBLE";
    } else {
      kind_ = "VARIANT";
    }
    for (const auto& [name, member] : MembersOf(variant)) {
      members_[std::string(name.value_or(""))].Add(member, depth + 1);
    }
  }

  std::string ToString() const {
    if (kind_ == "DECIMAL") {
      const size_t precision = std::max<size_t>(whole_digits_ + scale_, 1);
      return precision > kMaxPrecision ? "DOUBLE" : Format("DECIMAL({},{})", precision, scale_);
    }
    if (kind_ != "OBJECT" && kind_ != "ARRAY") return std::string(kind_);
    std::vector<std::string> parts;
    parts.reserve(members_.size());
    for (const auto& [name, shape] : members_) {
      parts.push_back((kind_ == "OBJECT" ? SparkFieldName(name) + ": " : "") + shape.ToString());
    }
    return Format("{}<{}>", kind_, parts.empty() && kind_ == "ARRAY" ? "VOID" : Join(parts, ", "));
  }

 private:
  std::string_view kind_ = "VOID";
  size_t whole_digits_ = 0;
  size_t scale_ = 0;
  std::map<std::string, Shape> members_;
};

/// Of a list of variants.
void VariantSchema(DataChunk& arguments, Vector& result, idx_t row) {
  const auto [first, size] = At<duckdb::list_entry_t>(arguments.data[0], row);
  Vector& variants = duckdb::ListVector::GetEntry(arguments.data[0]);
  Shape shape;
  for (idx_t i = first; i < first + size; ++i) {
    if (!FlatVector::IsNull(variants, i)) shape.Add(VariantAt(variants, i));
  }
  SetBytes(result, row, shape.ToString());
}

}  // namespace

const LogicalType& VariantType() {
  static const LogicalType type =
      LogicalType::STRUCT({{"metadata", LogicalType::BLOB}, {"value", LogicalType::BLOB}});
  return type;
}

void AddVariants(Kernels& kernels) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType& variant = VariantType();
  const LogicalType member =
      LogicalType::STRUCT({{"pos", LogicalType::INTEGER}, {"key", text}, {"value", variant}});
  kernels.Add({"parse_json", {text}, variant, VariantKernel(ParseJson)});
  kernels.Add({"try_parse_json", {text}, variant, VariantKernel(TryParseJson)});
  kernels.Add({"variant_get", {variant, text}, variant, VariantKernel(VariantGet)});
  kernels.Add({"silt_variant_json", {variant}, text, VariantKernel(VariantJson)});
  kernels.Add({"silt_variant_text", {variant}, text, VariantKernel(VariantText)});
  kernels.Add({"silt_variant_kind", {variant}, text, VariantKernel(VariantKind)});
  kernels.Add(
      {"silt_variant_schema", {LogicalType::LIST(variant)}, text, VariantKernel(VariantSchema)});
  kernels.Add({"silt_variant_members",
               {variant},
               LogicalType::LIST(member),
               VariantKernel(VariantMembers)});
}

}  // namespace silt
