#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "catalog/warehouse.h"
#include "engine/engine.h"
#include "exec/settings.h"
#include "silt/session.h"
#include "sql/statement.h"
#include "txn/transaction.h"

namespace silt {

class Context;

/// Arrow rows that a caller supplies, in the types of ToArrowSchema.
struct Input {
  static Input FromTable(std::shared_ptr<arrow::Table> table);
  static Input FromStream(BatchReader stream);

  ArrowScan scan;
  /// Set for a stream, and true once it has been opened.
  std::shared_ptr<std::atomic<bool>> consumed;
};

/// What front ends can ask for beyond the statement's text.
struct StatementOptions {
  CommitOptions commit;
  /// Recorded in the statement's commit.
  std::vector<SetTransaction> app_transactions;
  /// Do nothing if the log already holds one of them at that version or a later one.
  bool idempotent = false;
  /// Names for this statement alone, in lower case.
  std::map<std::string, Input> relations;
  /// The rows of an Insert or CreateTable whose query is empty. Where they already have the
  /// table's types and it has no rule to evaluate, they go straight to the writer.
  std::optional<Input> input;
  /// The version of its table that the statement starts from, in place of the latest. Any commit
  /// since then that would have changed its result is a conflict, a blind append too.
  SnapshotPtr base;
  /// In place of the table's.
  std::optional<int64_t> target_file_bytes;
  /// In place of the session's.
  std::optional<Settings> settings;
};

struct Outcome : Result {
  /// Null if nothing was committed.
  SnapshotPtr committed;
  StringMap metrics;
};

/// What the statements of one session share. Thread-safe.
class Session::State : public std::enable_shared_from_this<Session::State> {
 public:
  explicit State(const SessionOptions& options);

  /// Runs it again after a conflict, unless it has read a stream.
  Outcome Run(const Statement& statement, const StatementOptions& options = {});
  /// The same for any work that makes at most one commit.
  Outcome Run(const std::function<Outcome(Context&)>& command, const StatementOptions& options);

  const Runtime& runtime() const { return runtime_; }
  const Warehouse& warehouse() const { return warehouse_; }
  const std::shared_ptr<Database>& database() const { return database_; }
  const Settings& initial_settings() const { return initial_settings_; }
  Settings settings() const;
  void set_settings(Settings settings);

  /// Logs are kept between statements, so that each reads only the newer commits.
  std::shared_ptr<DeltaLog> LogAt(const std::string& location);
  /// Throws kNotFound for a name that the warehouse lacks.
  std::shared_ptr<DeltaLog> OpenLog(const TableName& table);

  void Register(const std::string& name, std::optional<Input> input);
  std::optional<Input> FindRegistered(const std::string& name) const;

  void Interrupt();
  /// Of the running statement's current query, from 0 to 1.
  std::optional<double> Progress();

 private:
  std::vector<std::shared_ptr<Context>> Running();

  Runtime runtime_;
  Warehouse warehouse_;
  Settings initial_settings_;
  std::shared_ptr<Database> database_;

  mutable std::mutex mutex_;
  Settings settings_;
  std::list<std::shared_ptr<DeltaLog>> logs_;  ///< The most recently used first.
  std::map<std::string, Input> registered_;
  std::vector<std::weak_ptr<Context>> running_;
};

}  // namespace silt
