#pragma once

#include "engine/spark/patterns.h"

namespace silt {

/// What one node becomes in Spark's meaning, once its children have it. Null if it stays as it is.
Syntax RewriteExpression(Syntax& expression, bool is_spark_dialect);

/// struct(a, b), whose fields are named after their columns, or else their positions.
Syntax NamedAfterColumns(Arguments fields);

/// The translator marks a value with a subscript: x[silt_path(...)] for x:a, and
/// x[silt_by_position()] in a user's cast. This gives the name of what is in the brackets.
std::string MarkOf(const duckdb::ParsedExpression& expression);
/// Of a result column that has no alias.
std::string NameOf(const duckdb::ParsedExpression& column);
bool HasStar(const duckdb::ParsedExpression& expression);

}  // namespace silt
