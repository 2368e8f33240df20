// Functions on arrays and maps, and generators, whose pattern depends on their arguments.

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/spark/coercion.h"

namespace silt {
namespace {

using duckdb::ListType;
using duckdb::LogicalType;
using duckdb::StructType;
using Id = duckdb::LogicalTypeId;

Pattern Subscript(Call& call) {
  if (call.Is(1, Id::LIST)) return "$1[silt_position(typed.as('long', $2), length($1), 0)]";
  if (call.Is(1, Id::MAP)) {
    const LogicalType value = duckdb::MapType::ValueType(call.type(1));
    if (const auto key = CommonType(duckdb::MapType::KeyType(call.type(1)), call.type(2), false)) {
      if (!call.Is(2, Id::VARCHAR) && duckdb::MapType::KeyType(call.type(1)).id() != Id::VARCHAR) {
        CastArgument(call, 1, LogicalType::MAP(*key, value));
      }
      CastArgument(call, 2, duckdb::MapType::KeyType(call.type(1)));
    }
  }
  return "$1[$2]";
}

/// A field of an array's structs is an array.
Pattern Field(Call& call) {
  if (!call.Is(1, Id::LIST)) return "$1[$2]";
  if (ListType::GetChildType(call.type(1)).id() == Id::STRUCT)
    return "list_transform($1, lambda x: x[$2])";
  throw duckdb::BinderException(
      Format("{} has no field '{}'", ToUpper(SparkTypeName(call.type(1))), call.Text(2, "")));
}

Pattern Map(Call& call) {
  if (call.count() % 2 != 0) throw duckdb::BinderException("map takes keys and values by turns");
  std::array<Pattern, 2> lists;
  for (size_t n = 1; n <= call.count(); ++n) lists.at(n % 2) += (n > 2 ? ", " : "") + Place(n);
  Pattern sparks = Format("map(spark.array({}), spark.array({}))", lists[1], lists[0]);
  if (call.count() != 2 || !call.Is(1, Id::LIST) || !call.Is(2, Id::LIST)) return sparks;
  return call.Choose("map of two arrays takes them for its keys and its values", "map($1, $2)",
                     sparks);
}

Pattern MapConcat(Call& call) {
  std::vector<Pattern> entries;
  for (size_t n = 1; n <= call.count(); ++n) entries.push_back(Format("map_entries(${})", n));
  return "map_from_entries(typed.concat(" + Join(entries, ", ") + "))";
}

/// A field is named after its column, or else its position.
Pattern Zip(Call& call, bool has_names) {
  std::vector<Pattern> fields;
  std::vector<Pattern> tests;
  std::vector<Pattern> lengths;
  for (size_t n = 1; n <= call.count(); ++n) {
    const bool is_named =
        has_names && call.argument(n).HasAlias() &&
        call.argument(n).GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF;
    const std::string name = is_named ? call.argument(n).GetAlias() : std::to_string(n - 1);
    fields.push_back(Format("{} := ${}[i + 1]", QuoteName(name), n));
    lengths.push_back(Format("length(${})", n));
    tests.push_back(Place(n) + " IS NOT NULL");
  }
  // DuckDB's list_zip can crash beside a list that has no elements.
  return Format(
      "CASE WHEN {} THEN list_transform(range(greatest({})), lambda i: struct_pack({})) END",
      Join(tests, " AND "), Join(lengths, ", "), Join(fields, ", "));
}

/// The second argument is the order. With a third, only the first element is wanted.
Pattern Sort(Call& call) {
  const std::string order = call.Text(2, "");
  const Pattern options =
      Format("'{}', '{}'", order.substr(0, order.find(' ')), order.substr(order.find(' ') + 1));
  if (!ListType::GetChildType(call.type(1)).IsNested()) {
    if (call.count() == 2) return "list_sort($1, " + options + ")";
    return order.starts_with("ASC") ? "list_min($1)" : "list_max($1)";
  }
  return "list_select($1, list_grade_up(list_transform($1, lambda x: silt_order_key(x)), " +
         options + "))" + (call.count() == 3 ? "[1]" : "");
}

Pattern Sequence(Call& call) {
  if (!call.type(1).IsTemporal() && !call.type(2).IsTemporal()) {
    Unify(call, Positions(1, call.count()));
    const Pattern step = call.count() == 3 ? "$3" : "CASE WHEN $1 > $2 THEN -1 ELSE 1 END";
    return Format(
        "CASE WHEN {0} IS NOT NULL AND silt_require($1 = $2 OR {0} <> 0 AND ($1 < $2) = ({0} > 0), "
        "'the step of a sequence must lead from its start to its end') THEN "
        "typed.cast_like(generate_series($1, $2, {0} + CAST({0} = 0 AS INT)), [$1]) END",
        step);
  }
  Unify(call, Positions(1, 2));
  const Pattern step = call.count() == 3 ? "$3" : "to_days(CASE WHEN $1 > $2 THEN -1 ELSE 1 END)";
  // Each is counted from the start, so that a short month does not move the later ones.
  return Format(
      "typed.cast_like(list_filter(list_transform(range(silt_count_steps(typed.as('local', $1), "
      "typed.as('local', $2), {0})), lambda i: typed.arithmetic('+', {1}, {0} * i)), "
      "lambda x: x BETWEEN least($1, $2) AND greatest($1, $2)), [$1])",
      step, call.Is(1, Id::DATE) ? "CAST($1 AS TIMESTAMP)" : "$1");
}

Pattern Stack(Call& call) {
  const std::optional<size_t> rows = ParseNumber<size_t>(call.Text(1, "stack's number of rows"));
  if (!rows || *rows == 0 || *rows > 100'000) Refuse("stack makes from 1 to 100,000 rows");
  const size_t columns = (call.count() + *rows - 2) / *rows;
  std::vector<Pattern> structs;
  for (size_t n = 2; structs.size() < *rows;) {
    std::vector<Pattern> fields;
    for (; fields.size() < columns; ++n) {
      fields.push_back(Format("col{} := {}", fields.size(), n <= call.count() ? Place(n) : "NULL"));
    }
    structs.push_back("struct_pack(" + Join(fields, ", ") + ")");
  }
  return "spark.array(" + Join(structs, ", ") + ")";
}

/// A generator's rows, and whether it is an outer one.
Pattern Rows(Call& call) {
  if (!call.Is(1, Id::LIST) || ListType::GetChildType(call.type(1)).id() != Id::STRUCT) {
    throw duckdb::BinderException("inline takes an array of structs");
  }
  return call.Text(2, "") == "outer" ? "CASE WHEN length($1) > 0 THEN $1 ELSE [NULL] END" : "$1";
}

/// (row, position, count) of a generator with `count` names.
Pattern Column(Call& call) {
  const auto columns = static_cast<int64_t>(StructType::GetChildCount(call.type(1)));
  if (call.Number(3) == columns) return "struct_extract_at($1, $2)";
  throw duckdb::BinderException(
      Format("the generator gives {}; name each, as in AS (a, b)", Count(columns, "column")));
}

constexpr auto kRules = std::to_array<Rule>({
    {"subscript", Subscript},
    {"field", Field},
    {"map", Map},
    {"map_concat", MapConcat},
    {"zip", [](Call& call) { return Zip(call, true); }},
    {"pairs", [](Call& call) { return Zip(call, false); }},
    {"entries",
     [](Call&) {
       return Pattern(
           "list_transform(spark.array_union(map_keys($1), map_keys($2)), "
           "lambda x: (x, typed.subscript($1, x), typed.subscript($2, x)))");
     }},
    {"sort", Sort},
    {"sequence", Sequence},
    {"stack", Stack},
    {"rows", Rows},
    {"column", Column},
});

}  // namespace

std::span<const Rule> CollectionRules() { return kRules; }

}  // namespace silt
