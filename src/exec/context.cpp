#include "exec/context.h"

#include <array>

#include "base/format.h"
#include "exec/past_files.h"
#include "log/history.h"
#include "sql/parser.h"
#include "statements/statements.h"
#include "storage/path.h"

namespace silt {
namespace {

using TableFunction = std::string (*)(Context&, const TableName&, const FunctionCall&);
constexpr std::array<std::pair<std::string_view, TableFunction>, 5> kTableFunctions = {{
    {"table_changes", TableChanges},
    {"table_diff", TableDiff},
    {"table_files", TableFiles},
    {"table_history", TableHistory},
    {"table_log", TableLog},
}};

TableName NameInQuery(const std::string& schema, const std::string& name) {
  if (EqualsIgnoreCase(schema, "delta")) return {.name = name, .is_path = true};
  return {.schema = schema, .name = name};
}

}  // namespace

std::vector<std::string> TableFunctionNames() {
  std::vector<std::string> names;
  names.reserve(kTableFunctions.size());
  for (const auto& [name, function] : kTableFunctions) names.emplace_back(name);
  return names;
}

std::string DisplayName(const TableName& table) {
  if (table.is_path) return NormalizeLocation(table.name);
  return table.schema.empty() ? table.name : table.schema + "." + table.name;
}

Context::Context(std::shared_ptr<Session::State> session, StatementOptions options, int64_t attempt)
    : session_(std::move(session)),
      options_(std::move(options)),
      settings_(options_.settings ? *options_.settings : session_->settings()),
      resources_{.threads = settings_.threads, .memory_bytes = settings_.writer_memory_bytes()},
      started_ms_(runtime().clock->NowMs()),
      attempt_(attempt),
      engine_(session_->database(), *this,
              {runtime(), resources_, settings_.file_skipping, settings_.filter_pushdown}) {}

std::string Context::SchemaOf(const TableName& table) const {
  return table.schema.empty() ? settings_.schema : table.schema;
}

std::optional<std::string> Context::FindLocation(const TableName& table) {
  if (table.is_path) return NormalizeLocation(table.name);
  const std::scoped_lock lock(mutex_);
  const std::string key = ToLower(SchemaOf(table) + '\0' + table.name);
  if (!locations_.contains(key)) {
    const auto entry = session_->warehouse().FindTable(SchemaOf(table), table.name);
    locations_[key] = entry ? std::optional(entry->location) : std::nullopt;
  }
  return locations_[key];
}

void Context::Remember(const std::string& name, const std::string& location) {
  const std::scoped_lock lock(mutex_);
  names_.emplace_back(location, name);
}

void Context::CheckNotHidden(const TableName& table) const {
  if (table.is_path || !table.schema.empty()) return;
  if (!options_.relations.contains(ToLower(table.name)) && !session_->FindRegistered(table.name) &&
      !session_->database()->HasTemporaryView(table.name)) {
    return;
  }
  throw Error(
      ErrorKind::kInvalidInput,
      Format("'{}' is a temporary view or a registered frame, and no Delta table", table.name),
      Format("For a table of that name, write {}.{}", settings_.schema, table.name));
}

std::shared_ptr<DeltaLog> Context::OpenLog(const TableName& table) {
  CheckNotHidden(table);
  const std::optional<std::string> location = FindLocation(table);
  if (!location) ThrowNoSuchTable(table.schema, table.name);
  Remember(DisplayName(table), *location);
  return session_->LogAt(*location);
}

OpenTable Context::Open(const TableName& table) {
  OpenTable open = OpenAt(DisplayName(table), OpenLog(table)->location());
  if (!open.snapshot) open.snapshot = open.log->Latest();
  return open;
}

OpenTable Context::OpenAt(const std::string& name, const std::string& location) {
  Remember(name, location);
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<DeltaLog> log = session_->LogAt(location);
  if (!latest_.contains(location)) {
    SnapshotPtr snapshot = log->FindLatest();
    const SnapshotPtr& base = options_.base;
    if (base && base->table().location == location) {
      options_.commit.serializable = !snapshot || snapshot->version() != base->version();
      snapshot = base;
    }
    latest_.emplace(location, std::move(snapshot));
  }
  return {name, log, latest_[location]};
}

TimeTravel Context::Evaluate(const AsOf& as_of) {
  if (const auto version = ParseNumber<Version>(as_of.value.engine);
      version && !as_of.is_timestamp) {
    return {.value = {.integer = version}};
  }
  return {as_of.is_timestamp, engine_.Evaluate(as_of.value.engine)};
}

Version Context::ResolveVersion(DeltaLog& log, const TimeTravel& as_of) {
  const Argument& value = as_of.value;
  const auto refuse = [&](std::string_view what, const std::string& example) {
    return Error(
        ErrorKind::kInvalidInput,
        {.table = log.location(),
         .cause = Format("{} is not a {}",
                         value.text ? "'" + *value.text + "'" : "the value of AS OF", what),
         .remedy = "Write it like " + example});
  };
  if (as_of.is_timestamp) {
    if (!value.time_ms) throw refuse("time", "TIMESTAMP AS OF '2025-03-04 05:06:07'");
    return VersionAt(log, *value.time_ms);
  }
  const auto version = value.text ? ParseNumber<Version>(*value.text) : value.integer;
  if (!version) throw refuse("version", "VERSION AS OF 5");
  return *version;
}

SnapshotPtr Context::SnapshotAt(DeltaLog& log, const TimeTravel& as_of) {
  const Version version = ResolveVersion(log, as_of);
  const std::scoped_lock lock(mutex_);
  SnapshotPtr& snapshot = past_[{log.location(), version}];
  if (!snapshot) snapshot = log.At(version);
  return snapshot;
}

TableScan Context::Scan(const OpenTable& table) {
  return {.name = table.name,
          .version = table.snapshot->version(),
          .table = {table.snapshot, &table.definition()},
          .files = table.snapshot->files(),
          .count_from_log = true,
          .on_read = [this, location = table.log->location()](const Predicate& predicate) {
            const std::scoped_lock lock(mutex_);
            reads_.emplace(location, predicate);
          }};
}

TableScan Context::ScanRowwise(const OpenTable& table, Transaction& transaction) {
  TableScan scan = Scan(table);
  scan.table = std::make_shared<TableDefinition>(transaction.table());
  scan.files = transaction.base()->files();
  scan.on_read = [this, &transaction](const Predicate& predicate) {
    const std::scoped_lock lock(mutex_);
    transaction.RecordRowwiseRead(predicate);
  };
  return scan;
}

// Its count does not come from the log, so that a vacuumed version never seems to be readable.
TableScan Context::ScanVersion(const std::string& name, const std::shared_ptr<DeltaLog>& log,
                               const SnapshotPtr& snapshot) const {
  return {.name = name,
          .version = snapshot->version(),
          .table = {snapshot, &snapshot->table()},
          .files = snapshot->files(),
          .on_missing_file = [name, log, version = snapshot->version()](const std::string& path) {
            ThrowIfVacuumed(name, *log, version, path);
          }};
}

ArrowScan Context::Use(const Input& input) {
  const std::scoped_lock lock(mutex_);
  if (input.consumed) streams_.push_back(input.consumed);
  return input.scan;
}

std::string Context::RowsOf(const SqlText& query) {
  if (!query.engine.empty()) return query.engine;
  return "SELECT * FROM " + engine_.Bind(Use(options_.input.value()));
}

Transaction Context::Begin(const OpenTable& table) {
  Transaction transaction(table.log, table.snapshot, resources_);
  if (options_.target_file_bytes) transaction.set_target_file_bytes(*options_.target_file_bytes);
  for (const SetTransaction& batch : options_.app_transactions) {
    // Read in any case, so that two writers of one application conflict.
    const std::optional<int64_t> last = transaction.ReadAppVersion(batch.app_id);
    if (options_.idempotent && last >= batch.version) throw AlreadyApplied();
    transaction.SetAppVersion(batch.app_id, batch.version);
  }
  return transaction;
}

Outcome Context::Commit(Transaction& transaction, Operation operation, bool may_rebase) {
  {
    const std::scoped_lock lock(mutex_);
    const auto [first, end] = reads_.equal_range(transaction.table().location);
    for (auto read = first; read != end; ++read) transaction.RecordRead(read->second);
    reads_.erase(first, end);
  }
  if (!operation.metrics.empty()) {
    operation.metrics["executionTimeMs"] = std::to_string(runtime().clock->NowMs() - started_ms_);
  }
  CommitOptions options = options_.commit;
  if (!options.user_metadata) options.user_metadata = settings_.user_metadata;
  if (!may_rebase) options.max_retries = 0;
  resources_.CheckInterrupt();
  Outcome outcome{.metrics = operation.metrics};
  Committed committed = transaction.Commit(std::move(operation), options);
  outcome.committed = std::move(committed.snapshot);
  for (const std::string& warning : committed.warnings) {
    outcome.messages.push_back("Warning: " + warning);
  }
  return outcome;
}

Outcome Context::CommitIf(bool changed, Transaction& transaction, Operation operation) {
  if (changed || !options_.app_transactions.empty() ||
      transaction.table().metadata != transaction.base()->table().metadata) {
    return Commit(transaction, std::move(operation));
  }
  return {.metrics = std::move(operation.metrics)};
}

Outcome Context::CommitRowwise(Transaction& transaction, const std::function<Operation()>& describe,
                               const std::function<void(const RowDelta&)>& redo) {
  for (int64_t rebases = 0, changes = 0;; ++rebases) {
    try {
      const Actions& staged = transaction.staged();
      return CommitIf(!staged.adds.empty() || !staged.removes.empty(), transaction, describe());
    } catch (const CommitConflict& conflict) {
      const bool lost_too_often = conflict.conflict() == ConflictKind::kConcurrentWrite;
      if (lost_too_often || rebases >= options_.commit.max_retries) throw;
      const bool changed = transaction.Rebase([&](const RowDelta& delta) {
        redo(delta);
        // Subqueries have read the table as it was, perhaps more of it than they did at first.
        const std::scoped_lock lock(mutex_);
        if (reads_.contains(transaction.table().location)) throw conflict;
      });
      // A caller that allows no retry has decided on the statement by the rows that it saw.
      if (changed && changes++ >= settings_.conflict_retries) throw;
    }
  }
}

bool Context::CanRunAgain() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(streams_, [](const auto& consumed) { return consumed->load(); });
}

void Context::NameTable(Error& error) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [location, name] : names_) {
    if (error.context().table.empty() || error.context().table == location) {
      return error.set_table(name);
    }
  }
}

void Context::Interrupt() {
  *resources_.interrupted = true;
  engine_.Interrupt();
}

std::optional<Relation> Context::FindRelation(const std::string& schema, const std::string& name,
                                              const std::optional<TimeTravel>& as_of) {
  if (schema.empty() && !as_of) {
    const auto own = options_.relations.find(ToLower(name));
    if (own != options_.relations.end()) return Use(own->second);
    if (const std::optional<Input> input = session_->FindRegistered(name)) return Use(*input);
  }
  const TableName table = NameInQuery(schema, name);
  if (!FindLocation(table)) return std::nullopt;
  if (!as_of) return Scan(Open(table));
  const std::shared_ptr<DeltaLog> log = OpenLog(table);
  return ScanVersion(DisplayName(table), log, SnapshotAt(*log, *as_of));
}

void Context::ThrowNoSuchTable(const std::string& schema, const std::string& name) {
  const TableName table{schema, name};
  const Warehouse& warehouse = session_->warehouse();
  throw Error(ErrorKind::kNotFound,
              {.table = DisplayName(table),
               .cause = warehouse.HasSchema(SchemaOf(table))
                            ? Format("no such table in the warehouse '{}'", warehouse.location())
                            : Format("the warehouse '{}' has no schema '{}'", warehouse.location(),
                                     SchemaOf(table)),
               .remedy = "SHOW TABLES lists the names; a table elsewhere is delta.`path`"});
}

std::string Context::ExpandFunction(const FunctionCall& call) {
  if (call.arguments.empty() || !call.arguments[0].text) {
    throw Error(ErrorKind::kInvalidInput, call.name + " needs a table as its first argument",
                Format("Write {}('orders', ...)", call.name));
  }
  if (!call.named.empty() && call.name != "table_diff") {
    throw Error(ErrorKind::kInvalidInput, call.name + " takes no named arguments");
  }
  const std::string& text = *call.arguments[0].text;
  const bool is_path = text.find('/') != std::string::npos && text.find('`') == std::string::npos;
  const TableName table = is_path ? TableName{.name = text, .is_path = true} : ParseTableName(text);
  for (const auto& [name, function] : kTableFunctions) {
    if (name == call.name) return function(*this, table, call);
  }
  throw Error(ErrorKind::kInvalidInput, "no such table function: " + call.name);
}

}  // namespace silt
