#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "txn/compound.h"

namespace silt {

/// A table as one statement sees it.
struct OpenTable {
  std::string name;  ///< For messages.
  std::shared_ptr<DeltaLog> log;
  /// Fixed for the whole statement. Null if there is no table yet.
  SnapshotPtr snapshot;

  const TableDefinition& definition() const { return snapshot->table(); }
};

/// What lasts from a first read to the commit: each table's version, what has been read of it, and
/// the way in which writes are published. Reads may be recorded from any thread.
class TransactionScope {
 public:
  virtual ~TransactionScope() = default;

  /// The latest version at the first call for that table. Null if there was no table.
  virtual SnapshotPtr Pin(DeltaLog& log);
  virtual void RecordRead(const std::string& location, Predicate predicate);
  /// Whether there are reads that no commit has been checked against yet.
  bool HasReads(const std::string& location) const;

  virtual Transaction Begin(const OpenTable& table, const Resources& resources) = 0;
  /// Ends a statement, which without an operation has changed nothing. The result has no snapshot
  /// unless a version was published.
  virtual Committed End(Transaction& transaction, std::optional<Operation> operation,
                        CommitOptions options) = 0;

  /// Notes the name of a table that the statement has created; `record` stores it in the catalog
  /// once the table exists.
  virtual void AddName(const std::string& key, const std::string& location,
                       std::function<void()> record) = 0;
  virtual std::optional<std::string> FindAddedName(const std::string& /*key*/) const { return {}; }

 protected:
  std::vector<Predicate> TakeReads(const std::string& location);

  mutable std::recursive_mutex mutex_;

 private:
  std::map<std::string, SnapshotPtr> pinned_;  ///< By location.
  std::map<std::string, std::vector<Predicate>> reads_;
};

/// One attempt at one statement, which commits by itself.
class Autocommit final : public TransactionScope {
 public:
  /// See StatementOptions::base.
  explicit Autocommit(SnapshotPtr base = nullptr) : base_(std::move(base)) {}

  SnapshotPtr Pin(DeltaLog& log) override;
  Transaction Begin(const OpenTable& table, const Resources& resources) override;
  Committed End(Transaction& transaction, std::optional<Operation> operation,
                CommitOptions options) override;
  void AddName(const std::string& key, const std::string& location,
               std::function<void()> record) override;

 private:
  SnapshotPtr base_;
  bool base_is_old_ = false;
};

/// The statements from BEGIN on, which may write to one table.
class OpenTransaction final : public TransactionScope {
 public:
  SnapshotPtr Pin(DeltaLog& log) override;
  void RecordRead(const std::string& location, Predicate predicate) override;
  Transaction Begin(const OpenTable& table, const Resources& resources) override;
  Committed End(Transaction& transaction, std::optional<Operation> operation,
                CommitOptions options) override;
  void AddName(const std::string& key, const std::string& location,
               std::function<void()> record) override;
  std::optional<std::string> FindAddedName(const std::string& key) const override;

  /// Keeps the first cause. From then on, nothing but ROLLBACK is any use.
  void Fail(const std::string& cause);
  std::optional<std::string> failure() const;

  struct Writes {
    std::string table;  ///< Its name, for messages.
    /// Null if no statement has written. Dropping it deletes its files.
    std::unique_ptr<CompoundTransaction> parts;
    /// To be called after the commit.
    std::vector<std::function<void()>> record_names;
  };
  /// For COMMIT and ROLLBACK. Results that are still being read keep the scope, but not these.
  Writes TakeWrites();

 private:
  bool IsWritten(const std::string& location) const;

  Writes writes_;
  std::string written_location_;
  std::map<std::string, std::string> added_names_;
  std::optional<std::string> failure_;
};

}  // namespace silt
