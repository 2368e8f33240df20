#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

inline constexpr auto kArrays = std::to_array<SparkFunction>({
    {"array", "any...", "typed.common('[@]', $*)"},
    {"size cardinality array_size", "array", "CAST(length($1) AS INTEGER)"},
    {"element_at", "array, int", "$1[silt_position($2, length($1), 1)]"},
    {"try_element_at", "array, int",
     "CASE WHEN $1 IS NOT NULL AND silt_require($2 <> 0, 'try_element_at counts from 1') THEN "
     "$1[$2] END"},
    {"get", "array, int", "CASE WHEN $2 >= 0 THEN $1[CAST($2 AS BIGINT) + 1] END"},
    {"slice", "array, int, int",
     "CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL OR NOT silt_require($2 <> 0 AND $3 >= 0, "
     "'slice counts from 1, and takes no negative length') THEN NULL "
     "WHEN $2 < -length($1) THEN $1[1:0] ELSE $1[$2:][1:$3] END"},
    {"array_contains", "array, element",
     "list_contains($1, $2) OR (CASE WHEN list_count($1) = length($1) THEN false END)"},
    {"array_position", "array, element",
     "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN CAST(coalesce(list_position($1, $2), 0) AS "
     "BIGINT) END"},
    {"arrays_overlap", "array, same",
     "list_has_any($1, $2) OR CASE WHEN least(length($1), length($2)) = 0 AND $1 || $2 IS NOT NULL "
     "OR "
     "list_count($1 || $2) = length($1 || $2) THEN false END"},
    {"array_max", "array", "typed.sort($1, 'DESC NULLS LAST', true)"},
    {"array_min", "array", "typed.sort($1, 'ASC NULLS LAST', true)"},
    {"array_join", "array, string", "CASE WHEN $1 IS NOT NULL THEN typed.concat_ws($2, $1) END"},
    {"array_join", "array, string, string",
     "CASE WHEN $3 IS NOT NULL THEN spark.array_join(list_transform($1, lambda x: "
     "coalesce(typed.as('string', x), $3)), $2) END"},

    {"array_append", "array, element", "$1 || [$2]"},
    {"array_prepend", "array, element", "[$2] || $1"},
    {"array_insert", "array, int, element",
     "CASE WHEN $1 IS NULL OR $2 IS NULL OR NOT silt_require($2 <> 0, 'array_insert counts from "
     "1') THEN NULL "
     "WHEN $2 > 0 THEN list_resize($1, $2 - 1) || [$3] || $1[$2:] "
     "ELSE list_reverse(list_resize(list_reverse($1), -$2 - 1) || [$3] || list_reverse($1)[-$2:]) "
     "END"},
    {"array_remove", "array, element",
     "CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda x: x IS DISTINCT FROM $2) END"},
    {"array_compact", "array", "list_filter($1, lambda x: x IS NOT NULL)"},
    {"array_distinct", "array", "list_filter($1, lambda x, i: list_position($1, x) = i)"},
    {"array_union", "array, same", "spark.array_distinct($1 || $2)"},
    {"array_intersect", "array, same",
     "CASE WHEN $2 IS NOT NULL THEN list_filter(spark.array_distinct($1), lambda x: "
     "list_position($2, x) IS NOT NULL) END"},
    {"array_except", "array, same",
     "CASE WHEN $2 IS NOT NULL THEN list_filter(spark.array_distinct($1), lambda x: "
     "list_position($2, x) IS NULL) END"},
    {"array_repeat", "any, int", "repeat([$1], CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"},
    {"flatten", "array", "CASE WHEN list_count($1) = length($1) THEN flatten($1) END"},
    {"arrays_zip", "array, array...", "typed.zip($*)"},
    {"reverse", "array", "list_reverse($1)"},
    {"array_sort", "array", "typed.sort($1, 'ASC NULLS LAST')"},
    {"sort_array", "array, boolean=true",
     "CASE WHEN $2 THEN typed.sort($1, 'ASC NULLS FIRST') WHEN NOT $2 THEN typed.sort($1, 'DESC "
     "NULLS LAST') END"},
    {"shuffle", "array", "list_select($1, list_grade_up(list_transform($1, lambda x: random())))",
     kVaries},
    {"sequence", "any, any", "typed.sequence($1, $2)"},
    {"sequence", "any, any, any", "typed.sequence($*)"},
});

inline constexpr auto kMaps = std::to_array<SparkFunction>({
    {"map", "any...", "typed.map($*)"},
    {"map_from_arrays", "array, array", "map($1, $2)"},
    {"map_from_entries", "array",
     "CASE WHEN list_count($1) = length($1) THEN map_from_entries($1) END"},
    {"str_to_map", "string, string=',', string=':'",
     "CASE WHEN $3 IS NOT NULL THEN map_from_entries(list_transform(list_transform(silt_split($1, "
     "$2, -1), "
     "lambda x: silt_split(x, $3, 2)), lambda x: (x[1], x[2]))) END"},
    {"map_concat", "any, same...", "typed.map_concat($*)"},
    {"map_keys map_values map_entries", "map", ""},
    {"size cardinality", "map", "CAST(cardinality($1) AS INTEGER)"},
    {"element_at try_element_at", "map, any", "typed.subscript($1, $2)"},
    {"map_contains_key", "map, any", "spark.array_contains(map_keys($1), $2)"},
    {"struct named_struct", "any...", "", kSyntax},
});

/// apply(f, ...) is the body of the lambda f, with the other arguments for its parameters. The
/// names that end in _ are made unlike any that the body can use.
inline constexpr auto kLambdas = std::to_array<SparkFunction>({
    {"transform", "any, lambda",
     "list_transform($1, lambda x_, y_: apply($2, x_, CAST(y_ - 1 AS INTEGER)))"},
    {"filter", "any, lambda",
     "list_filter($1, lambda x_, y_: apply($2, x_, CAST(y_ - 1 AS INTEGER)))"},
    {"exists", "any, lambda",
     "spark.array_contains(list_transform($1, lambda x_: apply($2, x_)), true)"},
    {"forall", "any, lambda",
     "NOT spark.array_contains(list_transform($1, lambda x_: apply($2, x_)), false)"},
    // DuckDB's fold has one type, so each element is put beside a place for the total.
    {"aggregate reduce", "any, any, lambda",
     "list_reduce([{'total': $2, 'next': NULL}] || list_transform($1, lambda x_: {'total': NULL, "
     "'next': x_}), "
     "lambda x_, y_: {'total': apply($3, x_['total'], y_['next']), 'next': y_['next']})['total']"},
    {"aggregate reduce", "any, any, lambda, lambda",
     "list_transform(list_reduce([[{'total': $2, 'next': NULL}]] || list_transform($1, lambda x_: "
     "[{'total': NULL, 'next': x_}]), "
     "lambda x_, y_: [{'total': apply($3, x_[1]['total'], y_[1]['next']), 'next': "
     "y_[1]['next']}]), "
     "lambda x_: apply($4, x_['total']))[1]"},
    {"zip_with", "any, any, lambda",
     "list_transform(typed.pairs($1, $2), lambda x_: apply($3, x_['0'], x_['1']))"},
    // An element's place is the number of those that come before it.
    {"array_sort", "any, lambda",
     "list_transform([$1], lambda z_: list_select(z_, list_grade_up(list_transform(z_, lambda x_: "
     "length(list_filter(z_, lambda y_: apply($2, y_, x_) < 0))))))[1]"},
    {"map_filter", "any, lambda",
     "map_from_entries(list_filter(map_entries($1), lambda x_: apply($2, x_['key'], "
     "x_['value'])))"},
    {"transform_keys", "any, lambda",
     "map_from_entries(list_transform(map_entries($1), lambda x_: (apply($2, x_['key'], "
     "x_['value']), x_['value'])))"},
    {"transform_values", "any, lambda",
     "map_from_entries(list_transform(map_entries($1), lambda x_: (x_['key'], apply($2, x_['key'], "
     "x_['value']))))"},
    {"map_zip_with", "any, any, lambda",
     "map_from_entries(list_transform(typed.entries($1, $2), lambda x_: (x_[1], apply($3, x_[1], "
     "x_[2], x_[3]))))"},
});

/// Each has a twin that ends in _outer, and gives a row of NULLs in place of none.
inline constexpr auto kGenerators = std::to_array<SparkFunction>({
    {"explode", "array", "list_transform($1, lambda x: {'col': x})", kGenerator},
    {"explode", "map", "map_entries($1)", kGenerator},
    {"posexplode", "array",
     "list_transform($1, lambda x, i: {'pos': CAST(i - 1 AS INTEGER), 'col': x})", kGenerator},
    {"posexplode", "map",
     "list_transform(map_entries($1), lambda x, i: {'pos': CAST(i - 1 AS INTEGER), 'key': "
     "x['key'], 'value': x['value']})",
     kGenerator},
    {"inline", "array", "$1", kGenerator},
    {"stack", "int, any, any...", "typed.stack($*)", kGenerator},
    {"json_tuple", "string, string, string...", "typed.json_tuple($*)", kGenerator},
    {"variant_explode", "variant", "silt_variant_members($1)", kGenerator},
    {"range", "long, long=NULL, long=NULL", "", kSyntax | kVaries},
});

}  // namespace silt::families
