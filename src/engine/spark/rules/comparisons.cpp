// Casts, and the expressions whose operands meet in one type.

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/spark/coercion.h"
#include "silt/error.h"

namespace silt {
namespace {

using duckdb::LogicalType;
using Id = duckdb::LogicalTypeId;

Pattern CastLike(Call& call, bool tries) {
  call.Convert(1, CastPattern(call, 1, call.type(2), tries));
  return "$1";
}

/// Whether DuckDB, which compares a FLOAT with an exact number as FLOATs, could go wrong by that.
bool IsFinerThanFloat(const Call& call, size_t n) {
  if (call.type(n).IsFloating() || call.Is(n, Id::TINYINT) || call.Is(n, Id::SMALLINT))
    return false;
  const std::optional<double> number = call.Number(n);
  return call.type(n).IsNumeric() && (!number || *number != static_cast<float>(*number));
}

/// Numbers are left to DuckDB where its answer is the same, so that filters still skip files.
void UnifyOperands(Call& call) {
  const std::vector<size_t> all = Positions(1, call.count());
  const std::optional<LogicalType> common = CommonType(call, all, true);
  if (!common || !common->IsNumeric()) return Unify(call, all, true);
  const auto any = [&](const auto& test) { return std::ranges::any_of(all, test); };
  const bool has_text = any([&](size_t n) { return call.Is(n, Id::VARCHAR); });
  bool widens =
      has_text || any([&](size_t n) { return call.Number(n) && IsFinerThanFloat(call, n); });
  if (!widens && any([&](size_t n) { return call.Is(n, Id::FLOAT); }) &&
      any([&](size_t n) { return IsFinerThanFloat(call, n); })) {
    widens =
        call.Choose("A FLOAT column is compared with an exact one as a FLOAT", "1", "2") == "2";
  }
  const bool is_cut = common->id() == Id::DECIMAL && duckdb::DecimalType::GetWidth(*common) == 38;
  for (const size_t n : all) {
    if (call.Is(n, Id::VARCHAR) || (widens && common->IsFloating()) ||
        (is_cut && call.Is(n, Id::DECIMAL))) {
      CastArgument(call, n, *common);
    }
  }
}

Pattern Ordered(const Call& call, size_t n) {
  return call.type(n).IsNested() ? "silt_order_key(" + Place(n) + ")" : Place(n);
}

/// The option is the operator.
Pattern Compare(Call& call) {
  const std::string symbol = call.TakeOption();
  // Text meets each bound in a type of their own.
  if (symbol == "BETWEEN" &&
      (call.Is(1, Id::VARCHAR) || call.Is(2, Id::VARCHAR) || call.Is(3, Id::VARCHAR))) {
    return "typed.compare('>=', $1, $2) AND typed.compare('<=', $1, $3)";
  }
  UnifyOperands(call);
  if (symbol.ends_with("IN")) return Format("$1 {} ({})", symbol, Places(2, call.count()));
  const bool orders =
      symbol == "BETWEEN" || (symbol != "<>" && (symbol[0] == '<' || symbol[0] == '>'));
  const auto operand = [&](size_t n) {
    return orders && call.type(1) == call.type(call.count()) ? Ordered(call, n) : Place(n);
  };
  const Pattern comparison = Format("{} {} {}", operand(1), symbol, operand(2));
  return symbol == "BETWEEN" ? comparison + " AND " + operand(3) : comparison;
}

/// Conditions and values by turns, and then the value for no condition.
Pattern Choose(Call& call) {
  std::vector<size_t> values = Positions(2, call.count(), 2);
  values.push_back(call.count());
  Unify(call, values);
  Pattern pattern = "CASE";
  for (size_t n = 1; n < call.count(); n += 2) pattern += Format(" WHEN ${} THEN ${}", n, n + 1);
  return pattern + " ELSE " + Place(call.count()) + " END";
}

/// The option is a pattern, with @ for the arguments.
Pattern Common(Call& call) {
  Pattern pattern = call.TakeOption();
  Unify(call, Positions(1, call.count()));
  return pattern.replace(pattern.find('@'), 1, "$*");
}

Pattern Extreme(Call& call) {
  const std::string name = call.TakeOption();
  Unify(call, Positions(1, call.count()));
  if (!call.type(1).IsNested()) return name + "($*)";
  return name == "least" ? "spark.array_min([$*])" : "spark.array_max([$*])";
}

Pattern Decode(Call& call) {
  std::vector<Pattern> parts;
  for (size_t n = 2; n < call.count(); n += 2) {
    parts.push_back(Format("spark.equal_null($1, ${}), ${}", n, n + 1));
  }
  parts.push_back(call.count() % 2 == 0 ? Place(call.count()) : "NULL");
  return "typed.choose(" + Join(parts, ", ") + ")";
}

Pattern UnlessNull(Call& call) {
  std::vector<Pattern> tests;
  for (size_t n = 1; n <= call.count(); ++n) tests.push_back(Place(n) + " IS NOT NULL");
  return "CASE WHEN " + Join(tests, " AND ") + " THEN row($*) END";
}

/// The option is the kind of parameter.
Pattern As(Call& call) {
  const std::string kind = call.TakeOption();
  ConvertArgument(call, 1, kind);
  return "$1";
}

Pattern TypeName(Call& call) {
  return call.Choose("typeof gives DuckDB's names for types", "typeof($1)",
                     QuoteString(SparkTypeName(call.type(1))));
}

/// (what to do, a variable's name, a value for it).
Pattern Variable(Call& call) {
  const std::string job = call.TakeOption();
  const std::string name = call.TakeOption();
  const auto& variables = duckdb::ClientConfig::GetConfig(call.context()).user_variables;
  const auto declared = variables.find(name + kVariableDefault);
  if (job == "declare" && declared != variables.end()) {
    throw Error(ErrorKind::kAlreadyExists, Format("the variable '{}' exists already", name),
                "Use DECLARE OR REPLACE");
  }
  if (job == "set" && !variables.contains(name)) {
    throw Error(ErrorKind::kNotFound, Format("there is no variable '{}'", name),
                "DECLARE it first");
  }
  return declared == variables.end() ? "$1" : CastPattern(call, 1, declared->second.type());
}

constexpr auto kRules = std::to_array<Rule>({
    {"compare", Compare},
    {"choose", Choose},
    {"common", Common},
    {"extreme", Extreme},
    {"decode", Decode},
    {"unless_null", UnlessNull},
    {"as", As},
    {"variable", Variable},
    {"ungrouped",
     [](Call&) -> Pattern {
       throw Error(ErrorKind::kInvalidInput,
                   "a column in double quotes in HAVING is neither grouped nor aggregated",
                   "Write a string in single quotes");
     }},
    {"column_or", [](Call& call) { return Pattern(call.argument(1).IsFoldable() ? "$2" : "$1"); }},
    {"type_name", TypeName},
    {"cast_like", [](Call& call) { return CastLike(call, false); }},
    {"try_cast_like", [](Call& call) { return CastLike(call, true); }},
    {"ordered", [](Call& call) { return Ordered(call, 1); }},
    {"hashed", [](Call&) { return Pattern("CASE WHEN $1 IS NOT NULL THEN hash($1) END"); }},
    {"hash",
     [](Call& call) {
       return call.Choose("hash gives DuckDB's numbers", "hash($*)", "silt_hash($*)");
     }},
    {"rank",
     [](Call& call) { return Pattern(call.is_spark_dialect() ? "CAST($1 AS INTEGER)" : "$1"); }},
});

}  // namespace

std::span<const Rule> ComparisonRules() { return kRules; }

}  // namespace silt
