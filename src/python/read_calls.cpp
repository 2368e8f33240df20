#include <set>

#include "base/format.h"
#include "data/data_reader.h"
#include "engine/quote.h"
#include "exec/scans.h"
#include "exec/whole_files.h"
#include "exec/write_rows.h"
#include "log/history.h"
#include "python/add_actions.h"
#include "python/arguments.h"
#include "session/state.h"
#include "statements/inspect/table_changes.h"
#include "statements/statements.h"
#include "storage/path.h"
#include "table/task_format.h"
#include "table/workers.h"

// What can be learnt of a table without changing it.
namespace silt::python {
namespace {

std::shared_ptr<DeltaLog> LogOf(const Call& call) {
  return call.session->LogAt(NormalizeLocation(call.arguments.Text("location")));
}

OpenTable TableOf(const Call& call) {
  return {call.snapshot->table().location, LogOf(call), call.snapshot};
}

Reply Open(const Call& call) {
  const std::shared_ptr<DeltaLog> log = LogOf(call);
  std::optional<Version> version = call.arguments.Number("version");
  if (const auto time_ms = call.arguments.Number("time_ms")) version = VersionAt(*log, *time_ms);
  const SnapshotPtr snapshot = version ? log->At(*version) : log->Latest();
  return {JsonObject()
              .Number("version", snapshot->version())
              .Text("location", log->location())
              .Text("id", snapshot->table().metadata.id),
          snapshot};
}

Reply Exists(const Call& call) {
  return {JsonObject().Flag("exists", LogOf(call)->folder().List().NewestVersion().has_value())};
}

/// As the log has them.
Reply Definition(const Call& call) {
  const TableDefinition& table = call.snapshot->table();
  const auto action = [](const Actions& one) { return std::string(Trim(ActionsToJson(one))); };
  return {JsonObject().Raw("actions", JsonArray({action({.protocol = table.protocol}),
                                                 action({.metadata = table.metadata})}))};
}

Reply AppVersion(const Call& call) {
  const auto& transactions = call.snapshot->transactions();
  const auto found = transactions.find(call.arguments.Text("app_id"));
  return found == transactions.end() ? Reply()
                                     : Reply{JsonObject().Number("version", found->second.version)};
}

Reply History(const Call& call) {
  const std::optional<int64_t> limit = call.arguments.Number("limit");
  const Version version = call.snapshot->version();
  std::vector<HistoryEntry> entries = ReadHistory(*LogOf(call), limit);
  if (limit && !entries.empty() && entries[0].version > version) {
    entries =
        ReadHistory(*LogOf(call), std::min(*limit, version + 1) + entries[0].version - version);
  }
  std::vector<std::string> commits;
  for (const HistoryEntry& entry : entries) {
    if (entry.version > version) continue;
    commits.push_back(JsonObject()
                          .Number("version", entry.version)
                          .Number("timestamp", entry.time_ms)
                          .Raw("action", Trim(ActionsToJson({.info = entry.info})))
                          .ToString());
  }
  return {JsonObject().Raw("commits", JsonArray(commits))};
}

struct Selection {
  FileList files;
  std::vector<FileIndex> indexes;

  std::vector<AddFile> Get() const {
    std::vector<AddFile> chosen;
    chosen.reserve(indexes.size());
    for (const FileIndex index : indexes) chosen.push_back(files.Get(index));
    return chosen;
  }
};

/// The files that the call's "prune" leaves: exactly, if it names only partition columns.
Selection SelectFiles(const Call& call) {
  const OpenTable table = TableOf(call);
  Selection selection{call.snapshot->files(), call.snapshot->files().AllIndexes()};
  if (!call.arguments.Has("prune")) return selection;
  call.Run(
      [&](Context& context) {
        context.names().OpenLog(ToTableName(call));
        const Condition condition =
            ToCondition(call, call.arguments.Object("prune"), table.definition().schema());
        const std::string& sql = condition.sql.engine;
        if (condition.predicate) {
          selection.indexes = selection.files.Select(table.definition(), *condition.predicate,
                                                     std::move(selection.indexes));
        } else if (const auto files = FilesInPartitions(
                       context.engine(), ScanLatest(context, table), table.name, sql)) {
          selection.files = FileList(*files);
          selection.indexes = selection.files.AllIndexes();
        } else {
          selection.indexes =
              context.engine().Prune(ScanLatest(context, table), table.name, sql).files;
        }
        return Outcome();
      },
      {});
  return selection;
}

Reply FilePaths(const Call& call) {
  const Selection selection = SelectFiles(call);
  std::vector<std::string> paths;
  paths.reserve(selection.indexes.size());
  for (const FileIndex index : selection.indexes) {
    paths.push_back(ResolveLogPath(call.snapshot->table().location, selection.files.path(index)));
  }
  return {JsonObject().TextList("paths", paths)};
}

Reply Partitions(const Call& call) {
  const TableDefinition& table = call.snapshot->table();
  const Selection selection = SelectFiles(call);
  std::vector<std::pair<std::string, std::string>> columns;
  columns.reserve(table.metadata.partition_columns.size());
  for (const std::string& name : table.metadata.partition_columns) {
    columns.emplace_back(name, table.PhysicalPath({name})[0]);
  }
  std::set<std::string> partitions;
  for (const FileIndex index : selection.indexes) {
    JsonObject values;
    for (const auto& [name, physical] : columns) {
      const std::string_view value = selection.files.partition_value(index, physical).value_or("");
      values.Raw(name, value.empty() ? "null" : QuoteJson(value));
    }
    if (!columns.empty()) partitions.insert(values.ToString());
  }
  return {JsonObject().Raw("partitions", JsonArray({partitions.begin(), partitions.end()}))};
}

Reply CountLiveRows(const Call& call) {
  int64_t rows = 0;
  call.Run(
      [&](Context& context) {
        rows = CountRows(context, TableOf(call), call.snapshot->files().GetAll());
        return Outcome();
      },
      {});
  return {JsonObject().Number("rows", rows)};
}

Reply AddActions(const Call& call) {
  return call.RunQuery([&](Context&) { return ReadAddActions(call.snapshot); });
}

/// The positions of the call's "columns".
std::vector<size_t> ChosenColumns(const Call& call, const Schema& schema) {
  std::vector<size_t> positions;
  for (size_t i = 0; !call.arguments.Has("columns") && i < schema.size(); ++i) {
    positions.push_back(i);
  }
  for (const std::string& name : call.arguments.TextList("columns")) {
    positions.push_back(&RequireField(schema, {name}) - schema.data());
  }
  return positions;
}

/// The call's "columns" of the rows of `scan` for which its "where" is true.
BatchReader ReadRows(const Call& call, Context& context, TableScan scan) {
  const std::shared_ptr<const TableDefinition> table = scan.table;
  const std::vector<size_t> positions = ChosenColumns(call, table->schema());
  Schema columns;
  std::vector<std::string> names;
  for (const size_t position : positions) {
    columns.push_back(table->schema()[position]);
    names.push_back(QuoteName(columns.back().name));
  }
  BatchReader rows;
  if (call.arguments.Has("where")) {
    Engine& engine = context.engine();
    const Condition condition = ToCondition(call, call.arguments.Object("where"), table->schema());
    names.emplace_back("TRUE");  // A query needs a column.
    rows = engine.Stream(Format("SELECT {} FROM {} WHERE {}", Join(names, ", "),
                                engine.Bind(std::move(scan)), condition.sql.engine),
                         columns);
  } else {
    // Decoding straight to Arrow, on all threads, saves the engine's copy.
    rows = ReadDataFiles(context.runtime(), *table, scan.files.GetAll(), {.columns = positions},
                         context.resources());
  }
  const auto schema = ToDeclaredArrowSchema(columns);
  return MakeBatchReader(schema, [rows, schema] {
    const Batch batch = NextBatch(*rows);
    return batch ? arrow::RecordBatch::Make(schema, batch->num_rows(), batch->column_data())
                 : batch;
  });
}

Reply Scan(const Call& call) {
  std::optional<FileList> files;
  if (call.arguments.Has("prune")) files = FileList(SelectFiles(call).Get());
  return call.RunQuery([&](Context& context) {
    const OpenTable table = TableOf(call);
    TableScan scan =
        ScanVersion(table.name, context.names().OpenLog(ToTableName(call)), table.snapshot);
    if (files) scan.files = *files;
    return ReadRows(call, context, std::move(scan));
  });
}

Reply PlanScan(const Call& call) {
  std::vector<std::string> tasks;
  for (const ScanTask& task : PlanScanTasks(*call.snapshot, SelectFiles(call).Get(), std::nullopt,
                                            call.arguments.Number("task_bytes").value())) {
    tasks.push_back(JsonObject()
                        .Text("task", task.task)
                        .Number("size_bytes", task.size_bytes)
                        .Number("rows", task.rows)
                        .ToString());
  }
  return {JsonObject().Raw("tasks", JsonArray(tasks))};
}

Reply RunScanTask(const Call& call) {
  return call.RunQuery([&](Context& context) {
    const Task task = ParseTask(call.arguments.Text("task"), kScanTask);
    return ReadRows(call, context,
                    {.name = task.table.location,
                     .version = task.version,
                     .table = std::make_shared<TableDefinition>(task.table),
                     .files = FileList(task.input_files)});
  });
}

std::string ChangesQuery(const Call& call, Context& context) {
  const Arguments& given = call.arguments;
  const OpenTable table = context.names().Open(ToTableName(call));
  const Version last_version = table.snapshot->version();
  const auto is_past_the_end = [&](const Argument& point) {
    return point.time_ms ? *point.time_ms > CommitTimes(*table.log).back().time_ms
                         : point.integer.value_or(0) > last_version;
  };
  const Argument start{.integer = given.Number("starting_version"),
                       .time_ms = given.Number("starting_ms")};
  const Argument end{.integer = given.Number("ending_version"),
                     .time_ms = given.Number("ending_ms")};
  if (given.Flag("allow_out_of_range") && is_past_the_end(start)) {
    return "SELECT * FROM " +
           context.engine().Bind(ChangeRows(context.runtime(), {table.definition(), last_version}));
  }
  FunctionCall range{.arguments = {Argument(), start}};
  if ((end.integer || end.time_ms) && !is_past_the_end(end)) range.arguments.push_back(end);
  return TableChanges(context, ToTableName(call), range);
}

Reply Changes(const Call& call) {
  return call.RunQuery([&](Context& context) {
    std::vector<std::string> names = call.arguments.TextList("columns");
    for (std::string& name : names) name = QuoteName(name);
    return context.engine().Stream(
        Format("SELECT {} FROM ({}) WHERE {}", names.empty() ? "*" : Join(names, ", "),
               ChangesQuery(call, context),
               ToCondition(call, call.arguments.Object("where"), {}).sql.engine));
  });
}

}  // namespace

Calls ReadCalls() {
  return {{"open", Open},
          {"exists", Exists},
          {"definition", Definition},
          {"app_version", AppVersion},
          {"history", History},
          {"file_paths", FilePaths},
          {"partitions", Partitions},
          {"count", CountLiveRows},
          {"add_actions", AddActions},
          {"scan", Scan},
          {"plan_scan", PlanScan},
          {"run_scan", RunScanTask},
          {"changes", Changes}};
}

}  // namespace silt::python
