#pragma once

#include <string>

#include "exec/context.h"

namespace silt {

/// Versions or times, both included.
struct ChangeRange {
  Argument start;
  /// One that is empty, or after the last commit, stands for the latest version.
  Argument end;
  /// Whether a start after the last commit gives no rows, instead of an error.
  bool may_start_late = false;
};

/// A query for the change feed, as table_changes gives it.
std::string ChangesQuery(Context& context, const TableName& name, const ChangeRange& range);

}  // namespace silt
