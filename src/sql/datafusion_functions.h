#pragma once

#include <array>
#include <string_view>

namespace silt {

struct DataFusionFunction {
  std::string_view names;  ///< Separated by spaces.
  size_t arity;            ///< 0 for any number, which all stand for $1.
  /// In DuckDB's dialect. Its functions in `system` do not get Spark's meaning, and mostly have
  /// DataFusion's, as both follow PostgreSQL.
  std::string_view pattern;
  enum class Gives { kOther, kInteger, kFirstArgument } gives = Gives::kOther;
};

inline constexpr auto kDataFusionFunctions = [] {
  using enum DataFusionFunction::Gives;
  return std::to_array<DataFusionFunction>({
      {"COALESCE NVL IFNULL", 0, "coalesce($1)", kFirstArgument},
      {"NULLIF", 2, "nullif($1, $2)", kFirstArgument},
      {"GREATEST", 0, "greatest($1)", kFirstArgument},
      {"LEAST", 0, "least($1)", kFirstArgument},

      {"ABS", 1, "abs($1)", kFirstArgument},
      {"CEIL", 1, "system.ceil($1)"},
      {"FLOOR", 1, "system.floor($1)"},
      {"ROUND", 1, "system.round($1)", kFirstArgument},
      {"ROUND", 2, "system.round($1, CAST($2 AS INTEGER))", kFirstArgument},
      {"TRUNC", 1, "system.trunc($1)"},
      {"SIGNUM", 1, "sign($1)"},
      {"POWER POW", 2, "pow($1, $2)"},
      {"SQRT", 1, "sqrt($1)"},
      {"CBRT", 1, "cbrt($1)"},
      {"EXP", 1, "exp($1)"},
      {"LN", 1, "ln($1)"},
      {"LOG LOG10", 1, "log10($1)"},
      {"LOG2", 1, "log2($1)"},
      {"LOG", 2, "log($1, $2)"},
      {"GCD", 2, "gcd($1, $2)", kInteger},
      {"LCM", 2, "lcm($1, $2)", kInteger},
      {"ISNAN", 1, "system.isnan(CAST($1 AS DOUBLE))"},
      {"ISZERO", 1, "($1 = 0)"},
      {"NANVL", 2, "nanvl($1, $2)"},

      {"CHARACTER_LENGTH CHAR_LENGTH LENGTH", 1, "length($1)", kInteger},
      {"OCTET_LENGTH", 1, "octet_length($1)", kInteger},
      {"BIT_LENGTH", 1, "(octet_length($1) * 8)", kInteger},
      {"ASCII", 1, "ascii($1)", kInteger},
      {"UPPER", 1, "upper($1)"},
      {"LOWER", 1, "lower($1)"},
      {"REVERSE", 1, "reverse($1)"},
      {"BTRIM TRIM", 1, "trim($1)"},
      {"LTRIM", 1, "ltrim($1)"},
      {"RTRIM", 1, "rtrim($1)"},
      {"BTRIM", 2, "btrim($1, $2)"},
      {"LTRIM", 2, "system.ltrim($1, $2)"},
      {"RTRIM", 2, "system.rtrim($1, $2)"},
      {"LPAD", 2, "lpad($1, CAST($2 AS INTEGER))"},
      {"RPAD", 2, "rpad($1, CAST($2 AS INTEGER))"},
      {"LPAD", 3, "lpad($1, $2, $3)"},
      {"RPAD", 3, "rpad($1, $2, $3)"},
      {"LEFT", 2, "system.left($1, $2)"},
      {"RIGHT", 2, "system.right($1, $2)"},
      {"SUBSTR SUBSTRING", 2, "substr($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)"},
      {"SUBSTR SUBSTRING", 3, "substr(left($1, $2 + $3 - 1), CASE WHEN $2 < 1 THEN 1 ELSE $2 END)"},
      {"SUBSTR_INDEX SUBSTRING_INDEX", 3, "substring_index($1, $2, $3)"},
      {"SPLIT_PART", 3, "CASE WHEN $1 IS NOT NULL THEN split_part($1, $2, $3) END"},
      {"REPLACE", 3, "replace($1, $2, $3)"},
      {"TRANSLATE", 3, "translate($1, $2, $3)"},
      {"REPEAT", 2, "repeat($1, $2)"},
      {"CONCAT", 0, "concat_ws('', $1)"},
      {"CONCAT_WS", 0, "concat_ws($1)"},
      {"STRPOS INSTR", 2, "instr($1, $2)", kInteger},
      {"CONTAINS", 2, "contains($1, $2)"},
      {"STARTS_WITH", 2, "starts_with($1, $2)"},
      {"ENDS_WITH", 2, "ends_with($1, $2)"},
      {"REGEXP_LIKE", 2, "regexp_matches($1, $2)"},
      {"REGEXP_LIKE", 3, "regexp_matches($1, '(?' || $3 || ')' || $2)"},
      {"REGEXP_REPLACE", 3, "system.regexp_replace($1, $2, $3)"},
      {"REGEXP_REPLACE", 4, "system.regexp_replace($1, $2, $3, $4)"},
      {"MD5", 1, "md5($1)"},

      {"TO_DATE", 1, "CAST($1 AS DATE)"},
      {"MAKE_DATE", 3, "make_date($1, $2, $3)"},
      {"DATE_TRUNC DATETRUNC", 2, "date_trunc($1, $2)"},
      {"TO_CHAR", 2, "strftime($1, $2)"},

      {"ARRAY_ELEMENT", 2, "list_extract($1, $2)", kFirstArgument},
      {"ARRAY_LENGTH CARDINALITY", 1, "size($1)", kInteger},
      {"EMPTY", 1, "(size($1) = 0)"},
      {"ARRAY_HAS", 2, "list_contains($1, $2)"},
      {"ARRAY_MIN", 1, "list_min($1)", kFirstArgument},
      {"ARRAY_MAX", 1, "list_max($1)", kFirstArgument},
  });
}();

}  // namespace silt
