#pragma once

#include <optional>

#include "data/arrays.h"
#include "protocol/table_definition.h"

namespace silt {

/// Where values come from, which decides how their fields are found and what may happen to them.
struct FileOrigin {
  /// Set for a data file of that table: fields match by its column mapping, others are ignored, and
  /// nanoseconds are cut. Null for a user's data: fields match by name, and nothing may be lost.
  const TableDefinition* table = nullptr;
  /// The file counts old days in the hybrid Julian calendar. Such values are refused.
  bool julian_dates = false;
  bool julian_timestamps = false;
};

/// The position among `fields` of the one that holds `wanted`, and not another of `siblings`.
std::optional<int> MatchField(const arrow::FieldVector& fields, const Field& wanted,
                              const FileOrigin& origin, const Schema& siblings = {});

/// `array` as ToArrowType(type), sharing what memory it can. Throws kSchemaMismatch, or
/// kUnsupported for a shredded variant or a Julian value, naming `column`.
Array Convert(const Array& array, const DataType& type, const std::string& column,
              const FileOrigin& origin);

/// The same for the fields of a struct array, as one array for each of `fields`.
std::vector<Array> ConvertFields(const arrow::Array& structs, const Schema& fields,
                                 const std::string& prefix, const FileOrigin& origin);

}  // namespace silt
