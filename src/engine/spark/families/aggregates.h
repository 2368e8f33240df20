#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

inline constexpr auto kAggregates = std::to_array<SparkFunction>({
    {"count", "any", "", kAggregate},
    {"count", "any, any, any...", "agg.count(typed.unless_null($*))", kAggregate},
    {"count_if", "boolean", "CAST(coalesce(agg.count_if($1), 0) AS BIGINT)", kAggregate},
    {"approx_count_distinct", "any", "coalesce(agg.silt_count_hashes(typed.hashed($1)), 0)",
     kAggregate},
    {"approx_count_distinct", "any, any", "agg.count(DISTINCT $1)", kAggregate},
    {"sum", "number", "agg.silt_sum($1)", kAggregate},
    {"try_sum", "number", "agg.silt_try_sum($1)", kAggregate},
    {"avg mean try_avg", "number", "agg.silt_avg($1)", kAggregate},
    {"min", "any", "agg.silt_min($1)", kAggregate},
    {"max", "any", "agg.silt_max($1)", kAggregate},
    {"min_by", "any, any", "agg.arg_min_null($1, typed.ordered($2))", kAggregate},
    {"max_by", "any, any", "agg.arg_max_null($1, typed.ordered($2))", kAggregate},
    {"first first_value any_value", "any", "agg.first($1)", kAggregate},
    {"last last_value", "any", "agg.last($1)", kAggregate},
    // The translator spells IGNORE NULLS as the second argument.
    {"first first_value any_value", "any, boolean",
     "agg.first($1) FILTER (WHERE $1 IS NOT NULL OR NOT $2)", kAggregate},
    {"last last_value", "any, boolean", "agg.last($1) FILTER (WHERE $1 IS NOT NULL OR NOT $2)",
     kAggregate},
    {"every bool_and", "boolean", "agg.bool_and($1)", kAggregate},
    {"any some bool_or", "boolean", "agg.bool_or($1)", kAggregate},
    {"bit_and bit_or bit_xor", "any", "", kAggregate},
    {"collect_list array_agg", "any", "coalesce(spark.array_compact(agg.list($1)), [])",
     kAggregate},
    {"collect_set", "any", "coalesce(spark.array_compact(agg.list(DISTINCT $1)), [])", kAggregate},
    {"listagg string_agg", "string, string=''", "agg.string_agg($1, coalesce($2, ''))", kAggregate},
    {"mode", "any", "", kAggregate},
    {"mode", "any, boolean", "agg.mode($1 ORDER BY $1)", kAggregate},

    {"median", "double", "", kAggregate},
    {"percentile", "double, any", "agg.quantile_cont($1, typed.shares($2))", kAggregate},
    {"percentile_approx approx_percentile", "any, any, any=0",
     "agg.quantile_disc($1, typed.shares($2))", kAggregate},
    {"percentile_cont percentile_disc", "double", "", kAggregate | kSyntax},
    {"std stddev stddev_samp", "double", "agg.stddev_samp($1)", kAggregate},
    {"stddev_pop var_pop var_samp variance", "double", "", kAggregate},
    {"skewness", "double", "agg.silt_skewness($1)", kAggregate},
    {"kurtosis", "double", "agg.silt_kurtosis($1)", kAggregate},
    {"covar_pop covar_samp regr_avgx regr_avgy regr_sxx regr_sxy regr_syy regr_r2",
     "double, double", "", kAggregate},
    {"regr_count", "double, double", "agg.count($1 + $2)", kAggregate},
    {"corr", "double, double", "CASE WHEN agg.count($1 + $2) > 1 THEN agg.corr($1, $2) END",
     kAggregate},
    {"regr_slope", "double, double",
     "CASE WHEN agg.regr_sxx($1, $2) <> 0 THEN agg.regr_slope($1, $2) END", kAggregate},
    {"regr_intercept", "double, double", "", kAggregate},
    {"grouping grouping_id", "any...", "", kAggregate | kSyntax},
});

/// Spark's ranks are INT. The cast would keep DuckDB from finding the first rows of each group
/// without a sort, so it is made only in Spark's dialect.
inline constexpr auto kWindows = std::to_array<SparkFunction>({
    {"row_number rank dense_rank ntile", "any...", "", kAggregate | kSyntax | kDialect},
    {"percent_rank cume_dist", "any...", "", kAggregate | kSyntax},
    {"lag lead", "any, int=1, any=NULL", "", kAggregate | kSyntax},
    {"nth_value", "any, int", "", kAggregate | kSyntax},
});

}  // namespace silt::families
