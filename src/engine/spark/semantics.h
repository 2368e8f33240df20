#pragma once

#include <duckdb.hpp>

// Gives DuckDB's casts, operators and functions Spark's meaning. patterns.h says how.
namespace silt {

/// Once for each database: casts, functions, and the defaults of settings such as the NULL order.
void RegisterSparkSemantics(duckdb::DatabaseInstance& database);

/// Once for each parsed statement, before it is bound. Result columns keep their names.
void ApplySparkSemantics(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace silt
