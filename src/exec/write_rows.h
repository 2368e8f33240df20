#pragma once

#include <string>
#include <vector>

#include "exec/row_rules.h"

namespace silt {

/// Writes `sources` as new data files of the transaction's table, under `rules`, and stages the
/// identity values used. The caller adds the files.
std::vector<AddFile> WriteRows(Transaction& transaction, RowRules& rules,
                               const std::vector<NewRows>& sources);

/// The same for a query (or StatementOptions::input, if it is empty), matched by name.
std::vector<AddFile> WriteByName(Context& context, Transaction& transaction, const SqlText& query);

/// The columns of a query, or of StatementOptions::input if it is empty.
Schema SchemaOfRows(Context& context, const SqlText& query);

/// Stages the fields that `incoming` has and the table lacks, and the widenings that it allows.
void EvolveSchema(Transaction& transaction, const Schema& incoming);

/// Throws unless the field at `path` may go from its type in `table` to `type`, as far as the
/// table's partitioning and stored expressions are concerned.
void CheckTypeMayChange(const TableDefinition& table, const ColumnPath& path, const DataType& type);
/// Throws if a stored expression names the field, a part of it or what holds it.
void CheckUnused(const TableDefinition& table, const ColumnPath& column);
/// Whether one of the two lies within the other.
bool Overlaps(const ColumnPath& left, const ColumnPath& right);

int64_t TotalRows(const std::vector<AddFile>& files);
int64_t TotalBytes(const std::vector<AddFile>& files);
/// numFiles, numOutputRows and numOutputBytes.
StringMap WriteMetrics(const std::vector<AddFile>& files);
/// The staged files that are new, rather than old ones with a new deletion vector.
std::vector<AddFile> NewFiles(const Transaction& transaction);
/// Spark's counts of files, bytes, copied rows and deletion vectors for what is staged. Of the rows
/// in new files, `made_rows` were inserted or updated.
StringMap EditMetrics(const Transaction& transaction, int64_t made_rows);

}  // namespace silt
