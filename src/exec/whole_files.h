#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/context.h"

// Work on whole files, which needs none of their rows.
namespace silt {

/// The files of `scan` for whose rows `condition` is true, if it depends on partition columns
/// alone; else empty. Counts as a read of them.
std::optional<std::vector<AddFile>> FilesInPartitions(Engine& engine, const TableScan& scan,
                                                      const std::string& alias,
                                                      const std::string& condition);

/// The live rows of `files`, read from the files where the log does not say.
int64_t CountRows(Context& context, const OpenTable& table, const std::vector<AddFile>& files);
/// The same for the files that `transaction` removes.
int64_t CountRemovedRows(Context& context, const OpenTable& table, const Transaction& transaction);

/// Removes the files that FilesInPartitions gives, of `files`. False if it gives none at all.
bool RemovePartitions(Context& context, const OpenTable& table, Transaction& transaction,
                      const FileList& files, const std::string& alias,
                      const std::string& condition);

}  // namespace silt
