#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "catalog/catalog.h"
#include "engine/engine.h"
#include "exec/statement_io.h"
#include "sql/statement.h"

namespace silt {

class Context;

/// Returns the query that a call stands for.
using TableFunction = std::string (*)(Context&, const FunctionCall&);
using TableFunctions = std::map<std::string, TableFunction>;

/// What the statements of one session share. Thread-safe.
class Environment {
 public:
  Environment(const SessionOptions& options, TableFunctions table_functions);

  const Runtime& runtime() const { return runtime_; }
  const Catalog& catalog() const { return *catalog_; }
  const std::shared_ptr<Database>& database() const { return database_; }
  const TableFunctions& table_functions() const { return table_functions_; }

  const Settings& initial_settings() const { return initial_settings_; }
  Settings settings() const;
  void set_settings(Settings settings);

  /// Logs are kept between statements, so that each reads only the newer commits.
  std::shared_ptr<DeltaLog> LogAt(const std::string& location);
  /// Makes the log at the entry's location commit as the entry says.
  void Adopt(const CatalogEntry& entry);

  void Register(const std::string& name, std::optional<Input> input);
  std::optional<Input> FindRegistered(const std::string& name) const;

 private:
  Runtime runtime_;
  std::unique_ptr<Catalog> catalog_;
  TableFunctions table_functions_;
  Settings initial_settings_;
  std::shared_ptr<Database> database_;

  mutable std::mutex mutex_;
  Settings settings_;
  std::list<std::shared_ptr<DeltaLog>> logs_;                     ///< The most recently used first.
  std::map<std::string, std::shared_ptr<Committer>> committers_;  ///< By location.
  std::map<std::string, Input> registered_;
};

}  // namespace silt
