#include "engine/quote.h"
#include "protocol/schema_text.h"
#include "python/arguments.h"
#include "session/state.h"
#include "silt/table.h"
#include "sql/parser.h"
#include "statements/ddl/convert.h"
#include "statements/dml/merge_all.h"
#include "statements/dml/save.h"
#include "statements/maintain/optimize.h"
#include "statements/maintain/upkeep.h"
#include "statements/statements.h"
#include "table/declared_schema.h"

// Each builds the statement that SQL would, and runs it.
namespace silt::python {
namespace {

StatementOptions ToOptions(const Call& call) {
  const Arguments commit = call.arguments.Object("commit");
  StatementOptions options{.settings = call.session->settings()};
  options.commit.user_metadata = commit.OptionalText("user_metadata");
  options.commit.custom_info = commit.TextMap("custom_metadata");
  options.commit.checkpoint = !commit.Flag("no_checkpoint");
  if (commit.Has("clean_up_log")) options.commit.clean_up_log = commit.Flag("clean_up_log");
  for (const Arguments& batch : commit.Objects("app_transactions")) {
    options.app_transactions.push_back({batch.Text("app_id"), batch.Number("version").value_or(0)});
  }
  if (call.arguments.Flag("from_snapshot")) options.base = call.snapshot;
  const std::optional<int64_t> retries = commit.Number("max_commit_retries");
  if (retries) options.commit.max_retries = *retries;
  // The caller may have decided on the write by what it read, so a conflict is the caller's to see.
  if (retries || options.base || !options.app_transactions.empty()) {
    options.settings->conflict_retries = 0;
  }
  options.target_file_bytes = call.arguments.Number("target_file_size");
  return options;
}

InputPtr DataOf(const Call& call) {
  return std::make_shared<Input>(ToInput(call, call.arguments.Object("data")));
}

/// With the table as it then is.
Reply ToReply(const Call& call, const Outcome& outcome) {
  const StringMap metrics = ToMetrics({outcome.metrics.begin(), outcome.metrics.end()});
  const SnapshotPtr snapshot =
      outcome.committed ? outcome.committed : call.session->OpenLog(ToTableName(call))->Latest();
  return {JsonObject()
              .Number("version", snapshot->version())
              .Text("location", snapshot->table().location)
              .Text("id", snapshot->table().metadata.id)
              .TextMap("metrics", metrics)
              .TextList("messages", outcome.messages),
          snapshot};
}

Reply Change(const Call& call, const Command& command) {
  return ToReply(call, call.Run(command, ToOptions(call)));
}

template <typename Kind>
Reply RunStatement(const Call& call, const Kind& statement) {
  return Change(call, [&](Context& context) { return Execute(context, statement); });
}

std::optional<SqlText> Expression(const Arguments& given, const std::string& key) {
  if (!given.Has(key)) return std::nullopt;
  return ParseStandardExpression(given.Text(key));
}

/// A column's exact name, else a path with dots and backticks.
ColumnPath ToColumnPath(const Call& call, const std::string& text) {
  if (FindField(call.snapshot->table().schema(), text)) return {text};
  const auto paths = ParseColumnList(text);
  return paths && paths->size() == 1 ? paths->front() : ColumnPath{text};
}

std::vector<Assignment> ToAssignments(const Call& call, const Arguments& given) {
  std::vector<Assignment> assignments;
  for (const Arguments& update : given.Objects("updates")) {
    assignments.push_back({ToColumnPath(call, update.Text("column")), ToExpression(call, update)});
  }
  return assignments;
}

template <typename Enum>
Enum Choose(const std::string& name, const std::map<std::string, Enum>& choices) {
  return choices.at(name);
}

Save ToSave(const Call& call) {
  const Arguments& given = call.arguments;
  Save save{.table = ToTableName(call),
            .mode = Choose<Save::Mode>(given.Text("mode"), {{"error", Save::Mode::kError},
                                                            {"append", Save::Mode::kAppend},
                                                            {"overwrite", Save::Mode::kOverwrite},
                                                            {"ignore", Save::Mode::kIgnore}}),
            .columns = Choose<Save::Columns>(given.OptionalText("schema_mode").value_or(""),
                                             {{"", Save::Columns::kKeep},
                                              {"merge", Save::Columns::kMerge},
                                              {"overwrite", Save::Columns::kReplace}}),
            .name = given.OptionalText("name"),
            .description = given.OptionalText("description"),
            .properties = given.TextMap("configuration"),
            .replace_where = Expression(given, "predicate")};
  if (given.Has("partition_by")) save.partition_by = given.TextList("partition_by");
  if (given.Has("schema")) save.schema = ParseSchema(given.Text("schema"));
  if (given.Has("data")) {
    save.schema = ToDeltaSchema(*call.Stream(given.Object("data"))->schema());
    save.rows = DataOf(call);
  }
  return save;
}

Reply SaveRows(const Call& call) { return RunStatement(call, ToSave(call)); }

Reply Convert(const Call& call) {
  const Arguments& given = call.arguments;
  const ConvertToDelta statement{.path = given.Text("location"),
                                 .statistics = given.Flag("collect_stats"),
                                 .partition_by = ParseSchema(given.Text("partition_by"))};
  Metadata metadata{.name = given.OptionalText("name"),
                    .description = given.OptionalText("description")};
  for (const auto& [key, value] : given.TextMap("configuration")) {
    SetProperty(metadata.configuration, key, value);
  }
  return Change(call, [&](Context& context) { return RunConvert(context, statement, metadata); });
}

Reply UpdateRows(const Call& call) {
  return RunStatement(call, Update{.table = ToTableName(call),
                                   .assignments = ToAssignments(call, call.arguments),
                                   .condition = Expression(call.arguments, "predicate")});
}

Reply DeleteRows(const Call& call) {
  return RunStatement(call, Delete{.table = ToTableName(call),
                                   .condition = Expression(call.arguments, "predicate")});
}

Reply MergeRows(const Call& call) {
  using When = MergeClause::When;
  using Action = MergeClause::Action;
  const Arguments& given = call.arguments;
  Merge merge{.table = ToTableName(call),
              .alias = given.OptionalText("target_alias").value_or(""),
              .schema_evolution = given.Flag("merge_schema"),
              .source = DataOf(call),
              .source_alias = given.OptionalText("source_alias").value_or("")};
  ParseMergeCondition(given.Text("predicate"), merge);
  const Schema source = ToDeltaSchema(*call.Stream(given.Object("data"))->schema());
  for (const Arguments& entry : given.Objects("clauses")) {
    merge.clauses.push_back(
        {.when = Choose<When>(entry.Text("when"),
                              {{"matched", When::kMatched},
                               {"not_matched", When::kNotMatched},
                               {"not_matched_by_source", When::kNotMatchedBySource}}),
         .action = Choose<Action>(entry.Text("action"), {{"update", Action::kUpdate},
                                                         {"delete", Action::kDelete},
                                                         {"insert", Action::kInsert}}),
         .condition = Expression(entry, "predicate"),
         .star = entry.Has("except_cols"),
         .except = entry.TextList("except_cols"),
         .assignments = ToAssignments(call, entry)});
  }
  LimitStarsToSource(merge, call.snapshot->table().schema(), source);
  return RunStatement(call, merge);
}

Reply RestoreVersion(const Call& call) {
  const std::optional<int64_t> time_ms = call.arguments.Number("time_ms");
  const std::string value = time_ms ? QuoteValue(*time_ms * 1000, {.id = TypeId::kTimestamp})
                                    : std::to_string(call.arguments.Number("version").value());
  return RunStatement(call, Restore{ToTableName(call), {time_ms.has_value(), {value, value}}});
}

/// With "paths": the files that the statement lists.
template <typename Kind>
Reply RunListingFiles(const Call& call, const Kind& statement, const StatementOptions& options) {
  const Outcome outcome =
      call.Run([&](Context& context) { return Execute(context, statement); }, options);
  Reply reply = ToReply(call, outcome);
  reply.values.TextList("paths", ListedFiles(outcome, call.snapshot->table().location));
  return reply;
}

Reply VacuumFiles(const Call& call) {
  const Arguments& given = call.arguments;
  StatementOptions options = ToOptions(call);
  options.settings->retention_check = given.Flag("enforce_retention_duration");
  return RunListingFiles(call,
                         Vacuum{.table = ToTableName(call),
                                .lite = !given.Flag("full"),
                                .retain_hours = given.Real("retention_hours"),
                                .dry_run = given.Flag("dry_run")},
                         options);
}

Reply RepairTable(const Call& call) {
  return RunListingFiles(call, Repair{ToTableName(call), call.arguments.Flag("dry_run")},
                         ToOptions(call));
}

std::string JsonNumbers(const std::vector<int64_t>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const int64_t number : numbers) texts.push_back(std::to_string(number));
  return JsonArray(texts);
}

Reply OptimizeFiles(const Call& call) {
  const Arguments& given = call.arguments;
  Optimize statement{.table = ToTableName(call)};
  if (given.Has("prune")) {
    statement.condition =
        ToCondition(call, given.Object("prune"), call.snapshot->table().schema()).sql;
  }
  for (const std::string& column : given.TextList("columns")) {
    statement.zorder_by.push_back(ToColumnPath(call, column));
  }
  StatementOptions options = ToOptions(call);
  if (const auto threads = given.Number("max_concurrent_tasks")) {
    options.settings->threads = static_cast<int>(std::clamp<int64_t>(*threads, 1, kMostThreads));
  }
  const Outcome outcome = call.Run(
      [&](Context& context) {
        return RunOptimize(context, statement, given.Number("target_size"));
      },
      options);
  Reply reply = ToReply(call, outcome);
  if (outcome.committed) {
    const RewrittenFiles files =
        DescribeRewrite(*call.session->OpenLog(statement.table), outcome.committed->version());
    reply.values.Raw("added", JsonNumbers(files.added_bytes))
        .Raw("removed", JsonNumbers(files.removed_bytes))
        .Number("partitions", files.partitions);
  }
  return reply;
}

decltype(AlterTable::change) ToAlteration(const Call& call) {
  const Arguments& given = call.arguments;
  if (given.Has("fields")) {
    AlterTable::AddColumns change;
    for (Field& field : ParseSchema(given.Text("fields"))) {
      change.columns.push_back({.field = std::move(field)});
    }
    return change;
  }
  if (given.Has("constraints")) {
    AlterTable::AddConstraints change;
    for (const auto& [name, condition] : given.TextMap("constraints")) {
      change.constraints.push_back({name, ParseStandardExpression(condition)});
    }
    return change;
  }
  if (given.Has("drop_constraint")) {
    return AlterTable::DropConstraint{given.Text("drop_constraint"), given.Flag("if_exists")};
  }
  if (given.Has("nullable")) {
    return AlterTable::AlterColumn{.column = ToColumnPath(call, given.Text("nullable")),
                                   .nullable = true};
  }
  if (given.Has("properties")) return AlterTable::SetProperties{given.TextMap("properties")};
  return AlterTable::SetComment{given.Text("description")};
}

Reply Alter(const Call& call) {
  const Arguments& given = call.arguments;
  if (given.Has("name"))
    return RunStatement(call, SetTableName{ToTableName(call), given.Text("name")});
  if (given.Has("column")) {
    return RunStatement(
        call, SetColumnMetadata{ToTableName(call), ToColumnPath(call, given.Text("column")),
                                given.TextMap("metadata")});
  }
  return RunStatement(call, AlterTable{ToTableName(call), ToAlteration(call)});
}

Reply MaintainTheLog(const Call& call) {
  using Work = MaintainLog::Work;
  const MaintainLog statement{
      ToTableName(call), call.arguments.Flag("checkpoint") ? Work::kCheckpoint : Work::kCleanUp};
  call.Run([&](Context& context) { return Execute(context, statement); }, {});
  return {};
}

/// With the "text" that `work` returns.
Reply RunForText(const Call& call,
                 const std::function<std::optional<std::string>(Context&)>& work) {
  Reply reply;
  call.Run(
      [&](Context& context) {
        reply.values.OptionalText("text", work(context));
        return Outcome();
      },
      ToOptions(call));
  return reply;
}

Reply PlanWrite(const Call& call) {
  return RunForText(call, [&](Context& context) { return PlanSave(context, ToSave(call)); });
}

Reply RunWrite(const Call& call) {
  return RunForText(call, [&](Context& context) {
    return RunAppendTask(context, call.arguments.Text("task"), *DataOf(call));
  });
}

Reply CommitWrite(const Call& call) {
  const Arguments& given = call.arguments;
  StatementOptions options = ToOptions(call);
  // The files are written, so running this again would meet the same conflict.
  options.settings->conflict_retries = 0;
  const auto commit = [&](Context& context) {
    return CommitSave(context, given.Text("task"), given.TextList("results"),
                      given.Flag("overwrite"));
  };
  return ToReply(call, call.Run(commit, options));
}

TableOptions ToTableOptions(const Call& call) {
  return {.storage_options = call.arguments.TextMap("storage_options")};
}

Table OpenCoreTable(const Call& call) {
  return Table::Open(call.arguments.Text("location"), ToTableOptions(call));
}

Reply PlanCompact(const Call& call) {
  return {JsonObject().TextList(
      "tasks", OpenCoreTable(call).Latest().PlanCompaction(call.arguments.Number("target_size")))};
}

Reply RunCompact(const Call& call) {
  return {
      JsonObject().Text("text", RunCompaction(call.arguments.Text("task"), ToTableOptions(call)))};
}

Reply CommitCompact(const Call& call) {
  CommitResult result = OpenCoreTable(call).CommitCompaction(call.arguments.TextList("results"));
  for (std::string& warning : result.warnings) warning.insert(0, "Warning: ");
  return {JsonObject().Number("version", result.version).TextList("messages", result.warnings)};
}

}  // namespace

Calls WriteCalls() {
  return {{"save", SaveRows},
          {"convert", Convert},
          {"update", UpdateRows},
          {"delete", DeleteRows},
          {"merge", MergeRows},
          {"restore", RestoreVersion},
          {"vacuum", VacuumFiles},
          {"repair", RepairTable},
          {"optimize", OptimizeFiles},
          {"alter", Alter},
          {"maintain_log", MaintainTheLog},
          {"plan_write", PlanWrite},
          {"run_write", RunWrite},
          {"commit_write", CommitWrite},
          {"plan_compaction", PlanCompact},
          {"run_compaction", RunCompact},
          {"commit_compaction", CommitCompact}};
}

}  // namespace silt::python
