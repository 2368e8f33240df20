#include "txn/operations.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/format.h"

namespace silt {
namespace {

std::string Dump(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Operation WriteOperation(std::string mode, const std::vector<std::string>& partition_columns,
                         const std::vector<AddFile>& files) {
  return {"WRITE",
          {{"mode", std::move(mode)}, {"partitionBy", ToJson(partition_columns)}},
          WriteMetrics(files)};
}

Operation OptimizeOperation(const Actions& staged) {
  const int64_t vectors = std::ranges::count_if(
      staged.removes, [](const RemoveFile& file) { return file.deletion_vector.has_value(); });
  Operation operation{"OPTIMIZE",
                      {{"predicate", "[]"}, {"zOrderBy", "[]"}},
                      ToMetrics({{"numAddedFiles", std::ssize(staged.adds)},
                                 {"numRemovedFiles", std::ssize(staged.removes)},
                                 {"numAddedBytes", TotalBytes(staged.adds)},
                                 {"numRemovedBytes", TotalBytes(staged.removes)},
                                 {"numDeletionVectorsRemoved", vectors}})};
  std::vector<int64_t> sizes;
  sizes.reserve(staged.adds.size());
  for (const AddFile& file : staged.adds) sizes.push_back(file.size_bytes);
  std::ranges::sort(sizes);
  size_t quarter = 0;
  for (const char* name : {"min", "p25", "p50", "p75", "max"}) {
    if (sizes.empty()) break;
    operation.metrics[Format("{}FileSize", name)] =
        std::to_string(sizes[quarter++ * (sizes.size() - 1) / 4]);
  }
  return operation;
}

Operation CompoundOperation(const std::vector<Operation>& parts, const Actions& staged) {
  std::vector<StringMap> statements;
  statements.reserve(parts.size());
  for (const Operation& part : parts) {
    statements.emplace_back(part.parameters)["operation"] = part.name;
  }
  Operation operation{"TRANSACTION", {{"statements", ToJson(statements)}}, EditMetrics(staged, 0)};
  operation.metrics["numOutputRows"] = operation.metrics.extract("numCopiedRows").mapped();
  operation.metrics["numStatements"] = std::to_string(parts.size());
  // Each part has been held to the property as it stood then.
  operation.overrides_append_only = true;
  return operation;
}

int64_t TotalRows(const std::vector<AddFile>& files) {
  int64_t rows = 0;
  for (const AddFile& file : files) rows += file.LiveRows().value_or(0);
  return rows;
}

StringMap WriteMetrics(const std::vector<AddFile>& files) {
  return ToMetrics({{"numFiles", std::ssize(files)},
                    {"numOutputRows", TotalRows(files)},
                    {"numOutputBytes", TotalBytes(files)}});
}

std::vector<AddFile> NewFiles(const Actions& staged) {
  std::set<std::string_view> removed;
  for (const RemoveFile& file : staged.removes) removed.insert(file.path);
  std::vector<AddFile> files;
  std::ranges::copy_if(staged.adds, std::back_inserter(files),
                       [&](const AddFile& file) { return !removed.contains(file.path); });
  return files;
}

StringMap EditMetrics(const Actions& staged, int64_t made_rows) {
  const std::vector<AddFile> added = NewFiles(staged);
  std::map<std::string, int64_t> counts = {{"numAddedFiles", std::ssize(added)},
                                           {"numAddedBytes", TotalBytes(added)},
                                           {"numCopiedRows", TotalRows(added) - made_rows},
                                           {"numAddedChangeFiles", std::ssize(staged.change_files)},
                                           {"numRemovedFiles", 0},
                                           {"numRemovedBytes", 0},
                                           {"numDeletionVectorsAdded", 0},
                                           {"numDeletionVectorsRemoved", 0},
                                           {"numDeletionVectorsUpdated", 0}};
  std::set<std::string_view> kept;
  for (const AddFile& file : staged.adds) kept.insert(file.path);
  for (const RemoveFile& file : staged.removes) {
    // A file that only got a new deletion vector is neither added nor removed.
    if (kept.contains(file.path)) {
      ++counts[file.deletion_vector ? "numDeletionVectorsUpdated" : "numDeletionVectorsAdded"];
      continue;
    }
    ++counts["numRemovedFiles"];
    counts["numRemovedBytes"] += file.size_bytes;
    if (file.deletion_vector) ++counts["numDeletionVectorsRemoved"];
  }
  return ToMetrics({counts.begin(), counts.end()});
}

StringMap ToMetrics(const std::vector<std::pair<std::string, int64_t>>& counts) {
  StringMap metrics;
  for (const auto& [name, count] : counts) metrics[name] = std::to_string(count);
  return metrics;
}

std::string ToJson(const std::vector<std::string>& values) { return Dump(values); }
std::string ToJson(const StringMap& values) { return Dump(values); }
std::string ToJson(const std::vector<StringMap>& values) { return Dump(values); }

}  // namespace silt
