#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "exec/session_state.h"

namespace silt {

/// A table as one statement sees it.
struct OpenTable {
  std::string name;  ///< For messages.
  std::shared_ptr<DeltaLog> log;
  /// The latest version, fixed for the whole statement. Null if there is no table yet.
  SnapshotPtr snapshot;

  const TableDefinition& definition() const { return snapshot->table(); }
};

/// One attempt at one statement: resolves each name once, and knows what the queries have read.
class Context final : public Resolver {
 public:
  Context(std::shared_ptr<Session::State> session, StatementOptions options, int64_t attempt = 0);

  Session::State& session() const { return *session_; }
  const StatementOptions& options() const { return options_; }
  const Settings& settings() const { return settings_; }
  const Resources& resources() const { return resources_; }
  const Runtime& runtime() const { return session_->runtime(); }
  /// 0, unless the statement runs again after a conflict.
  int64_t attempt() const { return attempt_; }
  Engine& engine() { return engine_; }

  /// The schema that `table` is in, if it is no path.
  std::string SchemaOf(const TableName& table) const;
  /// Throws kNotFound. The first table opened is the one that errors are put down to.
  OpenTable Open(const TableName& table);
  /// The table need not exist.
  OpenTable OpenAt(const std::string& name, const std::string& location);
  /// Does not need the latest version to be readable.
  std::shared_ptr<DeltaLog> OpenLog(const TableName& table);
  TimeTravel Evaluate(const AsOf& as_of);
  static Version ResolveVersion(DeltaLog& log, const TimeTravel& as_of);
  SnapshotPtr SnapshotAt(DeltaLog& log, const TimeTravel& as_of);
  /// Empty if the warehouse has no such name.
  std::optional<std::string> FindLocation(const TableName& table);

  /// Throws if, in a query, the name would mean a temporary view or a registered frame.
  void CheckNotHidden(const TableName& table) const;

  /// A scan of the latest version, whose reads count in this statement's commit.
  TableScan Scan(const OpenTable& table);
  /// The same for the table of `transaction`, whose rows the statement treats each on its own. It
  /// has the staged definition, and so reads a new column as NULL.
  TableScan ScanRowwise(const OpenTable& table, Transaction& transaction);
  /// A scan of any version, which no concurrent commit can invalidate.
  TableScan ScanVersion(const std::string& name, const std::shared_ptr<DeltaLog>& log,
                        const SnapshotPtr& snapshot) const;
  /// A query over StatementOptions::input, if `query` is empty.
  std::string RowsOf(const SqlText& query);
  /// Notes that the statement reads `input`, for CanRunAgain.
  ArrowScan Use(const Input& input);

  /// Throws AlreadyApplied for an idempotent statement that is in the log.
  Transaction Begin(const OpenTable& table);
  /// Commits with the statement's reads and options. `may_rebase` is false for work that a
  /// concurrent commit of any kind invalidates.
  Outcome Commit(Transaction& transaction, Operation operation, bool may_rebase = true);
  /// The same, unless `changed` is false and nothing else is to be recorded.
  Outcome CommitIf(bool changed, Transaction& transaction, Operation operation);
  /// Commits if anything is staged. After a conflict, it mends the work as Transaction::Rebase does
  /// and asks `describe` again.
  Outcome CommitRowwise(Transaction& transaction, const std::function<Operation()>& describe,
                        const std::function<void(const RowDelta&)>& redo);
  struct AlreadyApplied {};

  bool CanRunAgain() const;
  /// The name to give an error that has none, or only the location.
  void NameTable(Error& error) const;
  void Interrupt();

  std::optional<Relation> FindRelation(const std::string& schema, const std::string& name,
                                       const std::optional<TimeTravel>& as_of) override;
  void ThrowNoSuchTable(const std::string& schema, const std::string& name) override;
  std::string ExpandFunction(const FunctionCall& call) override;

 private:
  void Remember(const std::string& name, const std::string& location);

  std::shared_ptr<Session::State> session_;
  StatementOptions options_;
  Settings settings_;
  Resources resources_;
  int64_t started_ms_;
  int64_t attempt_;

  mutable std::recursive_mutex mutex_;
  std::map<std::string, std::optional<std::string>> locations_;  ///< By name.
  std::vector<std::pair<std::string, std::string>> names_;       ///< Location and name, as opened.
  std::map<std::string, SnapshotPtr> latest_;                    ///< By location.
  std::map<std::pair<std::string, Version>, SnapshotPtr> past_;
  std::multimap<std::string, Predicate> reads_;
  std::vector<std::shared_ptr<std::atomic<bool>>> streams_;
  Engine engine_;
};

/// The names that Context::ExpandFunction answers.
std::vector<std::string> TableFunctionNames();

/// "orders", "sales.orders", or the path.
std::string DisplayName(const TableName& table);

}  // namespace silt
