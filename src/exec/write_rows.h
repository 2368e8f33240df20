#pragma once

#include <string>
#include <vector>

#include "exec/row_rules.h"

namespace silt {

/// Writes `sources` as new data files of the transaction's table, under `rules`, and stages the
/// identity values used. The caller adds the files.
std::vector<AddFile> WriteRows(Transaction& transaction, RowRules& rules,
                               const std::vector<NewRows>& sources);

/// The same for rows that are matched by name. Arrow data that has the table's types and meets
/// no rule goes straight to the writer.
std::vector<AddFile> WriteByName(Context& context, Transaction& transaction, const RowSource& rows);

Schema SchemaOfRows(Context& context, const RowSource& rows);

/// Stages the fields that `incoming` has and the table lacks, and the widenings that it allows.
void EvolveSchema(Transaction& transaction, const Schema& incoming);

/// Throws unless the field at `path` may go from its type in `table` to `type`, as far as the
/// table's partitioning and stored expressions are concerned.
void CheckTypeMayChange(const TableDefinition& table, const ColumnPath& path, const DataType& type);
/// Throws if a stored expression names the field, a part of it or what holds it.
void CheckUnused(const TableDefinition& table, const ColumnPath& column);
/// Whether one of the two lies within the other.
bool Overlaps(const ColumnPath& left, const ColumnPath& right);

}  // namespace silt
