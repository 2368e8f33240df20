#include "session/dispatch.h"

#include "base/format.h"
#include "statements/statements.h"

namespace silt {
namespace {

Outcome Execute(Context& context, const Query& statement) {
  return {
      {.rows = context.engine().RunUserStatement(statement.text.engine, statement.text.written)}};
}

/// Why a statement cannot be part of a transaction. Empty if it can.
struct Objection {
  static constexpr std::string_view kIsFinal = "ROLLBACK could not undo it";
  static constexpr std::string_view kIsOwnVersion = "it makes a version of its own";
  static constexpr std::string_view kNeedsLog = "it looks at what has been committed";
  using Why = std::pair<std::string_view, std::string_view>;

  Why operator()(const Vacuum&) const { return {"VACUUM", kIsFinal}; }
  Why operator()(const DropTable&) const { return {"DROP TABLE", kIsFinal}; }
  Why operator()(const CreateSchema&) const { return {"CREATE SCHEMA", kIsFinal}; }
  Why operator()(const DropSchema&) const { return {"DROP SCHEMA", kIsFinal}; }
  Why operator()(const Restore&) const { return {"RESTORE", kIsOwnVersion}; }
  Why operator()(const Revert&) const { return {"REVERT", kIsOwnVersion}; }
  Why operator()(const Repair&) const { return {"FSCK REPAIR", kIsOwnVersion}; }
  Why operator()(const ConvertToDelta&) const { return {"CONVERT", kIsOwnVersion}; }
  Why operator()(const Verify&) const { return {"VERIFY", kNeedsLog}; }
  Why operator()(const Optimize& optimize) const {
    return {optimize.purge ? "REORG" : "OPTIMIZE", kIsOwnVersion};
  }
  Why operator()(const CreateTable& create) const {
    return create.clone ? Why{"CLONE", kIsOwnVersion} : Why();
  }
  Why operator()(const Describe& describe) const {
    return describe.what == Describe::What::kStorage ? Why{"DESCRIBE STORAGE", kNeedsLog} : Why();
  }
  Why operator()(const auto&) const { return {}; }
};

void CheckFitsTransaction(const OpenTransaction& transaction, const Statement& statement) {
  if (std::holds_alternative<TransactionControl>(statement)) return;
  if (transaction.failure()) {
    throw Error(ErrorKind::kInvalidInput, "an earlier statement of this transaction has failed",
                "End it with ROLLBACK");
  }
  if (const auto [what, why] = std::visit(Objection(), statement); !what.empty()) {
    throw Error(ErrorKind::kUnsupported,
                Format("{} cannot be part of a transaction: {}", what, why),
                "Run it before BEGIN or after COMMIT");
  }
}

}  // namespace

Outcome Dispatch(Context& context, const Statement& statement) {
  if (const auto& open = context.thread().transaction) CheckFitsTransaction(*open, statement);
  return std::visit([&](const auto& command) { return Execute(context, command); }, statement);
}

TableFunctions AllTableFunctions() {
  return {{"table_changes", TableChanges}, {"table_changes_by_path", TableChanges},
          {"table_diff", TableDiff},       {"table_files", TableFiles},
          {"table_history", TableHistory}, {"table_log", TableLog}};
}

}  // namespace silt
