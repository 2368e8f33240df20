#pragma once

#include <string>
#include <vector>

#include "exec/context.h"

// What DataFrame interfaces ask of maintenance beyond SQL's statements.
namespace silt {

/// Does now what otherwise follows a commit when it is due.
struct MaintainLog {
  enum class Work { kCheckpoint, kCleanUp };

  TableName table;
  Work work = Work::kCheckpoint;
};

Outcome Execute(Context& context, const MaintainLog& statement);

/// The files that VACUUM or FSCK REPAIR lists, relative to the table where they lie within it.
std::vector<std::string> ListedFiles(const Outcome& outcome, const std::string& location);

struct RewrittenFiles {
  std::vector<int64_t> added_bytes;  ///< For each file.
  std::vector<int64_t> removed_bytes;
  int64_t partitions = 0;
};

/// What the OPTIMIZE that committed `version` did.
RewrittenFiles DescribeRewrite(const DeltaLog& log, Version version);

}  // namespace silt
