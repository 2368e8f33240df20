#pragma once

#include <duckdb.hpp>
#include <map>
#include <set>
#include <string>

namespace silt {

/// DuckDB ignores the case of ASCII letters only. So when it misses a name that has others, the
/// query is tried again with each known spelling of that name in its place.
class Speller {
 public:
  /// Changes `query` and returns true if there is a spelling left to try. `columns` are those of
  /// the tables that were looked up.
  bool Respell(std::string& query, const duckdb::ErrorData& error,
               const std::set<std::string>& columns);

 private:
  /// By the number of the name in the query.
  std::map<size_t, std::set<std::string>> tried_;
};

/// Adds the names that Speller may need: `name` and those of the fields within `type`.
void CollectSpellings(const std::string& name, const duckdb::LogicalType& type,
                      std::set<std::string>& spellings);

}  // namespace silt
