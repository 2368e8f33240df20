#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/text.h"
#include "engine/relation.h"

// Results that commands make up themselves.
namespace silt {

/// Null, or the value of a boolean; an integer, date or timestamp (microseconds); a string; an
/// array of strings; a map of strings.
using Cell =
    std::variant<std::monostate, bool, int64_t, std::string, std::vector<std::string>, StringMap>;

template <typename T>
Cell OrNull(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell();
}

Field BoolColumn(std::string name);
Field LongColumn(std::string name);
Field TextColumn(std::string name);
Field TimeColumn(std::string name);
Field ListColumn(std::string name);
Field MapColumn(std::string name);

Batch MakeRows(const Schema& schema, const std::vector<std::vector<Cell>>& rows);
BatchReader ToReader(const Batch& batch);
ArrowScan ToScan(const Batch& batch);
/// One row of BIGINT columns.
BatchReader Counts(const std::vector<std::pair<std::string, int64_t>>& counts);

}  // namespace silt
