#pragma once

#include <duckdb.hpp>

namespace silt {

/// In queries that ExpectLargeRows, takes large values out of the rows before a sort or the build
/// side of a join, and puts them back afterwards, a few at a time. Those operators would need the
/// memory for 2,048 of them at once.
void RegisterStowing(duckdb::DatabaseInstance& database);

}  // namespace silt
