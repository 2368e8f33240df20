#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

/// The translator turns from_json's schema, and variant_get's type, into a value of that type.
inline constexpr auto kDocuments = std::to_array<SparkFunction>({
    {"get_json_object", "string, string", "silt_get_json_object($1, $2)"},
    {"json_array_length", "string", "silt_json_length($1)"},
    {"json_object_keys", "string", "silt_json_keys($1)"},
    {"from_json", "string, any, map=map()", "typed.from_json($*)"},
    {"schema_of_json", "string", "silt_schema_of_json($1)"},
    {"to_json", "variant", "silt_variant_json($1)"},
    {"to_json", "any", "typed.to_json($1)", kDialect},
    {"to_json", "any, map", "typed.to_json($1, $2)"},
    {"to_csv", "struct, map=map()", "typed.to_csv($1, $2)"},
    {"from_csv schema_of_csv", "any...", "Use split, or COPY INTO for files", kRefused},

    {"parse_json try_parse_json", "string", ""},
    {"variant_get", "variant, string", ""},
    {"try_variant_get", "variant, string", "variant_get($1, $2)"},
    {"variant_get", "variant, string, any", "typed.cast_like(variant_get($1, $2), $3)"},
    {"try_variant_get", "variant, string, any", "typed.try_cast_like(variant_get($1, $2), $3)"},
    {"is_variant_null", "variant", "coalesce(silt_variant_kind($1) = 'VOID', false)"},
    {"schema_of_variant", "variant", "CASE WHEN $1 IS NOT NULL THEN silt_variant_schema([$1]) END"},
    {"schema_of_variant_agg", "variant",
     "coalesce(silt_variant_schema(agg.list(DISTINCT $1)), 'VOID')", kAggregate},
    {"to_variant_object", "any", "typed.to_variant($1)"},
});

}  // namespace silt::families
