#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "display/values.h"

namespace silt {

struct PrintOptions {
  OutputFormat format = OutputFormat::kTable;
  /// A table's further rows are only counted.
  std::optional<int64_t> row_limit;
  /// Whether CSV starts with the column names.
  bool header = true;
};

/// "table", "csv" or "json".
std::optional<OutputFormat> ParseOutputFormat(std::string_view name);

/// Writes `rows` to standard output in bounded memory, and returns how many there were. CSV and
/// JSON go out as each batch arrives. Throws OutputClosed, or kInterrupted after a stop signal.
int64_t PrintRows(arrow::RecordBatchReader& rows, const PrintOptions& options);

}  // namespace silt
