#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "exec/environment.h"
#include "exec/transaction_scope.h"

namespace silt {

/// "orders", "sales.orders", or the path.
std::string DisplayName(const TableName& table);

/// Turns the names in one statement into tables, each once. Thread-safe.
class Names {
 public:
  /// `schema` is the current one. The arguments must outlive this.
  Names(Environment& environment, TransactionScope& scope, const std::string& schema,
        const std::map<std::string, Input>& own_relations);

  /// The schema that `table` is in, if it is no path.
  std::string SchemaOf(const TableName& table) const;
  /// Empty if the catalog has no such name.
  std::optional<std::string> FindLocation(const TableName& table);
  /// The frame that the unqualified `name` stands for, if any.
  std::optional<Input> FindInput(const std::string& name) const;

  /// Throws kNotFound. The first table opened is the one that errors are put down to.
  OpenTable Open(const TableName& table);
  /// The table need not exist.
  OpenTable OpenAt(const std::string& name, const std::string& location);
  /// Does not need the latest version to be readable.
  std::shared_ptr<DeltaLog> OpenLog(const TableName& table);

  /// Gives the table that the statement has created its name, as soon as that table exists.
  void Add(const CatalogEntry& entry);

  /// Throws if, in a query, the name would mean a temporary view or a registered frame.
  void CheckNotHidden(const TableName& table) const;
  [[noreturn]] void ThrowNoSuchTable(const TableName& table) const;
  /// Names the table in an error that has none, or only its location.
  void NameTable(Error& error) const;

 private:
  Environment& environment_;
  TransactionScope& scope_;
  const std::string& schema_;
  const std::map<std::string, Input>& own_relations_;

  mutable std::mutex mutex_;
  std::map<std::string, std::optional<std::string>> locations_;  ///< By schema and name.
  std::vector<std::pair<std::string, std::string>> opened_;      ///< Location and name, in order.
};

}  // namespace silt
