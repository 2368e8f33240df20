#pragma once

#include <optional>
#include <vector>

#include "data/write_context.h"

namespace silt {

/// `file` with statistics for `columns` too, read from its rows. Empty if it has them all.
std::optional<AddFile> WithStatisticsFor(const WriteContext& context, AddFile file,
                                         const std::vector<ColumnPath>& columns);

}  // namespace silt
