#pragma once

#include <memory>

#include "base/batches.h"
#include "log/change_feed.h"

namespace silt {

/// The rows of a change feed, oldest version first: the table's columns, then _change_type,
/// _commit_version and _commit_timestamp. Opens no file until it is read.
BatchReader ReadFeedRows(const Runtime& runtime, std::shared_ptr<const ChangeFeed> feed);

}  // namespace silt
