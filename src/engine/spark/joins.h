#pragma once

#include <duckdb/parser/query_node/select_node.hpp>

namespace silt {

/// In Spark, * over a join with USING gives the keys first, and an INSERT by position relies on
/// that. False for a NATURAL join, whose keys are not known yet.
bool PutJoinKeysFirst(duckdb::SelectNode& select);

}  // namespace silt
