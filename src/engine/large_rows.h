#pragma once

#include <cstdint>
#include <duckdb.hpp>

// DuckDB hands on 2,048 rows at a time and sizes its buffers in rows, whatever those hold.
namespace silt {

/// Rows of this size or more must travel in smaller chunks.
inline constexpr int64_t kLargeRowBytes = int64_t{16} << 10;

/// About what the rows of `chunk` take once they are copied.
int64_t ChunkBytes(duckdb::DataChunk& chunk);

/// Keeps the query that is being planned from gathering small chunks into large ones.
void ExpectLargeRows(duckdb::ClientContext& context);
bool ExpectsLargeRows(const duckdb::ClientContext& context);

}  // namespace silt
