#pragma once

#include "engine/spark/call.h"

// Spark's conversions between types, in its ANSI mode.
namespace silt {

/// The type in which two meet. Empty if Spark has none, or they are not Spark's types. Structs with
/// other field names meet only `by_position`.
std::optional<duckdb::LogicalType> CommonType(const duckdb::LogicalType& left,
                                              const duckdb::LogicalType& right, bool by_position);
/// Of the arguments at `positions`.
std::optional<duckdb::LogicalType> CommonType(const Call& call, std::span<const size_t> positions,
                                              bool by_position);
/// From `first` to `last`, in steps.
std::vector<size_t> Positions(size_t first, size_t last, size_t step = 1);
/// Converts those arguments to their common type, if they have one.
void Unify(Call& call, std::span<const size_t> positions, bool by_position = false);

/// The decimal that holds each value of an integer or decimal type.
duckdb::LogicalType AsDecimal(const duckdb::LogicalType& type);

/// A cast of $1. With `tries`, a value that does not fit gives NULL.
Pattern CastPattern(const Call& call, size_t n, const duckdb::LogicalType& to, bool tries = false);
/// The same as an expression over the first column of a chunk.
Bound SparkCast(duckdb::ClientContext& context, const duckdb::LogicalType& from,
                const duckdb::LogicalType& to);
void CastArgument(Call& call, size_t n, const duckdb::LogicalType& to);

/// What an argument becomes for a parameter of this kind; empty if it does not fit.
///
/// | Kind | Takes |
/// | any | Anything, as it is |
/// | string, bytes, boolean, int, long, double, day, timestamp, timestamp_ntz | What converts to it
/// | | number | Any number as it is, and text as a DOUBLE | | local | A time, which it gives as the
/// session's clocks show it | | seconds | A number, which it gives in microseconds | | varchar,
/// binary, integer, bigint, float, date, time, ntz, interval, array, map, struct, variant | Only
/// that | | same, element | What meets the first argument, or its elements, in a common type |
std::optional<duckdb::LogicalType> ParameterType(std::string_view kind,
                                                 const duckdb::LogicalType& given);
/// Does nothing if the argument does not fit.
void ConvertArgument(Call& call, size_t n, std::string_view kind);

/// Whether it is the difference of two dates. That is an INTERVAL, but still counts as a number of
/// days where Spark would refuse it.
bool IsDayCount(const duckdb::Expression& expression);

/// As Spark's messages and typeof spell it, in lower case.
std::string SparkTypeName(const duckdb::LogicalType& type);

}  // namespace silt
