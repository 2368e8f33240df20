// JSON, CSV and variants, with the options that Spark takes in a map.

#include <duckdb/common/type_visitor.hpp>

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/spark/coercion.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

using duckdb::LogicalType;
using duckdb::TypeVisitor;
using Id = duckdb::LogicalTypeId;

/// The arguments for a kernel: the zone, three date patterns and `last`, as argument `n` sets them.
Pattern Options(const Call& call, size_t n, bool writes, const std::string& last,
                const std::string& last_value) {
  std::vector<std::pair<std::string, std::string>> options = {
      {"timeZone", ""},
      {"dateFormat", writes ? "yyyy-MM-dd" : ""},
      {"timestampFormat", writes ? "yyyy-MM-dd'T'HH:mm:ss.SSSXXX" : ""},
      {"timestampNTZFormat", writes ? "yyyy-MM-dd'T'HH:mm:ss.SSS" : ""},
      {last, last_value}};
  const std::optional<duckdb::Value> map =
      n <= call.count() ? call.Constant(n) : duckdb::Value::MAP(Id::VARCHAR, Id::VARCHAR, {}, {});
  if (!map) Refuse("options must be a constant map");
  for (const duckdb::Value& entry : duckdb::MapValue::GetChildren(*map)) {
    const auto& pair = duckdb::StructValue::GetChildren(entry);
    const auto known = std::ranges::find_if(options, [&](const auto& option) {
      return EqualsIgnoreCase(option.first, pair[0].ToString());
    });
    if (known == options.end()) {
      Refuse(
          Format("the option '{}' is not supported", pair[0].ToString()),
          "Those that are: timeZone, dateFormat, timestampFormat, timestampNTZFormat and " + last);
    }
    known->second = pair[1].ToString();
  }
  std::vector<Pattern> values;
  values.reserve(options.size());
  for (const auto& [name, value] : options) values.push_back(QuoteString(value));
  if (options[0].second.empty()) values[0] = call.zone();
  return Join(values, ", ");
}

Pattern FromJson(Call& call) {
  if (call.Is(2, Id::VARCHAR)) {
    const std::string structure = call.Text(2, "from_json's schema");
    if (structure.find_first_of("{[\"") == structure.find_first_not_of(' '))
      return "from_json($1, $2)";
    Refuse("from_json takes its schema as a literal, such as 'a INT, b STRING'");
  }
  if (call.type(2) == VariantType()) return "try_parse_json($1)";
  if (!call.type(2).IsNested() || TypeVisitor::Contains(call.type(2), [](const LogicalType& part) {
        return part == VariantType() ||
               (part.id() == Id::MAP && duckdb::MapType::KeyType(part).id() != Id::VARCHAR);
      })) {
    Refuse(
        "from_json gives a struct, an array or a map, with no VARIANT and only STRING keys within");
  }
  const Pattern options = Options(call, 3, false, "mode", "PERMISSIVE");
  const size_t mode = options.rfind(", ");
  return Format("silt_from_json($1, $2, {}, upper({}) = 'FAILFAST')", options.substr(0, mode),
                options.substr(mode + 2));
}

Pattern ToJson(Call& call) {
  Pattern sparks = "silt_to_json($1, " + Options(call, 2, true, "ignoreNullFields", "true") + ")";
  if (call.count() == 2 ||
      TypeVisitor::Contains(call.type(1), [](const auto& part) { return part == VariantType(); })) {
    return sparks;
  }
  Pattern ours = "CAST(to_json($1) AS VARCHAR)";
  if (!call.type(1).IsNested()) return ours;
  const bool may_differ = TypeVisitor::Contains(call.type(1), [](const LogicalType& part) {
    return part.id() != Id::LIST && part.id() != Id::VARCHAR && part.id() != Id::BOOLEAN &&
           !part.IsIntegral();
  });
  return call.Choose("to_json keeps NULL fields, and writes times and fractions as DuckDB does",
                     ours, sparks, may_differ);
}

/// By way of JSON, so only for the types that JSON keeps apart.
Pattern ToVariant(Call& call) {
  if (TypeVisitor::Contains(call.type(1), [](const LogicalType& part) {
        return part.IsTemporal() || part.id() == Id::INTERVAL;
      })) {
    Refuse("a date or a time cannot be put in a VARIANT", "Cast it to a STRING first");
  }
  if (call.Is(1, Id::BLOB)) Refuse("bytes cannot be put in a VARIANT", "Use base64");
  return "parse_json(silt_to_json($1, " + Options(call, 2, true, "", "false") + "))";
}

Pattern JsonTuple(Call& call) {
  std::vector<Pattern> fields;
  for (size_t n = 2; n <= call.count(); ++n) fields.push_back(Format("c{} := x[{}]", n - 2, n - 1));
  return Format("list_transform([silt_json_fields($1, [{}])], lambda x: struct_pack({}))",
                Places(2, call.count()), Join(fields, ", "));
}

/// value:a.b[0]. Text gives text, and a variant a variant.
Pattern Extract(Call& call) {
  if (call.Is(1, Id::VARCHAR)) return "silt_get_json_object($1, $2)";
  if (call.type(1) == VariantType()) return "variant_get($1, $2)";
  throw duckdb::BinderException("a path after a colon reads a VARIANT, and this is " +
                                ToUpper(SparkTypeName(call.type(1))));
}

constexpr auto kRules = std::to_array<Rule>({
    {"from_json", FromJson},
    {"to_json", ToJson},
    {"to_csv",
     [](Call& call) { return "silt_to_csv($1, " + Options(call, 2, true, "sep", ",") + ")"; }},
    {"to_variant", ToVariant},
    {"json_tuple", JsonTuple},
    {"extract", Extract},
});

}  // namespace

std::span<const Rule> DocumentRules() { return kRules; }

}  // namespace silt
