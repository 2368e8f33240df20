#pragma once

#include <duckdb.hpp>
#include <duckdb/common/multi_file/base_file_reader.hpp>

#include "engine/relation.h"

namespace duckdb {
class ParquetReader;
}

namespace silt {

/// Whether DuckDB's reader would refuse the file that it has opened, take exponential time over its
/// nested lists, or need the memory for 2,048 large rows.
bool NeedsArrow(const duckdb::ParquetReader& reader);

/// Reads a file of `scan` as a rewrite does, through Arrow. Its columns have the table's logical
/// names. It skips no row group by its statistics.
duckdb::shared_ptr<duckdb::BaseFileReader> OpenWithArrow(duckdb::ClientContext& context,
                                                         const TableScan& scan,
                                                         const duckdb::OpenFileInfo& file);

}  // namespace silt
