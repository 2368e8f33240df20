#pragma once

#include <duckdb.hpp>

#include <array>
#include <string_view>

// Spark's functions and operators that DuckDB lacks or means differently, as patterns for
// FillPattern. They are parsed only when a statement uses them, so they cost nothing at start-up.
namespace silt {

struct SparkFunction {
  std::string_view names;  ///< Separated by commas.
  size_t arity;
  std::string_view pattern;

  bool HasName(std::string_view name) const {
    for (size_t start = 0; start < names.size();) {
      const size_t end = std::min(names.find(',', start), names.size());
      if (names.substr(start, end - start) == name) return true;
      start = end + 1;
    }
    return false;
  }
};

inline constexpr auto kSparkFunctions = std::to_array<SparkFunction>({
    // Operators. The translator spells ^ as ^^ and RLIKE as ~~~~.
    {"+", 2, "typed.add($1, $2)"},
    {"-", 2, "typed.subtract($1, $2)"},
    {"*", 2, "typed.multiply($1, $2)"},
    {"/", 2, "typed.divide($1, $2)"},
    {"//", 2, "typed.quotient($1, $2)"},
    {"%,mod", 2, "$1 % typed.divisor($2)"},
    {"^^", 2, "xor($1, $2)"},
    {"~~", 2, "typed.like_pattern($1, $2)"},
    {"!~~", 2, "NOT typed.like_pattern($1, $2)"},
    {"~~*", 2, R"(ilike_escape($1, $2, '\'))"},
    {"!~~*", 2, R"(not_ilike_escape($1, $2, '\'))"},
    {"~~~~,rlike,regexp,regexp_like", 2, "regexp_matches($1, $2)"},
    {"!~~~~", 2, "NOT regexp_matches($1, $2)"},

    // NULL.
    {"nvl", 2, "coalesce($1, $2)"},
    {"nvl2", 3, "CASE WHEN $1 IS NOT NULL THEN $2 ELSE $3 END"},
    {"isnull", 1, "$1 IS NULL"},
    {"isnotnull", 1, "$1 IS NOT NULL"},
    {"equal_null", 2, "$1 IS NOT DISTINCT FROM $2"},
    {"isnan", 1, "coalesce(isnan(CAST($1 AS DOUBLE)), false)"},
    {"nanvl", 2, "CASE WHEN isnan($1) THEN $2 ELSE $1 END"},
    {"nullif", 2, "CASE WHEN $1 = $2 THEN NULL ELSE $1 END"},
    {"nullifzero", 1, "CASE WHEN $1 = 0 THEN NULL ELSE $1 END"},
    {"zeroifnull", 1, "coalesce($1, 0)"},
    {"raise_error", 1, "error($1)"},

    // Numbers.
    {"ln,log", 1, "CASE WHEN $1 > 0 THEN ln($1) END"},
    {"log10", 1, "CASE WHEN $1 > 0 THEN log10($1) END"},
    {"log2", 1, "CASE WHEN $1 > 0 THEN log2($1) END"},
    {"log", 2, "CASE WHEN $1 > 0 AND $2 > 0 THEN ln($2) / ln($1) END"},
    {"sqrt", 1, "CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE sqrt($1) END"},
    {"ceil,ceiling", 1, "typed.ceil($1)"},
    {"floor", 1, "typed.floor($1)"},
    {"round", 2, "typed.round($1, $2)"},
    {"sign,signum", 1, "CAST(sign($1) AS DOUBLE)"},
    {"negative", 1, "-$1"},
    {"positive", 1, "+$1"},
    {"pmod", 2, "CASE WHEN $1 % typed.divisor($2) < 0 THEN ($1 % $2 + $2) % $2 ELSE $1 % $2 END"},
    {"try_divide", 2, "typed.divide($1, CASE WHEN $2 = 0 THEN NULL ELSE $2 END)"},
    {"shiftleft", 2, "$1 << $2"},
    {"shiftright", 2, "$1 >> $2"},
    {"rand", 0, "random()"},

    // Strings.
    {"length,char_length,character_length", 1, "typed.length($1)"},
    {"octet_length", 1, "CAST(octet_length(typed.bytes($1)) AS INTEGER)"},
    {"substring,substr", 2, "typed.substring($1, $2, 2147483647)"},
    {"substring,substr", 3, "typed.substring($1, $2, $3)"},
    {"left", 2, "typed.substring($1, 1, $2)"},
    {"right", 2, "right(typed.text($1), CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"},
    {"trim,btrim", 1, "trim(typed.text($1), ' ')"},
    {"ltrim", 1, "ltrim(typed.text($1), ' ')"},
    {"rtrim", 1, "rtrim(typed.text($1), ' ')"},
    {"btrim", 2, "trim($1, $2)"},
    {"lpad", 2, "lpad(typed.text($1), $2, ' ')"},
    {"rpad", 2, "rpad(typed.text($1), $2, ' ')"},
    {"lpad", 3, "lpad(typed.text($1), CAST($2 AS INTEGER), $3)"},
    {"rpad", 3, "rpad(typed.text($1), CAST($2 AS INTEGER), $3)"},
    {"replace", 2, "replace($1, $2, '')"},
    {"space", 1, "repeat(' ', $1)"},
    {"startswith", 2, "starts_with($1, $2)"},
    {"endswith", 2, "ends_with($1, $2)"},
    {"instr", 2, "CAST(instr($1, $2) AS INTEGER)"},
    {"locate", 2, "CAST(instr($2, $1) AS INTEGER)"},
    {"locate", 3,
     "CAST(CASE WHEN $3 < 1 THEN 0 ELSE instr($2[$3:], $1) + ($3 - 1) * sign(instr($2[$3:], $1)) "
     "END AS INTEGER)"},
    {"initcap", 1,
     "array_to_string(list_transform(string_split(lower($1), ' '), "
     "lambda word: upper(word[1:1]) || word[2:]), ' ')"},
    {"split", 2, "regexp_split_to_array($1, $2)"},
    {"substring_index", 3,
     "array_to_string(CASE WHEN $3 < 0 THEN string_split($1, $2)[$3:] "
     "ELSE string_split($1, $2)[1:$3] END, $2)"},
    {"regexp_replace", 3, "regexp_replace($1, $2, typed.replacement($3), 'g')"},
    {"regexp_extract", 2, "regexp_extract($1, $2, 1)"},
    {"regexp_extract_all", 2, "regexp_extract_all($1, $2, 1)"},
    {"sha", 1, "sha1($1)"},
    {"sha2", 2,
     "CASE WHEN $2 IN (0, 256) THEN sha256($1) ELSE error('sha2 computes only 256 bits') END"},
    {"base64", 1, "base64(typed.bytes($1))"},
    {"unbase64", 1, "from_base64($1)"},
    {"uuid", 0, "CAST(uuid() AS VARCHAR)"},
    {"get_json_object", 2, "json_extract_string(TRY_CAST($1 AS JSON), $2)"},

    // Dates and times.
    {"year", 1, "CAST(year(typed.moment($1)) AS INTEGER)"},
    {"quarter", 1, "CAST(quarter(typed.moment($1)) AS INTEGER)"},
    {"month", 1, "CAST(month(typed.moment($1)) AS INTEGER)"},
    {"day,dayofmonth", 1, "CAST(day(typed.moment($1)) AS INTEGER)"},
    {"hour", 1, "CAST(hour(typed.moment($1)) AS INTEGER)"},
    {"minute", 1, "CAST(minute(typed.moment($1)) AS INTEGER)"},
    {"second", 1, "CAST(second(typed.moment($1)) AS INTEGER)"},
    {"dayofyear", 1, "CAST(dayofyear(typed.moment($1)) AS INTEGER)"},
    {"weekofyear", 1, "CAST(weekofyear(typed.moment($1)) AS INTEGER)"},
    {"dayofweek", 1, "CAST(dayofweek(typed.moment($1)) + 1 AS INTEGER)"},
    {"weekday", 1, "CAST(isodow(typed.moment($1)) - 1 AS INTEGER)"},
    {"dayname", 1, "strftime(typed.moment($1), '%a')"},
    {"monthname", 1, "strftime(typed.moment($1), '%b')"},
    {"date_part dow,date_part dayofweek", 2, "CAST(dayofweek($2) + 1 AS INTEGER)"},
    {"date_part second,date_part seconds", 2,
     "CAST(CAST(microsecond($2) AS DECIMAL(8,0)) * 0.000001 AS DECIMAL(8,6))"},
    {"curdate", 0, "current_date()"},
    {"to_date", 1, "CAST(typed.dated($1) AS DATE)"},
    {"to_date", 2, "CAST(typed.parse_time($1, $2) AS DATE)"},
    {"to_timestamp,to_timestamp_ltz", 1, "CAST(typed.instant($1) AS TIMESTAMPTZ)"},
    {"to_timestamp,to_timestamp_ltz", 2, "CAST(typed.parse_time($1, $2) AS TIMESTAMPTZ)"},
    {"to_timestamp_ntz", 1, "CAST(typed.dated($1) AS TIMESTAMP)"},
    {"to_timestamp_ntz", 2, "CAST(typed.parse_time($1, $2) AS TIMESTAMP)"},
    {"try_to_timestamp", 1, "TRY_CAST(typed.instant($1) AS TIMESTAMPTZ)"},
    {"make_timestamp", 6, "make_timestamptz($1, $2, $3, $4, $5, $6)"},
    {"make_timestamp_ntz", 6, "make_timestamp($1, $2, $3, $4, $5, $6)"},
    {"date_format", 2, "typed.format_time(typed.moment($1), $2)"},
    {"date_trunc", 2, "date_trunc(typed.time_unit($1), CAST(typed.dated($2) AS TIMESTAMPTZ))"},
    {"trunc", 2, "typed.trunc($1, $2)"},
    {"date_add,dateadd", 2, "typed.date_add($1, $2)"},
    {"date_sub", 2, "CAST(typed.dated($1) AS DATE) - CAST($2 AS INTEGER)"},
    {"datediff,date_diff", 2,
     "CAST(CAST(typed.dated($1) AS DATE) - CAST(typed.dated($2) AS DATE) AS INTEGER)"},
    {"add units", 3, "typed.timestamp($3) + CAST('1 ' || $1 AS INTERVAL) * $2"},
    {"count units", 3, "date_sub($1, typed.timestamp($2), typed.timestamp($3))"},
    {"add_months", 2,
     "CAST(CAST(typed.dated($1) AS DATE) + to_months(CAST($2 AS INTEGER)) AS DATE)"},
    {"last_day", 1, "last_day(CAST(typed.dated($1) AS DATE))"},
    {"from_unixtime", 1, "strftime(to_timestamp(trunc($1)), '%Y-%m-%d %H:%M:%S')"},
    {"from_unixtime", 2, "typed.format_time(to_timestamp(trunc($1)), $2)"},
    {"unix_timestamp", 0, "epoch_us(now()) // 1000000"},
    {"unix_timestamp,to_unix_timestamp", 1,
     "epoch_us(CAST(typed.dated($1) AS TIMESTAMPTZ)) // 1000000"},
    {"unix_timestamp,to_unix_timestamp", 2,
     "epoch_us(CAST(typed.parse_time($1, $2) AS TIMESTAMPTZ)) // 1000000"},
    {"unix_seconds", 1, "epoch_us(date_trunc('second', $1)) // 1000000"},
    {"unix_millis", 1, "epoch_us(date_trunc('millisecond', $1)) // 1000"},
    {"unix_micros", 1, "epoch_us($1)"},
    {"unix_date", 1, "CAST($1 - DATE '1970-01-01' AS INTEGER)"},
    {"date_from_unix_date", 1, "DATE '1970-01-01' + CAST($1 AS INTEGER)"},
    {"timestamp_seconds", 1, "typed.instant($1)"},
    {"timestamp_millis", 1, "make_timestamptz(CAST($1 AS BIGINT) * 1000)"},
    {"timestamp_micros", 1, "make_timestamptz(CAST($1 AS BIGINT))"},
    {"from_utc_timestamp", 2,
     "timezone('UTC', timezone($2, CAST(typed.dated($1) AS TIMESTAMPTZ)))"},
    {"to_utc_timestamp", 2, "timezone($2, timezone('UTC', CAST(typed.dated($1) AS TIMESTAMPTZ)))"},
    {"current_timezone", 0, "current_setting('TimeZone')"},

    // Arrays and maps.
    {"size,cardinality,array_size", 1, "typed.length($1)"},
    {"element_at", 2, "typed.element_at($1, $2)"},
    {"try_element_at", 2, "$1[$2]"},
    {"get", 2, "CASE WHEN $2 >= 0 THEN list_extract($1, $2 + 1) END"},
    {"explode", 1, "unnest($1)"},
    {"explode_outer", 1, "unnest(CASE WHEN len($1) > 0 THEN $1 ELSE [NULL] END)"},
    {"array_contains", 2,
     "list_contains($1, $2) OR (CASE WHEN list_count($1) = len($1) THEN false END)"},
    {"array_position", 2,
     "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL "
     "THEN CAST(coalesce(list_position($1, $2), 0) AS BIGINT) END"},
    {"array_distinct", 1,
     "list_filter($1, lambda silt_x, silt_i: list_position($1, silt_x) = silt_i)"},
    {"array_join", 2, "CASE WHEN $1 IS NOT NULL THEN typed.concat_ws($2, $1) END"},
    {"array_max", 1, "list_max($1)"},
    {"array_min", 1, "list_min($1)"},
    {"array_append", 2, "$1 || [$2]"},
    {"array_prepend", 2, "[$2] || $1"},
    {"array_repeat", 2, "repeat([$1], $2)"},
    {"array_sort", 1, "list_sort($1, 'ASC', 'NULLS LAST')"},
    {"sort_array", 1, "list_sort($1, 'ASC', 'NULLS FIRST')"},
    {"sort_array", 2,
     "CASE WHEN $2 THEN list_sort($1, 'ASC', 'NULLS FIRST') "
     "ELSE list_sort($1, 'DESC', 'NULLS LAST') END"},
    {"slice", 3, "list_slice(list_slice($1, $2, 2147483647), 1, $3)"},
    {"sequence", 2, "generate_series($1, $2, CASE WHEN $1 > $2 THEN -1 ELSE 1 END)"},
    {"sequence", 3, "generate_series($1, $2, $3)"},
    {"transform", 2, "list_transform($1, $2)"},
    {"exists", 2, "len(list_filter($1, $2)) > 0"},
    {"map_from_arrays", 2, "map($1, $2)"},
    {"map_contains_key", 2, "map_contains($1, $2)"},

    // Variants.
    {"to_json", 1, "typed.json($1)"},
});

struct SparkAggregate {
  std::string_view name;
  std::string_view engine_name;
  /// A pattern for what is made of the aggregate's value, if anything.
  std::string_view result;
  /// The typed rule that prepares its argument, if any.
  std::string_view rule;
};

inline constexpr auto kSparkAggregates = std::to_array<SparkAggregate>({
    {"sum", "silt_sum"},
    {"avg", "silt_avg"},
    {"mean", "silt_avg"},
    {"median", "median", "", "inexact"},
    {"std", "stddev_samp"},
    {"every", "bool_and"},
    {"any", "bool_or"},
    {"some", "bool_or"},
    {"count_if", "count_if", "CAST(coalesce($1, 0) AS BIGINT)"},
    {"collect_list", "list", "coalesce(list_filter($1, lambda silt_x: silt_x IS NOT NULL), [])"},
    {"collect_set", "list", "coalesce(list_distinct($1), [])"},
});

/// The typed rule that prepares a value for a cast.
struct CastRule {
  duckdb::LogicalTypeId target;
  std::string_view name;
};

inline constexpr auto kCastRules = std::to_array<CastRule>({
    {duckdb::LogicalTypeId::TINYINT, "whole"},
    {duckdb::LogicalTypeId::SMALLINT, "whole"},
    {duckdb::LogicalTypeId::INTEGER, "whole"},
    {duckdb::LogicalTypeId::BIGINT, "whole"},
    {duckdb::LogicalTypeId::DECIMAL, "digits"},
    {duckdb::LogicalTypeId::VARCHAR, "text"},
    {duckdb::LogicalTypeId::BOOLEAN, "scalar"},
    {duckdb::LogicalTypeId::FLOAT, "scalar"},
    {duckdb::LogicalTypeId::DOUBLE, "scalar"},
    {duckdb::LogicalTypeId::DATE, "dated"},
    {duckdb::LogicalTypeId::TIMESTAMP, "dated"},
    {duckdb::LogicalTypeId::TIMESTAMP_TZ, "instant"},
});

}  // namespace silt
