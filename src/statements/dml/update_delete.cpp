#include "base/format.h"
#include "exec/row_changes.h"
#include "exec/rows.h"
#include "exec/scans.h"
#include "exec/whole_files.h"
#include "exec/write_rows.h"
#include "statements/statements.h"
#include "txn/rebase.h"

namespace silt {
namespace {

Operation WithPredicate(std::string name, const std::optional<SqlText>& condition) {
  return {std::move(name),
          {{"predicate",
            ToJson(condition ? std::vector{condition->written} : std::vector<std::string>())}}};
}

/// `count` gives the rows that are deleted or, if `updates`, updated.
Outcome Commit(Context& context, Transaction& transaction, Operation operation, bool updates,
               const std::function<int64_t()>& count,
               const std::function<void(const RowDelta&)>& redo) {
  int64_t rows = 0;
  const auto describe = [&] {
    rows = count();
    operation.metrics = EditMetrics(transaction.staged(), updates ? rows : 0);
    operation.metrics[updates ? "numUpdatedRows" : "numDeletedRows"] = std::to_string(rows);
    return operation;
  };
  Outcome outcome = context.CommitRowwise(transaction, describe, redo);
  outcome.rows = Counts({{"num_affected_rows", rows}});
  return outcome;
}

Outcome ChangeRows(Context& context, const OpenTable& table, Transaction& transaction,
                   const std::string& alias, const ChangeClause& clause,
                   const std::optional<SqlText>& condition) {
  RowChanges changes(context, transaction, ScanRowwise(context, table, transaction), alias,
                     {clause});
  const auto where = condition ? std::optional(condition->engine) : std::nullopt;
  changes.Run(where);
  Operation operation = WithPredicate(clause.deletes ? "DELETE" : "UPDATE", condition);
  if (!clause.deletes) operation.parameters["assignedColumns"] = ToJson(changes.AssignedNames());
  return Commit(
      context, transaction, std::move(operation), !clause.deletes,
      [&] { return changes.RowsTaking(0); },
      [&](const RowDelta& delta) {
        if (changes.Follow(delta)) changes.Run(where);
      });
}

/// For files that `remove` drops without reading them; the change feed takes its rows from them.
Outcome CommitRemoves(Context& context, const OpenTable& table, Transaction& transaction,
                      Operation operation,
                      const std::function<void(const std::vector<AddFile>&)>& remove) {
  return Commit(
      context, transaction, std::move(operation), /*updates=*/false,
      [&] { return CountRemovedRows(context, table, transaction); },
      [&](const RowDelta& delta) { remove(delta.added); });
}

Outcome DeleteAll(Context& context, const TableName& name, Operation operation) {
  const OpenTable table = context.names().Open(name);
  Transaction transaction = context.Begin(table);
  transaction.RecordRowwiseRead({});
  transaction.Remove(table.snapshot->files().GetAll());
  return CommitRemoves(context, table, transaction, std::move(operation),
                       [&](const std::vector<AddFile>& files) { transaction.Remove(files); });
}

}  // namespace

Outcome Execute(Context& context, const Update& statement) {
  const OpenTable table = context.names().Open(statement.table);
  Transaction transaction = context.Begin(table);
  return ChangeRows(context, table, transaction,
                    statement.alias.empty() ? statement.table.name : statement.alias,
                    {.assignments = statement.assignments}, statement.condition);
}

Outcome Execute(Context& context, const Delete& statement) {
  Operation operation = WithPredicate("DELETE", statement.condition);
  if (!statement.condition) return DeleteAll(context, statement.table, std::move(operation));

  const OpenTable table = context.names().Open(statement.table);
  Transaction transaction = context.Begin(table);
  const std::string& alias = statement.alias.empty() ? statement.table.name : statement.alias;
  const auto remove = [&](const FileList& files) {
    return RemovePartitions(context, table, transaction, files, alias, statement.condition->engine);
  };
  if (table.definition().metadata.partition_columns.empty() || !remove(table.snapshot->files())) {
    return ChangeRows(context, table, transaction, alias, {.deletes = true}, statement.condition);
  }
  return CommitRemoves(context, table, transaction, std::move(operation),
                       [&](const std::vector<AddFile>& files) { remove(FileList(files)); });
}

Outcome Execute(Context& context, const Truncate& statement) {
  Outcome outcome = DeleteAll(context, statement.table, {"TRUNCATE"});
  outcome.rows = nullptr;
  outcome.messages.push_back(
      Format("Deleted {}.", Count(outcome.metrics.at("numDeletedRows"), "row")));
  return outcome;
}

}  // namespace silt
