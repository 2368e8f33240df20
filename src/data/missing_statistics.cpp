#include "data/missing_statistics.h"

#include <arrow/record_batch.h>

#include "data/data_reader.h"
#include "data/statistics.h"
#include "log/file_statistics.h"
#include "protocol/json.h"

namespace silt {
namespace {

/// The JSON value `known` with the members, at any depth, that only `more` has.
std::string Extend(const std::string& known, const std::string& more) {
  std::optional<StringMap> members = JsonMembers(known);
  const std::optional<StringMap> others = JsonMembers(more);
  if (!members || !others) return known.empty() || known == "null" ? more : known;
  for (const auto& [key, json] : *others) (*members)[key] = Extend((*members)[key], json);
  JsonObject extended;
  for (const auto& [key, json] : *members) extended.Raw(key, json);
  return extended.ToString();
}

}  // namespace

std::optional<AddFile> WithStatisticsFor(const WriteContext& context, AddFile file,
                                         const std::vector<ColumnPath>& columns) {
  const TableDefinition& table = context.table;
  FileAction all_rows = file;
  all_rows.deletion_vector.reset();
  bool changed = false;
  for (const ColumnPath& path : columns) {
    if (ReadStatistics(table, file, path).null_count) continue;
    const size_t position = FindField(table.schema(), path[0]).value();
    const std::vector<Leaf> leaves = LeavesOf(table)[position];
    const Leaf& leaf = *std::ranges::find(leaves, table.PhysicalPath(path), &Leaf::physical_path);
    const BatchReader reader =
        ReadDataFile(context.runtime, table, all_rows, {.columns = std::vector{position}});
    LeafStatistics statistics;
    int64_t rows = 0;
    while (const Batch batch = NextBatch(*reader)) {
      context.resources.CheckInterrupt();
      statistics.Merge(ComputeStatistics({batch->column(0)}, leaf));
      rows += batch->num_rows();
    }
    if (file.deletion_vector) file.stats = StatisticsAfterDeletion(file, rows);
    file.stats = Extend(file.stats, StatisticsToJson(table, rows, {{&leaf, statistics}}));
    changed = true;
  }
  return changed ? std::optional(std::move(file)) : std::nullopt;
}

}  // namespace silt
