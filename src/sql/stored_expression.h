#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/schema.h"

namespace silt {

/// A constraint, generated column or default, which the log stores as Spark SQL.
struct StoredExpression {
  std::string spark;
  /// The same in DuckDB's dialect, with unqualified, quoted column names.
  std::string engine;
  /// The columns and fields that it reads, spelled as in the schema.
  std::vector<ColumnPath> columns;
  /// False if it reads the clock or the user's name, as only a default may.
  bool deterministic = true;
};

/// A string and a name as Spark SQL spells them.
std::string SparkString(std::string_view value);
std::string Backticked(std::string_view name);

/// Both throw kUnsupported, naming the function or operator, outside the documented set, and
/// kSchemaMismatch for a column that `schema` lacks.
/// From the log: double quotes make strings and backslashes escape, unless delta-rs wrote it.
StoredExpression ReadStoredExpression(std::string_view spark, const Schema& schema);
/// From SqlText::written.
StoredExpression DefineStoredExpression(std::string_view written, const Schema& schema);

}  // namespace silt
