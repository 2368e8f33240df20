#include "table/selection.h"

#include "storage/path.h"

namespace silt {

std::vector<AddFile> FileSelection::Get() const {
  std::vector<AddFile> chosen;
  chosen.reserve(indexes.size());
  for (const FileIndex index : indexes) chosen.push_back(files.Get(index));
  return chosen;
}

std::vector<std::string> FileSelection::Paths(const TableDefinition& table) const {
  std::vector<std::string> paths;
  paths.reserve(indexes.size());
  for (const FileIndex index : indexes)
    paths.push_back(ResolveLogPath(table.location, files.path(index)));
  return paths;
}

std::set<PartitionKey> FileSelection::Partitions(const TableDefinition& table) const {
  std::vector<std::string> columns = table.metadata.partition_columns;
  if (columns.empty()) return {};
  for (std::string& name : columns) name = table.PhysicalPath({name})[0];
  std::set<PartitionKey> partitions;
  for (const FileIndex index : indexes) {
    PartitionKey key(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string_view value = files.partition_value(index, columns[i]).value_or("");
      if (!value.empty()) key[i] = value;
    }
    partitions.insert(std::move(key));
  }
  return partitions;
}

FileSelection SelectFiles(const Snapshot& snapshot, const Predicate& predicate) {
  const FileList& files = snapshot.files();
  return {files, files.Select(snapshot.table(), predicate, files.AllIndexes())};
}

std::vector<size_t> SelectColumns(const Schema& schema, const ColumnChoice& names) {
  std::vector<size_t> positions(names ? names->size() : schema.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = names ? &RequireField(schema, {(*names)[i]}) - schema.data() : i;
  }
  return positions;
}

std::optional<int64_t> AppVersionOf(const Snapshot& snapshot, const std::string& app_id) {
  const auto found = snapshot.transactions().find(app_id);
  if (found == snapshot.transactions().end()) return std::nullopt;
  return found->second.version;
}

}  // namespace silt
