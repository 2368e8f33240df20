#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/time.h"
#include "cli/console.h"
#include "cli/signals.h"
#include "cli/subcommand.h"
#include "data/deletion_vector.h"
#include "log/history.h"
#include "session/state.h"
#include "statements/recovery/commit_rows.h"
#include "storage/path.h"

namespace silt {
namespace {

std::string Green(const std::string& text) { return Paint(Stream::kOutput, Colour::kGreen, text); }
std::string Red(const std::string& text) { return Paint(Stream::kOutput, Colour::kRed, text); }
std::string Yellow(const std::string& text) {
  return Paint(Stream::kOutput, Colour::kYellow, text);
}
std::string Dim(const std::string& text) { return Paint(Stream::kOutput, Colour::kDim, text); }

/// Empty for a commit that touches no file.
std::string ChangeLine(DeltaLog& log, const HistoryEntry& commit, const Actions& actions) {
  if (actions.adds.empty() && actions.removes.empty()) return "";
  std::vector<std::string> parts;
  if (const std::optional<CommitRows> rows = CountCommitRows(log, commit.version, actions)) {
    if (rows->added > 0) parts.push_back(Green("+" + Count(rows->added, "row")));
    if (rows->removed > 0) parts.push_back(Red("-" + Count(rows->removed, "row")));
    if (rows->updated > 0) parts.push_back(Yellow(Count(rows->updated, "row") + " updated"));
    if (parts.empty()) parts.emplace_back("no rows changed");
  } else {
    parts.emplace_back("rows not recorded");
  }
  std::vector<std::string> files;
  if (!actions.adds.empty()) files.push_back(Count(std::ssize(actions.adds), "file") + " added");
  if (!actions.removes.empty())
    files.push_back(Count(std::ssize(actions.removes), "file") + " removed");
  return Join(parts, ", ") + Dim(" (" + Join(files, ", ") + ")");
}

std::string DrawCommit(DeltaLog& log, const HistoryEntry& commit, const Actions& actions) {
  const CommitInfo& info = commit.info;
  std::string text = Format(
      "* {}  {}  {}{}\n", Yellow(Format("version {}", commit.version)),
      Paint(Stream::kOutput, Colour::kBold,
            info.operation.empty() ? "(no operation recorded)" : Escape(info.operation)),
      Dim(FormatTimeMs(commit.time_ms)), info.user_name ? Dim("  " + Escape(*info.user_name)) : "");
  if (const std::string changes = ChangeLine(log, commit, actions); !changes.empty()) {
    text += "|   " + changes + "\n";
  }
  StringMap details = info.parameters;
  if (info.user_metadata) details["userMetadata"] = *info.user_metadata;
  const std::optional<size_t> width = TerminalWidth(Stream::kOutput);
  for (const auto& [key, value] : details) {
    if (value.empty() || value == "[]" || value == "{}" || value == "null") continue;
    const std::string line = Escape(Format("|   {}: {}", key, value));
    text += (width ? Shorten(line, *width) : line) + "\n";
  }
  return text;
}

/// Finds out whether files that commits removed are still on storage.
class RemovedFiles {
 public:
  explicit RemovedFiles(const DeltaLog& log)
      : storage_(*log.runtime().storage), location_(log.location()) {}

  /// Whether the version before `actions` lacks a file.
  bool AnyGone(const Actions& actions) {
    return std::ranges::any_of(actions.removes, [&](const RemoveFile& file) {
      const std::optional<std::string> vector =
          file.deletion_vector ? DeletionVectorPath(location_, *file.deletion_vector)
                               : std::nullopt;
      return !Exists(ResolveLogPath(location_, file.path)) || (vector && !Exists(*vector));
    });
  }

 private:
  /// One listing costs far less than a request for each file.
  bool Exists(const std::string& path) {
    if (!listed_) {
      listed_.emplace();
      const auto enter = [](const std::string& folder) { return FileName(folder) != "_delta_log"; };
      for (FileInfo& file : storage_.ListTree(location_, enter))
        listed_->insert(std::move(file.path));
    }
    return listed_->contains(path) || storage_.Stat(path);
  }

  Storage& storage_;
  std::string location_;
  std::optional<std::set<std::string>> listed_;
};

void DrawLog(const Invocation& invocation) {
  if (invocation.format.value_or(OutputFormat::kTable) != OutputFormat::kTable) {
    throw UsageError("silt log has one format; for others, query table_history('TABLE') with -c");
  }
  const std::optional<int64_t> limit = invocation.Number("--limit", 1);
  const Session session(invocation.session);
  const std::shared_ptr<DeltaLog> log = session.state().OpenLog(invocation.Table("TABLE"));
  log->Latest();
  const Version earliest = EarliestVersion(*log);
  RemovedFiles removed(*log);
  bool travel_ended = false;
  for (const HistoryEntry& commit : ReadHistory(*log, limit)) {
    ThrowIfStopRequested();
    const Actions actions = log->ReadCommit(commit.version);
    std::string text = DrawCommit(*log, commit, actions);
    if (!travel_ended && (commit.version <= earliest || removed.AnyGone(actions))) {
      travel_ended = true;
      const std::string reason =
          commit.version == 0 ? "the table was created"
          : commit.version <= earliest
              ? "the log before it was cleaned up"
              : Format("files of version {} were deleted, as VACUUM does", commit.version - 1);
      const std::string line = Format("time travel ends at version {}: {}", commit.version, reason);
      text += "+-- " + (commit.version == 0 ? line : Red(line)) + "\n";
    }
    PrintOutput(text + (commit.version > 0 ? "|\n" : ""));
  }
}

}  // namespace

Subcommand LogSubcommand() {
  return {.name = "log",
          .summary = "Show a table's history, newest first, and where time travel ends",
          .arguments = {{"TABLE", "", "A table's name, or a path or URL (with a slash)"},
                        {"--limit", "N", "Show only the newest N versions"}},
          .examples =
              "Examples:\n"
              "  silt log api_logs\n"
              "  silt log s3://bucket/events --limit 20",
          .run = DrawLog};
}

}  // namespace silt
