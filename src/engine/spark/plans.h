#pragma once

#include "engine/spark/call.h"

// What only binding shows. If a plan has a UNION that DuckDB has given another type than Spark
// does, its binding fails, as it does for an IN of text and numbers, or a field of an array. The
// query is then rewritten with rules in those places, and bound again. A rule on each column of
// each branch notes its type, and in the round after that converts it.
namespace silt {

void RegisterPlanChecks(duckdb::DatabaseInstance& database);

/// Whether to bind the query once more after `error`.
bool NeedsAnotherRound(duckdb::ClientContext& context, const duckdb::ErrorData& error);
/// Whether the branches of set operations, and the two sides of an IN, are to get the rule.
bool ConvertsBranches(duckdb::ClientContext& context);
/// Whether `name` has turned out to be a field of an array's structs.
bool IsFieldOfArray(duckdb::ClientContext& context, const std::string& name);
/// For a query with UNION BY NAME, which is DuckDB's.
void LeaveUnionsAlone(duckdb::ClientContext& context);

/// The rule: (the set operation's number, the branch's, the column).
Pattern ConvertBranch(Call& call);

}  // namespace silt
