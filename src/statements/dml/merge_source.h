#pragma once

#include <string>
#include <vector>

#include "exec/context.h"

namespace silt {

/// The source of a MERGE, evaluated once, since it is read several times and need not give the
/// same rows twice. Each row has a number, its key.
class MergeSource {
 public:
  static constexpr std::string_view kKeyColumn = "__silt$key";

  MergeSource(Engine& engine, const std::string& query, const std::string& alias);

  const QueryShape& shape() const { return shape_; }
  const ScopeTable& table() const { return table_; }
  int64_t rows() const { return rows_; }

  /// For a FROM clause, with its alias. `filter` is what follows its own FROM.
  std::string From(const std::string& filter = "") const;
  /// An expression for a column.
  std::string Column(std::string_view name) const;
  /// The field at `path`, if the source has it and Delta its type.
  std::optional<Field> Find(const ColumnPath& path) const;

  /// Throws if `expression`, which can see `scope`, names a column that the source has twice.
  void CheckUnambiguous(const std::string& expression, const std::vector<ScopeTable>& scope) const;

  /// What the source's values say of the rows of `target` that can match.
  Predicate Matchable(const std::vector<MergeEquality>& equalities, const ScopeTable& target,
                      const Schema& schema) const;

 private:
  std::optional<Predicate> KeyValues(const std::string& value, const ColumnPath& path) const;

  Engine& engine_;
  QueryShape shape_;
  ScopeTable table_;
  int64_t rows_ = 0;
};

}  // namespace silt
