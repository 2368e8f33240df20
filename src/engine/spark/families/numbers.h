#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

inline constexpr auto kNumbers = std::to_array<SparkFunction>({
    {"+", "any, any", "typed.arithmetic('+', $1, $2)"},
    {"-", "any, any", "typed.arithmetic('-', $1, $2)"},
    {"*", "any, any", "typed.arithmetic('*', $1, $2)"},
    {"/", "any, any", "typed.arithmetic('/', $1, $2)"},
    {"% mod", "any, any", "typed.arithmetic('%', $1, $2)"},
    {"// div", "any, any", "typed.arithmetic('//', $1, $2)"},
    {"pmod", "any, any", "typed.arithmetic('pmod', $1, $2)"},
    {"try_add", "any, any", "TRY(typed.arithmetic('+', $1, $2))"},
    {"try_subtract", "any, any", "TRY(typed.arithmetic('-', $1, $2))"},
    {"try_multiply", "any, any", "TRY(typed.arithmetic('*', $1, $2))"},
    {"try_divide", "any, any", "TRY(typed.arithmetic('/', $1, typed.unless_zero($2)))"},
    {"try_mod", "any, any", "TRY(typed.arithmetic('%', $1, typed.unless_zero($2)))"},
    {"- negative", "interval", "-$1"},
    {"- negative", "number", "-$1"},
    {"+ positive", "interval", "$1"},
    {"+ positive", "number", "$1"},
    {"abs", "interval", "CASE WHEN $1 < to_days(0) THEN -$1 ELSE $1 END"},
    {"abs", "number", ""},
    {"sign signum", "double", "CASE WHEN isnan($1) OR $1 = 0 THEN $1 ELSE sign($1) END"},
    {"sign signum", "interval", "CAST(sign(epoch($1)) AS DOUBLE)"},

    {"round", "number, int=0", "typed.round('half up', $1, $2)"},
    {"bround", "number, int=0", "typed.round('half even', $1, $2)"},
    {"ceil ceiling", "number", "typed.whole('ceil', $1)"},
    {"ceil ceiling", "number, int", "typed.round('ceil', $1, $2)"},
    {"floor", "number", "typed.whole('floor', $1)"},
    {"floor", "number, int", "typed.round('floor', $1, $2)"},
    {"rint", "double", "silt_rint($1)"},
    {"width_bucket", "double, double, double, long", "silt_bucket($*)"},
    {"width_bucket", "interval, interval, interval, long",
     "silt_bucket(epoch_us($1), epoch_us($2), epoch_us($3), $4)"},

    {"pi", "", ""},
    {"e", "", "exp(1)"},
    {"exp cbrt atan sinh cosh tanh", "double", ""},
    // Spark's formulas, which lose digits where C's do not.
    {"asinh", "double",
     "CASE WHEN $1 = CAST('-inf' AS DOUBLE) THEN $1 ELSE silt_log($1 + silt_sqrt($1 * $1 + 1)) "
     "END"},
    {"acosh", "double", "silt_log($1 + silt_sqrt($1 * $1 - 1))"},
    {"pow power", "double, double", "silt_power($1, $2)"},
    {"sqrt", "double", "silt_sqrt($1)"},
    {"expm1", "double", "silt_expm1($1)"},
    {"hypot", "double, double", "silt_hypot($1, $2)"},
    {"ln log", "double", "CASE WHEN $1 > 0 THEN ln($1) END"},
    {"log", "double, double", "CASE WHEN $1 > 0 AND $2 > 0 THEN ln($2) / ln($1) END"},
    {"log10", "double", "CASE WHEN $1 > 0 THEN log10($1) END"},
    {"log2", "double", "CASE WHEN $1 > 0 THEN ln($1) / ln(2) END"},
    {"log1p", "double", "CASE WHEN $1 > -1 THEN silt_log1p($1) END"},
    {"factorial", "int", "CASE WHEN $1 BETWEEN 0 AND 20 THEN CAST(factorial($1) AS BIGINT) END"},
    {"sin", "double", "silt_sin($1)"},
    {"cos", "double", "silt_cos($1)"},
    {"tan", "double", "silt_tan($1)"},
    {"csc", "double", "1 / silt_sin($1)"},
    {"sec", "double", "1 / silt_cos($1)"},
    {"cot", "double", "1 / silt_tan($1)"},
    {"asin", "double", "silt_asin($1)"},
    {"acos", "double", "silt_acos($1)"},
    {"atanh", "double", "silt_atanh($1)"},
    {"atan2", "double, double",
     "atan2(CASE WHEN $1 = 0 THEN 0 ELSE $1 END, CASE WHEN $2 = 0 THEN 0 ELSE $2 END)"},
    {"degrees", "double", "$1 * 5.729577951308232e1"},
    {"radians", "double", "$1 * 1.7453292519943295e-2"},

    {"rand random", "", "random()", kVaries},
    {"rand random", "long", "silt_rand(coalesce($1, 0))", kVaries},
    {"randn", "", "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())", kVaries},
    {"randn", "long", "silt_randn(coalesce($1, 0))", kVaries},
    {"uniform", "number, number",
     "typed.cast_like($1 + random() * (CAST($2 AS DOUBLE) - $1), spark.coalesce($1, $2))", kVaries},
    {"uniform", "number, number, long",
     "typed.cast_like($1 + spark.rand($3) * (CAST($2 AS DOUBLE) - $1), spark.coalesce($1, $2))",
     kVaries},
});

/// The translator spells ^ as ^^.
inline constexpr auto kBits = std::to_array<SparkFunction>({
    {"&", "any, any", "typed.common('\"&\"(@)', $1, $2)"},
    {"|", "any, any", "typed.common('\"|\"(@)', $1, $2)"},
    {"^^", "any, any", "typed.common('xor(@)', $1, $2)"},
    {"<< shiftleft", "bigint, int", "silt_shift_long($1, $2, 0)"},
    {"<< shiftleft", "int, int", "silt_shift_int($1, $2, 0)"},
    {">> shiftright", "bigint, int", "silt_shift_long($1, $2, 1)"},
    {">> shiftright", "int, int", "silt_shift_int($1, $2, 1)"},
    {">>> shiftrightunsigned", "bigint, int", "silt_shift_long($1, $2, 2)"},
    {">>> shiftrightunsigned", "int, int", "silt_shift_int($1, $2, 2)"},
    {"bit_count", "long", "CAST(bit_count($1) AS INTEGER)"},
    {"bit_count", "boolean", "CAST($1 AS INTEGER)"},
    {"bit_get getbit", "number, int",
     "CASE WHEN $1 IS NOT NULL AND silt_require($2 >= 0 AND $2 < typed.bits($1), "
     "'the number has no such bit') THEN CAST(silt_shift_long($1, $2, 1) & 1 AS TINYINT) END"},
    {"bin", "long", "bin($1)"},
    {"conv", "string, int, int", "silt_conv(rtrim($1, ' '), $2, $3)"},
});

}  // namespace silt::families
