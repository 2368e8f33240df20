#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Values in Parquet's Variant encoding. Bytes that break it throw kDamaged, and JSON or a path
// that does not parse kInvalidInput.
namespace silt {

/// Deeper values are refused.
inline constexpr int kMaxVariantDepth = 1000;

struct Variant {
  std::string metadata;
  std::string value;
};

struct VariantView {
  std::string_view metadata;
  std::string_view value;
};

/// Numbers stay exact where Spark keeps them so: as the narrowest integer, else as a decimal.
Variant VariantFromJson(std::string_view json);
std::string VariantToJson(VariantView variant);
/// What a cast to STRING gives: a scalar without quotes, and nothing for null.
std::optional<std::string> VariantToText(VariantView variant);
/// The part at a path such as $.a[0]['b c'], if there is one.
std::optional<VariantView> FindInVariant(VariantView variant, std::string_view path);

/// An object's fields with their names, or an array's elements; none for any other value.
std::vector<std::pair<std::optional<std::string_view>, VariantView>> MembersOf(VariantView variant);
/// As schema_of_variant starts: OBJECT, ARRAY, VOID, DECIMAL, STRING and so on.
std::string_view KindOf(VariantView variant);

}  // namespace silt
