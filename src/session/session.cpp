#include "silt/session.h"

#include "session/state.h"
#include "statements/dml/save.h"

namespace silt {

Session::Session(const SessionOptions& options) : state_(std::make_shared<State>(options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result Session::Execute(std::string_view sql, const Parameters& parameters) {
  return state_->RunScript(sql, parameters, ThisThread(),
                           [&](const Statement& parsed) { return state_->Run(parsed); });
}

bool Session::in_transaction() const { return state_->TransactionOf(ThisThread()) != nullptr; }

Result Session::Transact(const std::function<void()>& statements) {
  using Action = TransactionControl::Action;
  state_->Run(TransactionControl{Action::kBegin});
  try {
    statements();
  } catch (...) {
    state_->Run(TransactionControl{Action::kRollback});
    throw;
  }
  return state_->Run(TransactionControl{Action::kCommit});
}

std::string Session::RunAppend(std::string_view task, BatchReader rows) {
  const Input input = Input::FromStream(std::move(rows));
  std::string result;
  state_->Run([&](Context& context) {
    result = RunAppendTask(context, task, input);
    return Outcome();
  });
  return result;
}

void Session::Register(const std::string& name, std::shared_ptr<arrow::Table> table) {
  state_->Register(name, Input::FromTable(std::move(table)));
}

void Session::Register(const std::string& name, BatchReader stream) {
  state_->Register(name, Input::FromStream(std::move(stream)));
}

void Session::Unregister(const std::string& name) { state_->Register(name, std::nullopt); }

void Session::Interrupt() { state_->Interrupt(); }

}  // namespace silt
