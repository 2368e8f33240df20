#pragma once

#include <duckdb.hpp>

#include <string>
#include <vector>

// Text that DuckDB cannot parse or bind may have another reading, which is Spark's. It is tried
// only after the first has failed, so whatever DuckDB takes keeps its meaning.
namespace silt {

/// Changes `query` and returns true if `error` calls for another reading:
/// - a keyword of DuckDB's is a name;
/// - what Either marked, and names no column, is its alternative;
/// - a name that is no column's is one of `variables`.
bool ReadOtherwise(std::string& query, const duckdb::ErrorData& error,
                   const duckdb::case_insensitive_map_t<duckdb::Value>& variables);

/// The topics of the marks in `query` that have kept their first reading.
std::vector<std::string_view> KeptReadings(const std::string& query);

}  // namespace silt
