#include <fnmatch.h>

#include "base/format.h"
#include "base/resources.h"
#include "exec/rows.h"
#include "statements/statements.h"
#include "storage/path.h"
#include "txn/readable_versions.h"

// The statements that work on the warehouse's names alone.
namespace silt {
namespace {

[[noreturn]] void ThrowNoSuchSchema(const Catalog& catalog, const std::string& name) {
  throw Error(ErrorKind::kNotFound,
              Format("the warehouse '{}' has no schema '{}'", catalog.location(), name),
              "SHOW SCHEMAS lists those that it has");
}

bool MatchesAny(const std::string& patterns, const std::string& name) {
  return std::ranges::any_of(Split(ToLower(patterns), '|'), [&](const std::string& pattern) {
    return fnmatch(std::string(Trim(pattern)).c_str(), name.c_str(), 0) == 0;
  });
}

std::string FilesAndSize(const DeletedFiles& deleted) {
  return Format("{} ({})", Count(deleted.files, "file"), FormatBytes(deleted.size_bytes));
}

std::string DropMessage(const std::string& name, const CatalogEntry& table,
                        const DeletedFiles& deleted) {
  if (!table.managed) return Format("Dropped {}; its files stay in {}.", name, table.location);
  return Format("Dropped {} and deleted its files: {} in {}.", name, FilesAndSize(deleted),
                table.location);
}

/// How many files of the latest version lie in one of `dropped`, by its position there.
std::map<size_t, int64_t> BorrowedFiles(DeltaLog& log, const std::vector<CatalogEntry>& dropped) {
  const SnapshotPtr snapshot = log.Latest();
  const FileList& files = snapshot->files();
  std::map<size_t, int64_t> counts;
  for (FileIndex index = 0; index < files.size(); ++index) {
    if (LiesBelow(log.location(), ResolveLogPath(log.location(), files.path(index)))) continue;
    for (const std::string& path : StoragePathsOf(log.location(), files.Get(index))) {
      for (size_t i = 0; i < dropped.size(); ++i) {
        if (dropped[i].managed && RelativeTo(dropped[i].location, path)) ++counts[i];
      }
    }
  }
  return counts;
}

/// Nothing records a clone at its source, so this reads the file list of every table.
void WarnOfBrokenClones(Context& context, const std::vector<CatalogEntry>& dropped,
                        Outcome& outcome) {
  if (std::ranges::none_of(dropped, &CatalogEntry::managed)) return;
  const Catalog& catalog = context.environment().catalog();
  const auto name = [](const CatalogEntry& table) { return table.schema + "." + table.name; };
  // The drop has happened, so nothing here may fail it.
  const auto attempt = [&](const std::string& what, const std::function<void()>& look) {
    try {
      if (!*context.resources().interrupted) look();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) return;
      outcome.messages.push_back(Format("Warning: could not tell whether {} needed the files: {}",
                                        what, error.context().cause));
    }
  };
  attempt("another table", [&] {
    for (const std::string& schema : catalog.ListSchemas()) {
      for (const CatalogEntry& table : catalog.ListTables(schema)) {
        attempt(name(table), [&] {
          DeltaLog log(context.runtime(), table.location);
          for (const auto [source, count] : BorrowedFiles(log, dropped)) {
            outcome.messages.push_back(
                Format("Warning: the shallow clone {} needs {} of {}, and can no longer be read.",
                       name(table), Count(count, "file"), name(dropped[source])));
          }
        });
      }
    }
  });
}

/// A message for each.
Outcome DropTables(const Catalog& catalog, const std::vector<CatalogEntry>& tables) {
  constexpr int kDropsAtOnce = 16;  // On a remote store, each mostly waits.
  Outcome outcome;
  outcome.messages.resize(tables.size());
  // A name that points to a managed table would keep that from being dropped.
  for (const bool managed : {false, true}) {
    ParallelFor(tables.size(), kDropsAtOnce, [&](size_t i) {
      const CatalogEntry& table = tables[i];
      if (table.managed != managed) return;
      outcome.messages[i] =
          DropMessage(table.schema + "." + table.name, table, catalog.DropTable(table));
    });
  }
  return outcome;
}

}  // namespace

Outcome Execute(Context& context, const CreateSchema& statement) {
  // In a query, each of these before a dot already means something else.
  for (const std::string_view reserved :
       {"csv", "delta", "information_schema", "json", "memory", "parquet", "system", "temp"}) {
    if (!EqualsIgnoreCase(statement.name, reserved)) continue;
    throw Error(ErrorKind::kInvalidInput, Format("the schema name '{}' is reserved", reserved),
                "Choose another");
  }
  if (!context.environment().catalog().CreateSchema(statement.name) && !statement.if_not_exists) {
    throw Error(ErrorKind::kAlreadyExists, Format("the schema '{}' exists", statement.name),
                "Use CREATE SCHEMA IF NOT EXISTS");
  }
  return {};
}

Outcome Execute(Context& context, const DropSchema& statement) {
  const Catalog& catalog = context.environment().catalog();
  if (!catalog.HasSchema(statement.name)) {
    if (statement.if_exists) return {};
    ThrowNoSuchSchema(catalog, statement.name);
  }
  std::vector<CatalogEntry> tables;
  if (statement.cascade && !EqualsIgnoreCase(statement.name, kDefaultSchema)) {
    tables = catalog.ListTables(statement.name);
  }
  Outcome outcome = DropTables(catalog, tables);
  catalog.DropSchema(statement.name);
  WarnOfBrokenClones(context, tables, outcome);
  return outcome;
}

Outcome Execute(Context& context, const UseSchema& statement) {
  Environment& session = context.environment();
  if (!session.catalog().HasSchema(statement.name)) {
    ThrowNoSuchSchema(session.catalog(), statement.name);
  }
  Settings settings = session.settings();
  settings.schema = ToLower(statement.name);
  session.set_settings(std::move(settings));
  return {};
}

Outcome Execute(Context& context, const ShowSchemas& /*statement*/) {
  std::vector<std::vector<Cell>> rows;
  for (std::string& name : context.environment().catalog().ListSchemas()) {
    rows.push_back({std::move(name)});
  }
  return {{.rows = ToReader(MakeRows({TextColumn("namespace")}, rows))}};
}

Outcome Execute(Context& context, const ShowTables& statement) {
  std::vector<std::vector<Cell>> rows;
  for (const CatalogEntry& table : context.environment().catalog().ListTables(
           context.names().SchemaOf({.schema = statement.schema}))) {
    if (statement.like && !MatchesAny(*statement.like, table.name)) continue;
    rows.push_back({table.schema, table.name, false});
  }
  const Schema schema = {TextColumn("namespace"), TextColumn("tableName"),
                         BoolColumn("isTemporary")};
  return {{.rows = ToReader(MakeRows(schema, rows))}};
}

Outcome Execute(Context& context, const DropTable& statement) {
  const TableName& table = statement.table;
  if (table.is_path) {
    throw Error(ErrorKind::kInvalidInput,
                {.table = DisplayName(table),
                 .cause = "DROP TABLE takes a name of the warehouse, and never deletes a path",
                 .remedy = "Delete the folder yourself if that is meant"});
  }
  const Catalog& catalog = context.environment().catalog();
  const std::optional<CatalogEntry> entry =
      catalog.FindTable(context.names().SchemaOf(table), table.name);
  if (!entry) {
    if (const auto deleted = catalog.FinishDrop(context.names().SchemaOf(table), table.name)) {
      return {{.messages = {Format("Finished an earlier drop of {}, and deleted {}.",
                                   DisplayName(table), FilesAndSize(*deleted))}}};
    }
    if (statement.if_exists) return {};
  }
  context.names().CheckNotHidden(table);
  if (!entry) context.names().ThrowNoSuchTable(table);
  Outcome outcome;
  outcome.messages.push_back(DropMessage(DisplayName(table), *entry, catalog.DropTable(*entry)));
  WarnOfBrokenClones(context, {*entry}, outcome);
  return outcome;
}

}  // namespace silt
