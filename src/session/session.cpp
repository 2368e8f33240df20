#include <arrow/table.h>

#include <cstdlib>

#include "data/arrow_input.h"
#include "sql/parser.h"
#include "statements/dml/save.h"
#include "statements/maintain/optimize.h"
#include "statements/statements.h"
#include "storage/path.h"

namespace silt {
namespace {

constexpr size_t kCachedLogs = 64;

std::string WarehouseLocation(const std::string& given) {
  const char* variable = std::getenv("SILT_WAREHOUSE");
  if (!given.empty()) return NormalizeLocation(given);
  return NormalizeLocation(variable != nullptr && *variable != '\0' ? variable : "warehouse");
}

Settings InitialSettings(const SessionOptions& options) {
  Settings settings;
  settings.threads = options.threads.value_or(CoreCount());
  settings.memory_limit_bytes = options.memory_limit_bytes.value_or(SystemMemoryBytes() / 4 * 3);
  if (settings.threads < 1 || settings.threads > kMostThreads) {
    throw Error(ErrorKind::kInvalidInput, "the number of threads must be from 1 to 1024");
  }
  if (settings.memory_limit_bytes < kLeastMemoryBytes) {
    throw Error(ErrorKind::kInvalidInput, "the memory limit must be at least 32MB");
  }
  return settings;
}

/// Compacts after a commit that wrote rows, if the table asks for it. The commit stands regardless.
void CompactAfter(Session::State& session, Outcome& outcome) {
  if (!outcome.committed || !outcome.committed->table().properties.auto_compact ||
      !(outcome.metrics.contains("numOutputRows") || outcome.metrics.contains("numCopiedRows"))) {
    return;
  }
  try {
    AutoCompact(session, {.name = outcome.committed->table().location, .is_path = true});
  } catch (const Error& error) {
    outcome.messages.push_back(std::string("Warning: could not compact: ") + error.what());
  }
}

}  // namespace

Input Input::FromTable(std::shared_ptr<arrow::Table> table) {
  const int64_t rows = table->num_rows();
  const auto open = [table = std::move(table)] {
    return NormalizeInput(std::make_shared<arrow::TableBatchReader>(table));
  };
  return {.scan = {open()->schema(), open, rows}};
}

Input Input::FromStream(BatchReader stream) {
  stream = NormalizeInput(std::move(stream));
  auto consumed = std::make_shared<std::atomic<bool>>(false);
  const auto open = [stream, consumed] {
    if (consumed->exchange(true)) {
      throw Error(ErrorKind::kInvalidInput, "a stream can be read only once, and this one has been",
                  "Pass a table instead, or a new stream");
    }
    return stream;
  };
  return {.scan = {stream->schema(), open}, .consumed = consumed};
}

Session::State::State(const SessionOptions& options)
    : runtime_{OpenStorage(options.storage_options)},
      warehouse_(runtime_, WarehouseLocation(options.warehouse)),
      initial_settings_(InitialSettings(options)),
      database_(std::make_shared<Database>(DatabaseOptions{initial_settings_.threads,
                                                           initial_settings_.engine_memory_bytes(),
                                                           TableFunctionNames()})),
      settings_(initial_settings_) {}

Outcome Dispatch(Context& context, const Statement& statement) {
  return std::visit([&](const auto& command) { return Execute(context, command); }, statement);
}

Outcome Session::State::Run(const Statement& statement, const StatementOptions& options) {
  return Run([&](Context& context) { return Dispatch(context, statement); }, options);
}

Outcome Session::State::Run(const std::function<Outcome(Context&)>& command,
                            const StatementOptions& options) {
  for (int64_t attempt = 0;; ++attempt) {
    const auto context = std::make_shared<Context>(shared_from_this(), options, attempt);
    {
      const std::scoped_lock lock(mutex_);
      std::erase_if(running_, [](const auto& other) { return other.expired(); });
      running_.push_back(context);
    }
    try {
      Outcome outcome = command(*context);
      CompactAfter(*this, outcome);
      if (const BatchReader rows = outcome.rows) {
        // The rows are still being computed, with the context's names.
        auto held =
            std::make_shared<std::pair<std::shared_ptr<Context>, BatchReader>>(context, rows);
        outcome.rows = MakeBatchReader(rows->schema(), [held] { return NextBatch(*held->second); });
      }
      return outcome;
    } catch (const Context::AlreadyApplied&) {
      return {{.messages = {"Skipped: the table already holds this batch."}}};
    } catch (Error& error) {
      context->NameTable(error);
      if (error.kind() != ErrorKind::kConflict || !context->CanRunAgain() ||
          attempt >= context->settings().conflict_retries) {
        throw;
      }
    }
    runtime_.clock->Backoff(static_cast<int>(std::min<int64_t>(attempt, 20)), 4, 500);
    context->resources().CheckInterrupt();
  }
}

Settings Session::State::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void Session::State::set_settings(Settings settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = std::move(settings);
}

std::shared_ptr<DeltaLog> Session::State::LogAt(const std::string& location) {
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(logs_, location, &DeltaLog::location);
  if (known != logs_.end()) {
    logs_.splice(logs_.begin(), logs_, known);
  } else {
    logs_.push_front(std::make_shared<DeltaLog>(runtime_, location));
    if (logs_.size() > kCachedLogs) logs_.pop_back();
  }
  return logs_.front();
}

std::shared_ptr<DeltaLog> Session::State::OpenLog(const TableName& table) {
  return Context(shared_from_this(), {}).OpenLog(table);
}

void Session::State::Register(const std::string& name, std::optional<Input> input) {
  // Dropping the old one may call back into its owner, so that happens outside the lock.
  decltype(registered_)::node_type old;
  const std::scoped_lock lock(mutex_);
  old = registered_.extract(ToLower(name));
  if (input) registered_.emplace(ToLower(name), std::move(*input));
}

std::optional<Input> Session::State::FindRegistered(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = registered_.find(ToLower(name));
  return found == registered_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::shared_ptr<Context>> Session::State::Running() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Context>> running;
  for (const auto& entry : running_) {
    if (auto context = entry.lock()) running.push_back(std::move(context));
  }
  return running;
}

void Session::State::Interrupt() {
  for (const auto& context : Running()) context->Interrupt();
}

std::optional<double> Session::State::Progress() {
  const auto running = Running();
  return running.empty() ? std::nullopt : running.back()->engine().Progress();
}

Session::Session(const SessionOptions& options) : state_(std::make_shared<State>(options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result RunScript(std::string_view sql, const Parameters& parameters,
                 const std::function<Result(const Statement&)>& run) {
  Script script = SplitScript(sql);
  if (!script.unterminated.empty()) script.statements.push_back(script.unterminated);
  if (script.statements.size() > 1 &&
      !(parameters.positional.empty() && parameters.named.empty())) {
    throw Error(ErrorKind::kInvalidInput, "parameters were given for several statements",
                "Run them one at a time");
  }
  Result result;
  for (const std::string_view text : script.statements) {
    // A query fails as it is read, and that must stop the statements after it.
    while (result.rows && NextBatch(*result.rows)) {
    }
    result = run(ParseStatement(text, parameters));
  }
  return result;
}

Result Session::Execute(std::string_view sql, const Parameters& parameters) {
  return RunScript(sql, parameters, [&](const Statement& parsed) { return state_->Run(parsed); });
}

std::string Session::RunAppend(std::string_view task, BatchReader rows) {
  std::string result;
  state_->Run(
      [&](Context& context) {
        result = RunAppendTask(context, task);
        return Outcome();
      },
      {.input = Input::FromStream(std::move(rows))});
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

Outcome Execute(Context& context, const Query& statement) {
  return {{.rows = context.engine().RunUserStatement(statement.text.engine)}};
}

}  // namespace silt
