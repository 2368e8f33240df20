#pragma once

#include <duckdb.hpp>
#include <memory>
#include <string>

namespace silt {

/// The rows of a query, in their order, in memory that spills. One of DuckDB's tables would give
/// them back 2,048 at a time, and for that hold them all in memory, however large they are.
struct Spool;

/// Makes the connection's next query fill the returned spool.
std::shared_ptr<Spool> SpoolNextQuery(duckdb::ClientContext& context);

/// What a FROM clause reads the spool by, given its position in Engine::Scope::spools.
std::string SpoolName(size_t position);

void RegisterSpoolScan(duckdb::DatabaseInstance& database);

}  // namespace silt
