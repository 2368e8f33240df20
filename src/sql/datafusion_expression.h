#pragma once

#include <string_view>

#include "sql/stored_expression.h"

// The log's expressions should be Spark SQL, but delta-rs stores them in DataFusion's dialect:
// double quotes hold a name, a backslash is no escape, and some functions and operators differ.
namespace silt {

/// Both dialects have these, with other meanings. Printed as delta-rs prints them, they are its
/// own.
inline constexpr std::string_view kAmbiguousFunctions = "BTRIM DATE_PART DATEPART DECODE TO_CHAR";

enum class DataFusionSigns {
  kNone,
  /// It is laid out as delta-rs prints a constraint, but might as well be Spark SQL.
  kLayout,
  /// The same, with a spelling that silt never stores: a `::` cast, or btrim.
  kLayoutAndHabits,
  /// Spark would refuse it, or read a column's name as a string.
  kClear,
};

/// The log does not say who wrote an expression, so its text must.
DataFusionSigns FindDataFusionSigns(std::string_view text, const Schema& schema);

/// Throws as ReadStoredExpression does.
StoredExpression ReadDataFusionExpression(std::string_view text, const Schema& schema);

}  // namespace silt
