// Functions on text whose pattern depends on their arguments.

#include "base/text.h"

#include "base/format.h"
#include "engine/quote.h"
#include "engine/spark/coercion.h"
#include "engine/spark/number_picture.h"

namespace silt {
namespace {

using duckdb::LogicalType;
using Id = duckdb::LogicalTypeId;

/// Balanced, since DuckDB limits an expression's depth.
Pattern JoinWithBars(size_t first, size_t count) {
  if (count == 1) return Place(first);
  const size_t half = count / 2;
  return "(" + JoinWithBars(first, half) + " || " + JoinWithBars(first + half, count - half) + ")";
}

/// Bytes stay bytes only among themselves.
void UnifyAsText(Call& call, const std::vector<size_t>& positions) {
  if (std::ranges::all_of(positions, [&](size_t n) { return call.Is(n, Id::BLOB); })) return;
  for (const size_t n : positions) CastArgument(call, n, LogicalType::VARCHAR);
}

Pattern Concat(Call& call) {
  if (call.count() == 0) return "''";
  const std::vector<size_t> all = Positions(1, call.count());
  if (std::ranges::any_of(all, [&](size_t n) { return call.Is(n, Id::LIST); })) {
    Unify(call, all);
  } else {
    UnifyAsText(call, all);
  }
  // Beside a NULL, DuckDB's result would have no type.
  return "typed.cast_like(" + JoinWithBars(1, call.count()) + ", $1)";
}

Pattern ConcatWithSeparator(Call& call) {
  std::vector<Pattern> lists;
  bool has_list = false;
  for (size_t n = 2; n <= call.count(); ++n) {
    const bool is_list = call.Is(n, Id::LIST);
    has_list = has_list || is_list;
    CastArgument(call, n, is_list ? LogicalType::LIST(Id::VARCHAR) : LogicalType::VARCHAR);
    lists.push_back(is_list ? Place(n) : "[" + Place(n) + "]");
  }
  if (!has_list) return "concat_ws($*, NULL)";
  const Pattern all = "flatten([" + Join(lists, ", ") + "])";
  if (call.Constant(1)) return "coalesce(list_aggregate(" + all + ", 'string_agg', $1), '')";
  return "CASE WHEN $1 IS NOT NULL THEN coalesce(list_reduce(list_prepend(NULL, " + all +
         "), lambda a, b: coalesce(a || $1 || b, a, b)), '') END";
}

Pattern Elt(Call& call) {
  UnifyAsText(call, Positions(2, call.count()));
  return Format("[{}][silt_position($1 - 1, {}, 0)]", Places(2, call.count()), call.count() - 1);
}

/// The plain operator is faster, and lets prefixes skip files.
Pattern Like(Call& call) {
  const std::optional<duckdb::Value> pattern = call.Constant(2);
  const bool is_plain = pattern && pattern->ToString().find('\\') == std::string::npos;
  return is_plain ? "$1 LIKE $2" : "like_escape($1, $2, '\\')";
}

Pattern Substring(Call& call) {
  const bool is_plain = call.Number(2).value_or(0) > 0 && call.Number(3).value_or(0) > 0;
  return is_plain ? "substring($1, $2, $3)" : "silt_substring($*)";
}

/// Java's $1 is RE2's \1. Empty if RE2 has no such spelling.
std::optional<Pattern> Replacement(const Call& call) {
  const std::optional<duckdb::Value> constant = call.Constant(3);
  if (!constant) return std::nullopt;
  const std::string java = constant->ToString();
  std::string text;
  for (size_t i = 0; i < java.size(); ++i) {
    const bool is_escaped = java[i] == '\\';
    if (is_escaped && ++i == java.size()) return std::nullopt;
    const bool is_group = java[i] == '$' && !is_escaped;
    // Java's matcher tells of a group that is not there.
    if (is_group && (ParseNumber<int>(java.substr(i + 1, 2)) > 9 ||
                     !call.Evaluate(Format("silt_extract('', '|' || $2, CAST({} AS INT))",
                                           QuoteString(java.substr(i + 1, 1)))))) {
      return std::nullopt;
    }
    if (java[i] == '\\') text += '\\';
    text += is_group ? '\\' : java[i];
  }
  return QuoteString(text);
}

/// The option says what to do with the matches. RE2 is faster, and is left to do it unless it
/// refuses the pattern, or would treat an empty match otherwise.
Pattern RegularExpression(Call& call) {
  const std::string job = call.TakeOption();
  Pattern java = "silt_matches($1, $2)";
  std::optional<Pattern> re2 = "regexp_matches($1, $2)";
  if (job == "extract") {
    java =
        "CASE WHEN $1 || $2 IS NOT NULL AND $3 IS NOT NULL THEN coalesce(silt_extract($*), '') END";
    re2 = call.Number(3).value_or(10) <= 9 ? std::optional("regexp_extract($*)") : std::nullopt;
  } else if (job == "extract all") {
    java = "silt_extract_all($*)";
    re2 = "list_transform(regexp_extract_all($*), lambda x: coalesce(x, ''))";
  } else if (job == "replace") {
    java = "silt_replace($*)";
    re2 = Replacement(call);
    if (re2) re2 = "regexp_replace($1, $2, " + *re2 + ", 'g')";
  } else if (job == "split") {
    java = "silt_split($1, $2, -1)";
    re2 = "regexp_split_to_array($1, $2)";
  }
  const std::optional<duckdb::Value> pattern = call.Constant(2);
  if (!re2 || !pattern || pattern->ToString().find("&&") != std::string::npos) return java;
  const std::optional<duckdb::Value> matches_nothing = call.Evaluate("regexp_matches('', $2)");
  if (!matches_nothing || (job != "match" && job != "extract" &&
                           (matches_nothing->GetValue<bool>() ||
                            pattern->ToString().find("\\b") != std::string::npos))) {
    return java;
  }
  return call.Choose("Regular expressions are RE2's", *re2, java, false);
}

/// Each value is passed as text, after a letter for its type.
Pattern FormatString(Call& call) {
  std::vector<Pattern> values;
  for (size_t n = 2; n <= call.count(); ++n) {
    // Spark passes on what it holds: a number of days or of microseconds.
    if (call.Is(n, Id::DATE)) call.Convert(n, "spark.unix_date($1)");
    if (call.type(n).IsTemporal()) call.Convert(n, "epoch_us($1)");
    const LogicalType& type = call.type(n);
    if (type.IsNested() || type.id() == Id::BLOB) Refuse("format_string takes text and numbers");
    char letter = type.IsNumeric() ? 'f' : 's';
    if (type.id() == Id::BOOLEAN) letter = 'b';
    if (type.IsIntegral())
      letter = "yhill"[std::countr_zero(duckdb::GetTypeIdSize(type.InternalType()))];
    if (type.id() == Id::DECIMAL) letter = 'd';
    if (type.id() == Id::FLOAT) letter = 'F';
    values.push_back(Format("'{}' || typed.as('string', ${})", letter, n));
  }
  return "silt_format_string($1, CAST([" + Join(values, ", ") + "] AS VARCHAR[]))";
}

Pattern ToNumber(Call& call) {
  const NumberPicture picture(call.Text(2, "a number format"));
  return Format("CAST(silt_to_number($*) AS DECIMAL({}, {}))", picture.precision(),
                picture.scale());
}

constexpr auto kRules = std::to_array<Rule>({
    {"concat", Concat},
    {"concat_ws", ConcatWithSeparator},
    {"elt", Elt},
    {"like_pattern", Like},
    {"substring", Substring},
    {"regexp", RegularExpression},
    {"format_string", FormatString},
    {"to_number", ToNumber},
    {"exact_text",
     [](Call& call) {
       return Pattern(call.type(1).IsFloating() ? "silt_exact_text($1)" : "typed.as('string', $1)");
     }},
    {"nested_text",
     [](Call& call) {
       return call.Choose("A struct, array or map that is cast to a STRING is spelled as in DuckDB",
                          "CAST($1 AS VARCHAR)", "silt_nested_text($1, " + call.zone() + ")");
     }},
});

}  // namespace

std::span<const Rule> TextRules() { return kRules; }

}  // namespace silt
