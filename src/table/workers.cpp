#include "table/workers.h"

#include <set>

#include "base/format.h"
#include "data/arrow_input.h"
#include "data/compaction.h"
#include "data/conversion.h"
#include "data/data_reader.h"
#include "data/data_writer.h"

namespace silt {
namespace {

[[noreturn]] void RefuseExpression(const TableDefinition& table, std::string_view cause) {
  throw Error(ErrorKind::kUnsupported,
              {.table = table.location,
               .cause = Format("{}, and silt::core cannot evaluate expressions", cause),
               .remedy = "Write with silt::Session"});
}

void CheckFields(const TableDefinition& table, const Schema& fields) {
  for (const Field& field : fields) {
    const char* rule = field.invariant()               ? "has an invariant"
                       : field.identity()              ? "is an identity column"
                       : field.GetText(kGenerationKey) ? "is generated"
                                                       : nullptr;
    if (rule != nullptr) RefuseExpression(table, Format("column '{}' {}", field.name, rule));
    CheckFields(table, field.type.children);
  }
}

void CheckNeedsNoEvaluator(const TableDefinition& table) {
  if (!table.properties.constraints.empty()) {
    RefuseExpression(table, Format("the table has the CHECK constraint '{}'",
                                   table.properties.constraints.begin()->first));
  }
  CheckFields(table, table.schema());
}

}  // namespace

std::string RunWriting(Task task, std::string_view result_kind, const Runtime& runtime,
                       const Resources& resources,
                       const std::function<std::vector<AddFile>(const WriteContext&)>& write) {
  const WriteContext context{runtime, task.table, resources,
                             std::make_shared<WrittenFiles>(runtime.storage, task.table.location)};
  task.output_files = write(context);
  task.kind = result_kind;
  std::string result = SerializeTask(task);
  context.written->Keep();
  return result;
}

void CheckStillFits(const Task& task, const TableDefinition& table, Version version) {
  if (task.table.location != table.location) {
    throw Error(ErrorKind::kInvalidInput,
                {.table = table.location,
                 .cause = Format("the result is for the table at '{}'", task.table.location)});
  }
  const bool same_protocol = task.table.protocol == table.protocol;
  if (same_protocol && ActionsToJson({.metadata = task.table.metadata}) ==
                           ActionsToJson({.metadata = table.metadata})) {
    return;
  }
  throw CommitConflict(
      same_protocol ? ConflictKind::kMetadataChanged : ConflictKind::kProtocolChanged,
      {.table = table.location,
       .version = version,
       .cause = Format("its definition has changed since the work was planned, on version {}",
                       task.version),
       .remedy = "Plan and run the work again"});
}

std::vector<AddFile> AppendedFiles(const std::vector<std::string>& results,
                                   const TableDefinition& table, Version version) {
  std::vector<AddFile> files;
  std::set<std::string> paths;
  for (const std::string& text : results) {
    Task result = ParseTask(text, kAppendResult);
    CheckStillFits(result, table, version);
    for (AddFile& file : result.output_files) {
      if (paths.insert(file.path).second) files.push_back(std::move(file));
    }
  }
  return files;
}

Resources ToResources(const TableOptions& options) {
  Resources resources;
  resources.threads = options.threads.value_or(resources.threads);
  resources.memory_bytes = options.memory_limit_bytes.value_or(resources.memory_bytes);
  if (resources.threads <= 0 || resources.memory_bytes <= 0) {
    throw Error(ErrorKind::kInvalidInput, "threads and memory_limit_bytes must be positive");
  }
  return resources;
}

void CheckSuitsWorkers(const TableDefinition& table) {
  for (const Field& column : table.schema()) {
    if (!column.identity()) continue;
    throw Error(ErrorKind::kUnsupported,
                {.table = table.location,
                 .cause = Format("workers cannot number the identity column '{}'", column.name),
                 .remedy = "Write from one process"});
  }
}

std::vector<AddFile> WriteUserRows(const WriteContext& context, BatchReader rows) {
  const TableDefinition& table = context.table;
  if (!rows) throw Error(ErrorKind::kInvalidInput, "the rows to append are a null pointer");
  CheckNeedsNoEvaluator(table);
  for (const Field& column : table.schema()) {
    if (column.GetText(kDefaultKey) &&
        !MatchField(rows->schema()->fields(), column, FileOrigin{})) {
      RefuseExpression(table, Format("the data omits '{}', which has a default", column.name));
    }
  }
  try {
    const BatchReader input = NormalizeInput(std::move(rows));
    DataWriter writer(context);
    while (const Batch batch = NextBatch(*input)) writer.Write(ArrangeAs(table.schema(), batch));
    return writer.Finish();
  } catch (Error& error) {
    if (error.context().table.empty()) error.set_table(table.location);
    throw;
  }
}

BatchReader RunScan(std::string_view task, const TableOptions& options) {
  Task scan = ParseTask(task, kScanTask);
  return ReadDataFiles({OpenStorage(options.storage_options)}, scan.table,
                       std::move(scan.input_files), {.columns = scan.columns},
                       ToResources(options));
}

std::string RunAppend(std::string_view task, BatchReader rows, const TableOptions& options) {
  return RunWriting(
      ParseTask(task, kAppendTask), kAppendResult, {OpenStorage(options.storage_options)},
      ToResources(options),
      [&](const WriteContext& context) { return WriteUserRows(context, std::move(rows)); });
}

std::string RunCompaction(std::string_view task, const TableOptions& options) {
  const Task bin = ParseTask(task, kCompactionTask);
  return RunWriting(bin, kCompactionResult, {OpenStorage(options.storage_options)},
                    ToResources(options), [&](const WriteContext& context) {
                      return CompactFiles(context, bin.input_files, bin.target_file_bytes);
                    });
}

}  // namespace silt
