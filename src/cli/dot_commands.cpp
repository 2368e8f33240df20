#include "cli/dot_commands.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>

#include <algorithm>
#include <array>

#include "base/arrow_status.h"
#include "base/format.h"
#include "base/time.h"
#include "cli/console.h"
#include "cli/signals.h"
#include "cli/subcommand.h"
#include "protocol/json.h"
#include "session/state.h"
#include "storage/path.h"

namespace silt {
namespace {

struct DotCommand {
  std::string_view name;
  std::string_view argument;
  std::string_view help;
};

constexpr auto kCommands = std::to_array<DotCommand>({
    {".format", "table|csv|json", "Choose how results are shown"},
    {".help", "", "Show this help"},
    {".ls", "PATH", "List the files in a folder on any store, or in a table's"},
    {".quit", "", "Leave; so does Ctrl-D"},
    {".rows", "N|all", "Show at most this many rows of a table"},
    {".timer", "on|off", "Show how long each statement takes"},
});

constexpr std::string_view kSqlHelp = R"(
Statements end with a semicolon. Tab completes, Ctrl-R searches, Ctrl-C cancels.

  SHOW TABLES;
  CREATE TABLE logs AS SELECT * FROM 'logs.jsonl';
  SELECT * FROM delta.`/data/events` LIMIT 10;
  DESCRIBE HISTORY logs;
  SELECT count(*) FROM logs VERSION AS OF 0;
  SELECT * FROM table_diff('logs', 1, 2);
  REVERT TABLE logs VERSION 2 DRY RUN;
  RESTORE TABLE logs TO VERSION AS OF 0;
  DESCRIBE STORAGE logs;
  VACUUM logs DRY RUN;
)";

void PrintHelp() {
  std::string text;
  for (const DotCommand& command : kCommands) {
    text += Format("{:<24}{}\n", Format("{} {}", command.name, command.argument), command.help);
  }
  PrintOutput(text + std::string(kSqlHelp));
}

/// A table's name wins over a folder of that name.
std::string FolderOf(std::string_view argument, Session::State& state) {
  try {
    const TableName table = ParseTableArgument(argument);
    return table.is_path ? NormalizeLocation(table.name) : state.OpenLog(table)->location();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kInvalidInput) throw;
    return NormalizeLocation(argument);
  }
}

Result ListFiles(std::string_view argument, Session::State& state) {
  const std::string folder = FolderOf(argument, state);
  std::vector<FileInfo> files = state.runtime().storage->ListTree(
      folder, [](const std::string&) { return !StopRequested(); });
  ThrowIfStopRequested();
  std::erase_if(files, [](const FileInfo& file) { return file.is_folder; });
  if (files.empty())
    throw Error(ErrorKind::kNotFound, Format("there are no files in '{}'", folder));
  std::ranges::sort(files, {}, &FileInfo::path);

  const auto time_type = arrow::timestamp(arrow::TimeUnit::MILLI, state.settings().time_zone);
  arrow::StringBuilder paths;
  arrow::Int64Builder sizes;
  arrow::TimestampBuilder times(time_type, arrow::default_memory_pool());
  for (const FileInfo& file : files) {
    const std::string_view path = RelativeTo(folder, file.path).value_or(file.path);
    Check(paths.Append(IsUtf8(path) ? std::string(path) : Escape(path)));
    Check(sizes.Append(file.size_bytes));
    Check(times.Append(FloorDivide(file.modified_ms, 1000) * 1000));
  }
  const auto schema =
      arrow::schema({arrow::field("path", arrow::utf8()), arrow::field("bytes", arrow::int64()),
                     arrow::field("modified", time_type)});
  const Batch batch = arrow::RecordBatch::Make(
      schema, std::ssize(files),
      {Unwrap(paths.Finish()), Unwrap(sizes.Finish()), Unwrap(times.Finish())});
  return {.rows = Unwrap(arrow::RecordBatchReader::Make({batch}))};
}

/// False if the command is not a setting, or the argument is wrong.
bool ChangeSetting(std::string_view name, std::string_view argument, ShellSettings& settings) {
  const std::optional<OutputFormat> format = ParseOutputFormat(argument);
  const std::optional<int64_t> number = ParseNumber<int64_t>(argument);
  if (name == ".format" && format) {
    settings.print.format = *format;
  } else if (name == ".rows" && (number > 0 || argument == "all")) {
    settings.print.row_limit = number;
  } else if (name == ".timer" && (argument == "on" || argument == "off")) {
    settings.timing = argument == "on";
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> DotCommandNames() {
  std::vector<std::string> names;
  names.reserve(kCommands.size());
  for (const DotCommand& command : kCommands) names.emplace_back(command.name);
  return names;
}

Result RunDotCommand(std::string_view line, Session& session, ShellSettings& settings) {
  line = Trim(line);
  if (line.ends_with(';')) line.remove_suffix(1);
  const std::string_view name = line.substr(0, line.find_first_of(" \t"));
  const std::string_view argument = Trim(line.substr(name.size()));
  if (name == ".ls" && !argument.empty()) return ListFiles(argument, session.state());
  if (name == ".help") {
    PrintHelp();
  } else if (name == ".quit" || name == ".exit") {
    settings.quit = true;
  } else if (!ChangeSetting(name, argument, settings)) {
    const auto* command = std::ranges::find(kCommands, name, &DotCommand::name);
    if (command == kCommands.end()) {
      throw Error(ErrorKind::kInvalidInput, Format("there is no command '{}'", name),
                  "Type .help for a list");
    }
    throw Error(ErrorKind::kInvalidInput, Format("{} takes {}", name, command->argument));
  }
  return {};
}

}  // namespace silt
