#include "base/format.h"
#include "session/dispatch.h"

namespace silt {
namespace {

Outcome Publish(Context& context, const OpenTransaction::Writes& writes) {
  CompoundTransaction& parts = *writes.parts;
  // So that errors name the table.
  context.names().OpenAt(writes.table, parts.whole().table().location);
  parts.whole().set_resources(context.resources());
  context.MarkBatch(parts.whole());
  if (parts.empty() && context.options().app_transactions.empty()) return {};
  const Committed committed = parts.Commit(context.commit_options());
  return ToOutcome(committed, parts.Describe().metrics);
}

Outcome Commit(Context& context, OpenTransaction& transaction) {
  const OpenTransaction::Writes writes = transaction.TakeWrites();
  if (const std::optional<std::string> failure = transaction.failure()) {
    throw Error(ErrorKind::kInvalidInput,
                "nothing was committed, since a statement of the transaction failed: " + *failure,
                "It has been rolled back; run it again from BEGIN");
  }
  Outcome outcome = writes.parts ? Publish(context, writes) : Outcome();
  for (const std::function<void()>& record_name : writes.record_names) record_name();
  outcome.messages.push_back(outcome.version
                                 ? Format("Committed to {}{}.", writes.table, outcome.AsVersion())
                                 : "Committed; no table changed.");
  return outcome;
}

}  // namespace

Outcome Execute(Context& context, const TransactionControl& statement) {
  using Action = TransactionControl::Action;
  std::shared_ptr<OpenTransaction>& open = context.thread().transaction;
  if (statement.action == Action::kBegin) {
    if (open) {
      throw Error(ErrorKind::kInvalidInput, "a transaction is open already, and they do not nest",
                  "End it with ROLLBACK");
    }
    open = std::make_shared<OpenTransaction>();
    return {};
  }
  // Whatever happens from here on, the transaction is over.
  const std::shared_ptr<OpenTransaction> ending = std::exchange(open, nullptr);
  if (statement.action == Action::kRollback) {
    if (ending) ending->TakeWrites();
    return {{.messages = {ending ? "Rolled back." : "No transaction is open."}}};
  }
  if (ending) return Commit(context, *ending);
  throw Error(ErrorKind::kInvalidInput,
              "no transaction is open in this thread, so each statement has committed by itself",
              "Start one with BEGIN");
}

}  // namespace silt
