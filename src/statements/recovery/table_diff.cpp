#include <algorithm>

#include "base/format.h"
#include "engine/quote.h"
#include "exec/past_files.h"
#include "exec/scans.h"
#include "protocol/schema_evolution.h"
#include "statements/recovery/row_diff.h"
#include "statements/statements.h"

namespace silt {
namespace {

/// Whether a value is the same as `to`, or else fails to convert.
bool KeepsValues(const DataType& from, const DataType& to) {
  if (from.id == TypeId::kVoid || IsWidening(from, to) ||
      (from.is_integral() && to.is_integral())) {
    return true;
  }
  return from.id == to.id && from.scale <= to.scale &&
         std::ranges::all_of(to.children, [&](const Field& child) {
           const auto old = FindField(from.children, child.name);
           return !old || KeepsValues(from.children[*old].type, child.type);
         });
}

/// Whether a column was dropped and another added under its name.
bool ReusesName(const TableDefinition& later, const TableDefinition& earlier) {
  return std::ranges::any_of(later.schema(), [&](const Field& column) {
    return FindField(earlier.schema(), column.name) &&
           std::ranges::none_of(earlier.schema(), [&](const Field& old) {
             return EqualsIgnoreCase(earlier.PhysicalName(old), later.PhysicalName(column));
           });
  });
}

/// All rows of `version`, in the columns of `schema` by name.
std::string RowsByName(Context& context, const OpenTable& table, const SnapshotPtr& version,
                       const Schema& schema, int count) {
  Engine& engine = context.engine();
  std::vector<std::string> values;
  for (const Field& column : schema) {
    const std::string name = QuoteName(column.name);
    const Field* old = FindField(version->table().schema(), ColumnPath{column.name});
    if (old != nullptr && !KeepsValues(old->type, column.type)) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("column '{}' went from {} to {}, so its values cannot be compared",
                         column.name, TypeName(old->type), TypeName(column.type)),
                  "Query both with VERSION AS OF, and join them");
    }
    values.push_back(
        Format("{} AS {}", engine.Assign(old != nullptr ? name : "NULL", column), name));
  }
  return Format("SELECT {}, {} AS __silt$count FROM {}", Join(values, ", "), count,
                engine.Bind(ScanVersion(table.name, table.log, version)));
}

/// `table` is at the later of the two versions.
std::string NetRows(Context& context, const OpenTable& table, const RowDiff& diff,
                    const SnapshotPtr& from, const SnapshotPtr& to) {
  const TableDefinition& later = table.definition();
  const TableDefinition& earlier = (from == table.snapshot ? to : from)->table();
  if (!ReadsFilesOf(later, earlier) || ReusesName(later, earlier)) {
    return diff.Sum(RowsByName(context, table, from, later.schema(), -1) + " UNION ALL " +
                    RowsByName(context, table, to, later.schema(), 1));
  }
  const FileSwap swap = {FilesOnlyIn(*from, *to), FilesOnlyIn(*to, *from)};
  CheckFilesExist(table, from->version(), swap.removed);
  CheckFilesExist(table, to->version(), swap.added);
  return diff.Net(swap);
}

std::vector<std::string> KeyColumns(const Schema& schema, const Argument& key) {
  std::vector<std::string> names = key.list.value_or(std::vector<std::string>());
  if (!key.list && key.text) names = {*key.text};
  if (names.empty()) {
    throw Error(ErrorKind::kInvalidInput, "the key of table_diff must name columns",
                "Write key => ['id']");
  }
  for (std::string& name : names) name = QuoteName(RequireField(schema, {name}).name);
  return names;
}

/// A key that several removed or added rows share pairs none of them, as any pair would be a guess.
std::string PairByKey(const Schema& schema, const std::string& columns, const std::string& rows,
                      const std::string& key) {
  std::vector<std::string> changed;
  for (const Field& column : schema) {
    changed.push_back(
        Format("CASE WHEN first_value({0}) OVER __silt$key IS DISTINCT FROM "
               "last_value({0}) OVER __silt$key THEN {1} END",
               QuoteName(column.name), QuoteString(column.name)));
  }
  return Format(
      "SELECT {0}, CASE WHEN __silt$count < 0 AND __silt$paired THEN 'update_preimage' "
      "WHEN __silt$paired THEN 'update_postimage' WHEN __silt$count < 0 THEN 'delete' "
      "ELSE 'insert' END AS _change_type, CASE WHEN __silt$paired THEN "
      "list_filter(__silt$changed, lambda silt_x: silt_x IS NOT NULL) END AS _changed_columns "
      "FROM (SELECT *, count(*) OVER __silt$key = 2 AND first_value(__silt$count) OVER __silt$key "
      "< last_value(__silt$count) OVER __silt$key AS __silt$paired, [{1}] AS __silt$changed "
      "FROM ({2}) WINDOW __silt$key AS (PARTITION BY {3} ORDER BY __silt$count "
      "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) ORDER BY {3}, __silt$count",
      columns, Join(changed, ", "), rows, key);
}

}  // namespace

std::string TableDiff(Context& context, const TableName& name, const FunctionCall& call) {
  if (call.arguments.size() != 3) {
    throw Error(ErrorKind::kInvalidInput, "table_diff takes a table and two versions or times",
                "Write table_diff('orders', 3, 5), or table_diff('orders', 3, 5, key => ['id'])");
  }
  OpenTable table{DisplayName(name), context.names().OpenLog(name)};
  const auto at = [&](const Argument& when) {
    return SnapshotAt(*table.log, {when.time_ms.has_value(), when});
  };
  const SnapshotPtr from = at(call.arguments[1]);
  const SnapshotPtr to = at(call.arguments[2]);
  table.snapshot = from->version() > to->version() ? from : to;
  const RowDiff diff(context, table, /*tracked=*/false);
  const std::string columns = Join(diff.columns(), ", ");
  const std::string rows = diff.Repeated(NetRows(context, table, diff, from, to));
  if (const auto key = call.named.find("key"); key != call.named.end()) {
    const Schema& schema = table.definition().schema();
    return PairByKey(schema, columns, rows, Join(KeyColumns(schema, key->second), ", "));
  }
  return Format(
      "SELECT {}, CASE WHEN __silt$count < 0 THEN 'delete' ELSE 'insert' END AS _change_type "
      "FROM ({})",
      columns, rows);
}

}  // namespace silt
