#pragma once

#include <duckdb/parser/query_node/select_node.hpp>

#include "engine/spark/patterns.h"

// The calls that make rows: explode and its like, and window(). All of this is done before the
// expressions are rewritten.
namespace silt {

bool IsGenerator(const duckdb::ParsedExpression& expression);

/// Turns the generators among the result columns into DuckDB's unnest. Returns whether ORDER BY may
/// name a column of theirs, which DuckDB lets only an outer query do.
bool ExpandGenerators(duckdb::SelectNode& select);
/// For a generator within an expression, which Spark refuses: its only column.
Syntax OnlyColumn(Syntax generator);

/// Replaces window(time, length[, slide[, start]]), and the column `window` that it makes.
void ExpandTimeWindow(duckdb::SelectNode& select);

}  // namespace silt
