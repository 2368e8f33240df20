#include "statements/maintain/upkeep.h"

#include <set>

#include "log/checkpoint_writer.h"
#include "log/log_cleanup.h"
#include "protocol/literal.h"
#include "storage/path.h"

namespace silt {

Outcome Execute(Context& context, const MaintainLog& statement) {
  const OpenTable table = context.names().Open(statement.table);
  context.Begin(table);  // Refuses a table that silt cannot write.
  if (statement.work == MaintainLog::Work::kCheckpoint) {
    WriteCheckpoint(*table.log, *table.snapshot);
  } else {
    CleanUpLog(*table.log, *table.snapshot);
  }
  return {};
}

std::vector<std::string> ListedFiles(const Outcome& outcome, const std::string& location) {
  std::vector<std::string> paths;
  while (const Batch batch = NextBatch(*outcome.rows)) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto path = std::get<std::string>(LiteralAt(*batch->GetColumnByName("path"), row));
      paths.emplace_back(RelativeTo(location, path).value_or(path));
    }
  }
  return paths;
}

RewrittenFiles DescribeRewrite(const DeltaLog& log, Version version) {
  const Actions commit = log.ReadCommit(version);
  std::set<PartitionValues> partitions;
  const auto sizes = [&](const auto& files) {
    std::vector<int64_t> size_bytes;
    for (const FileAction& file : files) {
      size_bytes.push_back(file.size_bytes);
      partitions.insert(file.partition_values);
    }
    return size_bytes;
  };
  return {sizes(commit.adds), sizes(commit.removes), std::ssize(partitions)};
}

}  // namespace silt
