#pragma once

#include "exec/context.h"
#include "log/change_feed.h"

namespace silt {

/// The rows of a change feed, oldest version first: the table's columns, then _change_type,
/// _commit_version and _commit_timestamp.
ArrowScan ChangeRows(const Runtime& runtime, ChangeFeed feed);

}  // namespace silt
