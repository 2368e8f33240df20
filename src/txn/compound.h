#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "txn/transaction.h"

namespace silt {

/// Several transactions on one table, its parts, that are published as one version. Each part sees
/// those before it. Not thread-safe. Dropping it uncommitted deletes the files of all parts.
class CompoundTransaction {
 public:
  /// A null `base` creates the table.
  CompoundTransaction(std::shared_ptr<DeltaLog> log, SnapshotPtr base, const Resources& resources);

  /// The table as the parts so far leave it, under the base's version. Null if there is none yet.
  const SnapshotPtr& snapshot() const { return snapshot_; }
  bool empty() const { return operations_.empty(); }

  /// Give the result to EndPart in place of committing it. Without an operation, only its reads
  /// count.
  Transaction BeginPart(const Resources& resources) const;
  void EndPart(Transaction& part, const std::optional<Operation>& operation);

  /// The result depends on these rows of snapshot().
  void RecordRead(Predicate predicate);
  /// For what concerns the commit as a whole, such as an application's version.
  Transaction& whole() { return whole_; }

  /// What the history says, once Commit has been called.
  Operation Describe() const { return CompoundOperation(operations_, whole_.staged()); }
  /// Publishes the net effect of the parts, as Transaction::Commit does. Call once.
  Committed Commit(const CommitOptions& options);

 private:
  void StageNetFiles();

  std::shared_ptr<DeltaLog> log_;
  Transaction whole_;
  SnapshotPtr snapshot_;
  std::vector<Operation> operations_;
  bool removes_any_ = false;
  /// By path, each file that a part has named, as the last left it; empty if it removed it.
  std::map<std::string, std::optional<AddFile>> files_;
  /// The same paths, in the order of their first mention.
  std::vector<std::string> order_;
};

}  // namespace silt
