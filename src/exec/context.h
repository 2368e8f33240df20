#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "exec/names.h"

namespace silt {

/// What one thread has set in a session, and no other thread sees.
struct ThreadState {
  /// Null outside BEGIN ... COMMIT.
  std::shared_ptr<OpenTransaction> transaction;
  NextBatchId next_batch;
};

/// One attempt at one statement: what it works with, and its way from a table to a commit.
class Context {
 public:
  Context(std::shared_ptr<Environment> environment, std::shared_ptr<ThreadState> thread,
          StatementOptions options, int64_t attempt = 0);
  ~Context();

  Environment& environment() const { return *environment_; }
  ThreadState& thread() const { return *thread_; }
  const StatementOptions& options() const { return options_; }
  const Settings& settings() const { return settings_; }
  const Resources& resources() const { return resources_; }
  const Runtime& runtime() const { return environment_->runtime(); }
  /// 0, unless the statement runs again after a conflict.
  int64_t attempt() const { return attempt_; }
  TransactionScope& scope() const { return *scope_; }
  Names& names() { return names_; }
  Engine& engine() { return engine_; }

  /// Notes that the statement reads `input`, for CanRunAgain.
  ArrowScan Use(const Input& input);
  /// A query for the rows.
  std::string RowsOf(const RowSource& rows);
  bool CanRunAgain() const;
  void Interrupt();

  /// Throws AlreadyApplied for an idempotent statement that is in the log.
  Transaction Begin(const OpenTable& table);
  /// Stages StatementOptions::app_transactions, and throws likewise.
  void MarkBatch(Transaction& transaction);
  struct AlreadyApplied {};
  /// Whether MarkBatch has been called.
  bool has_marked_batch() const { return has_marked_batch_; }

  /// Ends the statement in its scope, with its reads and options.
  Outcome Commit(Transaction& transaction, Operation operation);
  /// The same, but it makes no version if `changed` is false and nothing else is to be recorded.
  Outcome CommitIf(bool changed, Transaction& transaction, Operation operation);
  /// Commits if anything is staged. After a conflict, it mends the work as Transaction::Rebase does
  /// and asks `describe` again.
  Outcome CommitRowwise(Transaction& transaction, const std::function<Operation()>& describe,
                        const std::function<void(const RowDelta&)>& redo);
  CommitOptions commit_options() const;

 private:
  std::shared_ptr<Environment> environment_;
  std::shared_ptr<ThreadState> thread_;
  StatementOptions options_;
  Settings settings_;
  Resources resources_;
  int64_t started_ms_;
  int64_t attempt_;
  bool has_marked_batch_ = false;
  std::shared_ptr<TransactionScope> scope_;
  Names names_;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<std::atomic<bool>>> streams_;
  std::unique_ptr<Resolver> resolver_;
  Engine engine_;
};

/// With the warnings as messages, and the metrics as numbers.
Outcome ToOutcome(const Committed& committed, const StringMap& metrics);

}  // namespace silt
