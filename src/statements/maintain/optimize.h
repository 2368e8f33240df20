#pragma once

#include <optional>

#include "exec/context.h"

namespace silt {

/// OPTIMIZE and REORG. The default size is the table's delta.targetFileSize.
Outcome RunOptimize(Context& context, const Optimize& statement,
                    std::optional<int64_t> target_file_bytes);

/// Merges small files once a partition has enough of a similar size, so that each row is rewritten
/// only a few times however long appends go on. Commits nothing if there are not.
Outcome CompactSmallFiles(Context& context, const TableName& table);

}  // namespace silt
