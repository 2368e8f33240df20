#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

/// LIKE is ~~ and ILIKE is ~~*.
inline constexpr auto kText = std::to_array<SparkFunction>({
    {"|| concat", "any...", "typed.concat($*)"},
    {"concat_ws", "string, any...", "typed.concat_ws($*)"},
    {"elt", "int, any, any...", "typed.elt($*)"},
    {"length len char_length character_length", "binary", "CAST(octet_length($1) AS INTEGER)"},
    {"length len char_length character_length", "string", "CAST(length($1) AS INTEGER)"},
    {"octet_length", "bytes", "CAST(octet_length($1) AS INTEGER)"},
    {"bit_length", "bytes", "CAST(8 * octet_length($1) AS INTEGER)"},
    {"upper ucase", "string", "silt_upper($1)"},
    {"lower lcase", "string", "silt_lower($1)"},
    {"initcap", "string", "silt_initcap($1)"},
    {"reverse", "string", "silt_reverse($1)"},
    {"ascii", "string", ""},
    {"char chr", "long", "CASE WHEN $1 < 0 THEN '' ELSE chr(CAST($1 % 256 AS INTEGER)) END"},
    {"space", "int", "repeat(' ', $1)"},
    {"repeat", "string, int", ""},

    {"substring substr", "binary, int, int=2147483647", "silt_substring($*)"},
    {"substring substr", "string, int, int=2147483647", "typed.substring($*)"},
    {"left", "binary, int", "silt_substring($1, 1, $2)"},
    {"left", "string, int", "typed.substring($1, 1, $2)"},
    {"right", "string, int",
     "silt_substring($1, -greatest($2, 1), CASE WHEN $2 <= 0 THEN 0 ELSE 2147483647 END)"},
    {"substring_index", "string, string, int", "silt_substring_index($*)"},
    {"split_part", "string, string, int",
     "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL AND silt_require($3 <> 0, 'split_part counts "
     "from 1') "
     "THEN coalesce((CASE WHEN $2 = '' THEN [$1] ELSE string_split($1, $2) END)[$3], '') END"},
    {"overlay", "binary, binary, int, int=-1",
     "silt_substring($1, 1, $3 - 1) || $2 || spark.substr($1, $3 + if($4 < 0, spark.length($2), "
     "$4))"},
    {"overlay", "string, string, int, int=-1",
     "silt_substring($1, 1, $3 - 1) || $2 || spark.substr($1, $3 + if($4 < 0, spark.length($2), "
     "$4))"},
    {"replace", "string, string, string=''", ""},
    {"translate", "string, string, string", ""},
    {"mask", "string, string='X', string='x', string='n', string=NULL",
     "silt_mask($1, coalesce($2, ''), coalesce($3, ''), coalesce($4, ''), coalesce($5, ''))"},
    {"quote", "string", R"('''' || replace($1, '''', '\''') || '''')"},

    // The translator puts the text first.
    {"trim btrim", "string, string=' '", "trim($1, $2)"},
    {"ltrim", "string, string=' '", ""},
    {"rtrim", "string, string=' '", ""},
    {"lpad", "binary, int, binary=from_hex('00')", "silt_pad($*, true)"},
    {"lpad", "string, int, string=' '", "silt_pad($*, true)"},
    {"rpad", "binary, int, binary=from_hex('00')", "silt_pad($*, false)"},
    {"rpad", "string, int, string=' '", "silt_pad($*, false)"},

    {"~~ like", "string, string", "typed.like_pattern($1, $2)"},
    {"!~~", "string, string", "NOT typed.like_pattern($1, $2)"},
    {"~~* ilike", "string, string", R"(like_escape(silt_lower($1), silt_lower($2), '\'))"},
    {"!~~*", "string, string", "NOT spark.ilike($1, $2)"},
    {"like", "string, string, string", "like_escape($*)"},
    {"ilike", "string, string, string", "ilike_escape($*)"},
    {"contains", "binary, binary", "silt_contains($1, $2)"},
    {"contains", "string, string", ""},
    {"startswith", "binary, binary", "starts_with(hex($1), hex($2))"},
    {"startswith", "string, string", "starts_with($1, $2)"},
    {"endswith", "binary, binary", "ends_with(hex($1), hex($2))"},
    {"endswith", "string, string", "ends_with($1, $2)"},
    {"instr", "string, string", "CAST(instr($1, $2) AS INTEGER)"},
    {"locate position", "string, string", "CAST(instr($2, $1) AS INTEGER)"},
    {"locate position", "string, string, int",
     "CASE WHEN $3 IS NULL THEN 0 ELSE silt_locate($*) END"},
    {"find_in_set", "string, string", "silt_find_in_set($1, $2)"},
    {"levenshtein", "string, string", "silt_levenshtein($1, $2)"},
    {"levenshtein", "string, string, int",
     "CASE WHEN silt_levenshtein($1, $2) > $3 THEN -1 WHEN $3 IS NOT NULL THEN "
     "silt_levenshtein($1, $2) END"},
    {"soundex", "string", "silt_soundex($1)"},
    {"luhn_check", "string", "silt_luhn($1)"},

    {"format_string printf", "string, any...", "typed.format_string($*)"},
    {"format_number", "number, varchar", "silt_format_number(typed.exact_text($1), $2)"},
    {"format_number", "number, int",
     "CASE WHEN $2 >= 0 THEN silt_format_number(typed.exact_text($1), '#,##0.' || repeat('0', $2)) "
     "END"},
    {"to_char to_varchar", "binary, string",
     "CASE lower($2) WHEN 'base64' THEN silt_base64($1) WHEN 'hex' THEN hex($1) ELSE "
     "silt_decode($1, $2) END"},
    {"to_char to_varchar", "number, string", "silt_to_char(typed.as('string', $1), $2)"},
    {"to_char to_varchar", "timestamp, string", "spark.date_format($1, $2)"},
    {"to_number", "string, string", "typed.to_number($1, $2, true)"},
    {"try_to_number", "string, string", "typed.to_number($1, $2, false)"},
    {"randstr sentences", "any...", "", kRefused},
});

/// The translator spells RLIKE as ~~~~.
inline constexpr auto kRegularExpressions = std::to_array<SparkFunction>({
    {"~~~~ rlike regexp regexp_like", "string, string", "typed.regexp('match', $1, $2)"},
    {"!~~~~", "string, string", "NOT spark.rlike($1, $2)"},
    {"regexp_extract", "string, string, int=1", "typed.regexp('extract', $*)"},
    {"regexp_extract_all", "string, string, int=1", "typed.regexp('extract all', $*)"},
    {"regexp_replace", "string, string, string", "typed.regexp('replace', $*)"},
    {"regexp_replace", "string, string, string, integer",
     "CASE WHEN $4 > length($1) THEN CASE WHEN $2 || $3 IS NOT NULL THEN $1 END "
     "ELSE left($1, $4 - 1) || silt_replace(spark.substr($1, $4), $2, $3) END"},
    {"split", "string, string", "typed.regexp('split', $1, $2)"},
    {"split", "string, string, int", "silt_split($*)"},
    {"regexp_count", "string, string", "CAST(length(silt_extract_all($1, $2, 0)) AS INTEGER)"},
    {"regexp_substr", "string, string", "nullif(silt_extract($1, $2, 0), '')"},
    {"regexp_instr", "string, string, int=0", "silt_match_position($1, $2) + 0 * $3"},
});

inline constexpr auto kEncodings = std::to_array<SparkFunction>({
    {"encode", "string, string", "silt_encode($1, $2)"},
    {"decode", "bytes, string", "silt_decode($1, $2)"},
    {"base64", "bytes", "silt_base64($1)"},
    {"unbase64", "string", "silt_unbase64($1, false)"},
    {"hex", "varchar", "hex($1)"},
    {"hex", "long", "hex($1)"},
    {"hex", "bytes", "hex($1)"},
    {"unhex", "string", "silt_unhex($1)"},
    {"to_binary", "string, string='hex'",
     "CASE lower($2) WHEN 'base64' THEN silt_unbase64($1, true) WHEN 'utf-8' THEN encode($1) "
     "WHEN 'utf8' THEN encode($1) ELSE CASE WHEN $1 IS NOT NULL AND silt_require(lower($2) = 'hex' "
     "AND "
     "silt_unhex($1) IS NOT NULL, 'to_binary takes hex, base64 or utf-8 text') THEN silt_unhex($1) "
     "END END"},
    {"try_to_binary", "string, string='hex'", "TRY(spark.to_binary($1, $2))"},
    {"is_valid_utf8", "bytes", "encode(silt_make_valid($1)) = $1"},
    {"make_valid_utf8", "bytes", "silt_make_valid($1)"},
    {"validate_utf8", "bytes", "silt_decode($1, 'UTF-8')"},
    {"try_validate_utf8", "bytes",
     "CASE WHEN spark.is_valid_utf8($1) THEN silt_make_valid($1) END"},

    {"url_encode", "string", "silt_url_encode($1)"},
    {"url_decode", "string", "silt_url_decode($1, true)"},
    {"try_url_decode", "string", "silt_url_decode($1, false)"},
    {"parse_url", "string, string", "silt_parse_url($1, $2, true)"},
    {"parse_url", "string, string, string",
     "CASE WHEN $2 = 'QUERY' THEN silt_extract(silt_parse_url($1, $2, true), '(&|^)' || $3 || "
     "'=([^&]*)', 2) END"},
    {"try_parse_url", "string, string", "silt_parse_url($1, $2, false)"},
    {"try_parse_url", "string, string, string",
     "CASE WHEN $2 = 'QUERY' THEN silt_extract(silt_parse_url($1, $2, false), '(&|^)' || $3 || "
     "'=([^&]*)', 2) END"},

    {"md5", "bytes", ""},
    {"sha sha1", "bytes", "sha1($1)"},
    {"sha2", "bytes, int", "lower(hex(silt_sha2($1, $2)))"},
    {"crc32", "bytes", "silt_crc32($1)"},
    {"xxhash64", "any, any...", "silt_xxhash64($*)"},
    {"hash", "any, any...", "typed.hash($*)", kDialect},
});

}  // namespace silt::families
