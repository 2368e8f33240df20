#include "silt/table.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/format.h"
#include "log/history.h"
#include "protocol/arrow_schema.h"
#include "storage/path.h"
#include "table/snapshot_state.h"
#include "table/task_format.h"
#include "table/workers.h"
#include "txn/transaction.h"
#include "txn/vacuum.h"

namespace silt {
namespace {

CommitResult ToResult(Committed committed) {
  return {committed.snapshot->version(), std::move(committed.warnings)};
}

/// Also makes a concurrent commit for the same application a conflict.
bool IsRepeat(Transaction& transaction, const AppendOptions& options) {
  return options.transaction &&
         transaction.ReadAppVersion(options.transaction->id) >= options.transaction->version;
}

CommitResult CommitFiles(const std::shared_ptr<DeltaLog>& log, Transaction& transaction,
                         std::vector<AddFile> files, const AppendOptions& options) {
  Operation operation =
      WriteOperation("Append", transaction.table().metadata.partition_columns, files);
  transaction.Add(std::move(files));
  if (options.transaction) {
    transaction.SetAppVersion(options.transaction->id, options.transaction->version);
  }
  try {
    return ToResult(transaction.Commit(std::move(operation), {.max_retries = options.max_retries}));
  } catch (const CommitConflict& conflict) {
    if (conflict.conflict() != ConflictKind::kConcurrentTransaction) throw;
    // The winner may have been another attempt at this very batch.
    Transaction latest(log, log->Latest());
    if (!IsRepeat(latest, options)) throw;
    return {};
  }
}

}  // namespace

struct Table::State {
  State(const std::string& location, const TableOptions& options)
      : log(std::make_shared<DeltaLog>(Runtime{OpenStorage(options.storage_options)},
                                       NormalizeLocation(location))),
        resources(ToResources(options)) {}

  TableSnapshot Wrap(SnapshotPtr snapshot) const {
    return TableSnapshot(
        std::make_shared<TableSnapshot::State>(log, resources, std::move(snapshot)));
  }

  std::shared_ptr<DeltaLog> log;
  Resources resources;
};

Table Table::Create(const std::string& location, const arrow::Schema& schema,
                    const CreateOptions& create, const TableOptions& options) {
  const auto state = std::make_shared<State>(location, options);
  const ErrorContext exists{
      .table = state->log->location(), .cause = "it exists already", .remedy = "Open it instead"};
  if (state->log->FindLatest()) throw Error(ErrorKind::kAlreadyExists, exists);
  Metadata metadata{.schema = FromArrowSchema(schema),
                    .partition_columns = create.partition_columns};
  for (const auto& [key, value] : create.properties)
    SetProperty(metadata.configuration, key, value);
  Transaction transaction(state->log, nullptr, state->resources);
  transaction.UpdateMetadata(std::move(metadata));
  try {
    transaction.Commit(
        {.name = "CREATE TABLE",
         .parameters = {{"isManaged", "false"},
                        {"partitionBy", ToJson(create.partition_columns)},
                        {"properties", ToJson(transaction.table().metadata.configuration)}}});
  } catch (const CommitConflict&) {
    throw Error(ErrorKind::kAlreadyExists, exists);
  }
  return Table(state);
}

Table Table::Open(const std::string& location, const TableOptions& options) {
  const auto state = std::make_shared<State>(location, options);
  state->log->Latest();
  return Table(state);
}

TableSnapshot Table::Latest() const { return state_->Wrap(state_->log->Latest()); }

TableSnapshot Table::At(Version version) const { return state_->Wrap(state_->log->At(version)); }

TableSnapshot Table::AsOf(std::chrono::system_clock::time_point time) const {
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  return At(VersionAt(*state_->log, since_epoch.count()));
}

CommitResult Table::Append(BatchReader rows, const AppendOptions& options) const {
  Transaction transaction(state_->log, state_->log->Latest(), state_->resources);
  if (IsRepeat(transaction, options)) return {};
  return CommitFiles(state_->log, transaction,
                     WriteUserRows(transaction.write_context(), std::move(rows)), options);
}

CommitResult Table::Append(std::shared_ptr<arrow::Table> rows, const AppendOptions& options) const {
  return Append(rows ? std::make_shared<arrow::TableBatchReader>(std::move(rows)) : BatchReader(),
                options);
}

CommitResult Table::SetProperties(const StringMap& properties) const {
  if (properties.empty()) return {};
  Transaction transaction(state_->log, state_->log->Latest(), state_->resources);
  Metadata metadata = transaction.table().metadata;
  for (const auto& [key, value] : properties) SetProperty(metadata.configuration, key, value);
  transaction.UpdateMetadata(std::move(metadata));
  return ToResult(transaction.Commit({"SET TBLPROPERTIES", {{"properties", ToJson(properties)}}}));
}

CommitResult Table::UnsetProperties(const std::vector<std::string>& keys) const {
  Transaction transaction(state_->log, state_->log->Latest(), state_->resources);
  Metadata metadata = transaction.table().metadata;
  for (const std::string& key : keys) UnsetProperty(metadata.configuration, key);
  if (metadata == transaction.table().metadata) return {};
  transaction.UpdateMetadata(std::move(metadata));
  return ToResult(transaction.Commit(
      {"UNSET TBLPROPERTIES", {{"properties", ToJson(keys)}, {"ifExists", "true"}}}));
}

VacuumReport Table::Vacuum(const VacuumRequest& request) const {
  VacuumOptions options{.lite = request.lite, .retention_check = request.retention_check};
  if (request.retention) options.retention_ms = request.retention->count();
  const VacuumPlan plan = PlanVacuum(*state_->log, state_->log->Latest(), options);
  VacuumResult result =
      request.dry_run ? VacuumResult{plan.files, plan.size_bytes} : RunVacuum(state_->log, plan);
  VacuumReport report{.size_bytes = result.size_bytes,
                      .oldest_readable = plan.oldest_readable,
                      .warnings = std::move(result.warnings)};
  report.files.reserve(result.files.size());
  for (FileInfo& file : result.files) report.files.push_back(std::move(file.path));
  return report;
}

CommitResult Table::CommitAppend(const std::vector<std::string>& results,
                                 const AppendOptions& options) const {
  Transaction transaction(state_->log, state_->log->Latest(), state_->resources);
  if (IsRepeat(transaction, options)) return {};
  return CommitFiles(state_->log, transaction,
                     AppendedFiles(results, transaction.table(), transaction.base()->version()),
                     options);
}

CommitResult Table::CommitCompaction(const std::vector<std::string>& results) const {
  SnapshotPtr base;
  std::vector<AddFile> removed;
  std::vector<AddFile> added;
  std::set<std::string> removed_paths;
  for (const std::string& text : results) {
    const Task result = ParseTask(text, kCompactionResult);
    if (!base) base = state_->log->At(result.version);
    CheckStillFits(result, base->table(), base->version());
    const size_t known = removed_paths.size();
    for (const AddFile& file : result.input_files) removed_paths.insert(file.path);
    const size_t fresh = removed_paths.size() - known;
    if (result.version != base->version() || (fresh > 0 && fresh < result.input_files.size())) {
      throw Error(ErrorKind::kInvalidInput, {.table = state_->log->location(),
                                             .cause = "the results are of different plans"});
    }
    if (fresh == 0) continue;  // Another attempt at the same task.
    removed.insert(removed.end(), result.input_files.begin(), result.input_files.end());
    added.insert(added.end(), result.output_files.begin(), result.output_files.end());
  }
  if (!base) return {};
  Transaction transaction(state_->log, base, state_->resources);
  transaction.Remove(removed, /*data_change=*/false);
  transaction.Add(std::move(added), /*data_change=*/false);
  return ToResult(transaction.Commit(OptimizeOperation(transaction.staged())));
}

}  // namespace silt
