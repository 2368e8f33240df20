#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "log/snapshot.h"

// The parts of a snapshot that a reader asks for.
namespace silt {

/// A value for each partition column, in their order and as the log spells it. Empty is NULL.
using PartitionKey = std::vector<std::optional<std::string>>;

/// Some files of a table.
struct FileSelection {
  FileList files;
  std::vector<FileIndex> indexes = files.AllIndexes();

  std::vector<AddFile> Get() const;
  /// As storage knows them.
  std::vector<std::string> Paths(const TableDefinition& table) const;
  /// Empty for a table without partition columns.
  std::set<PartitionKey> Partitions(const TableDefinition& table) const;
};

/// The files that may hold a row for which `predicate` is true.
FileSelection SelectFiles(const Snapshot& snapshot, const Predicate& predicate);

using ColumnChoice = std::optional<std::vector<std::string>>;
/// The positions of top-level columns; by default of all. Throws kSchemaMismatch.
std::vector<size_t> SelectColumns(const Schema& schema, const ColumnChoice& names);

/// The last version that was committed for an application.
std::optional<int64_t> AppVersionOf(const Snapshot& snapshot, const std::string& app_id);

}  // namespace silt
