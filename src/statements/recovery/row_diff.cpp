#include "statements/recovery/row_diff.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "data/data_reader.h"
#include "data/source_file.h"
#include "engine/quote.h"
#include "log/file_columns.h"
#include "protocol/schema_evolution.h"

namespace silt {
namespace {

constexpr const char* kIdColumn = "__silt$id";

bool ReadsFields(const TableDefinition& newer, const Schema& wanted, const TableDefinition& older,
                 const Schema& stored) {
  return std::ranges::all_of(wanted, [&](const Field& field) {
    const auto source = std::ranges::find_if(stored, [&](const Field& candidate) {
      return EqualsIgnoreCase(older.PhysicalName(candidate), newer.PhysicalName(field));
    });
    if (source == stored.end()) return true;
    const DataType& from = source->type;
    const DataType& to = field.type;
    return older.IsPartitionColumn(*source) == newer.IsPartitionColumn(field) &&
           (from.id == TypeId::kVoid || IsWidening(from, to) ||
            (from.id == to.id && from.precision == to.precision && from.scale == to.scale &&
             ReadsFields(newer, to.children, older, from.children)));
  });
}

/// A file with the deletion vector that shows some rows, and with the one that hides them.
struct VectorPair {
  AddFile showing;
  AddFile hiding;
};

ArrowScan RowsBetween(const Runtime& runtime, const SnapshotPtr& snapshot,
                      std::vector<VectorPair> all, bool tracked) {
  std::vector<size_t> columns = TrackedColumns(snapshot->table());
  if (!tracked) columns.resize(snapshot->table().schema().size());
  const auto schema = SchemaOfColumns(snapshot->table(), columns);
  const auto pairs = std::make_shared<const std::vector<VectorPair>>(std::move(all));
  const auto next_batch = [runtime, snapshot, pairs, tracked, next = size_t{0},
                           rows = BatchReader()]() mutable -> Batch {
    const TableDefinition& table = snapshot->table();
    while (true) {
      if (Batch batch = rows ? NextBatch(*rows) : nullptr) return batch;
      if (next == pairs->size()) return nullptr;
      const auto& [showing, hiding] = (*pairs)[next++];
      const RowSet wanted = ReadDeletedRows(*runtime.storage, table.location, hiding) -
                            ReadDeletedRows(*runtime.storage, table.location, showing);
      rows = wanted.isEmpty()
                 ? nullptr
                 : ReadDataFile(runtime, table, showing, {.rows = wanted, .tracked = tracked});
    }
  };
  return {schema, [schema, next_batch] { return MakeBatchReader(schema, next_batch); }};
}

}  // namespace

std::string KeyOf(const FileAction& file) { return PathKey(file.path); }

bool ReadsFilesOf(const TableDefinition& newer, const TableDefinition& older) {
  return newer.metadata.id == older.metadata.id &&
         newer.metadata.partition_columns.size() == older.metadata.partition_columns.size() &&
         // Files from before mapping by id have no ids to be matched by.
         (newer.properties.column_mapping != ColumnMapping::kId ||
          older.properties.column_mapping != ColumnMapping::kNone) &&
         // Turning column mapping off renames the columns in the files.
         (newer.properties.column_mapping != ColumnMapping::kNone ||
          older.properties.column_mapping == ColumnMapping::kNone) &&
         ReadsFields(newer, newer.schema(), older, older.schema());
}

RowDiff::RowDiff(Context& context, OpenTable table, bool tracked)
    : context_(context), table_(std::move(table)), tracked_(tracked) {
  for (const Field& column : table_.definition().schema()) {
    columns_.push_back(QuoteName(column.name));
  }
  if (tracked_) columns_.emplace_back(kIdColumn);
}

std::string RowDiff::Scan(const std::vector<AddFile>& files) const {
  return context_.engine().Bind(TableScan{.name = table_.name,
                                          .table = {table_.snapshot, &table_.definition()},
                                          .files = FileList(files)});
}

std::string RowDiff::SelectList() const {
  std::vector<std::string> list = columns_;
  if (tracked_) list.back() = Format("{} AS {}", kRowIdExpression, kIdColumn);
  return Join(list, ", ");
}

std::string RowDiff::Signed(const FileSwap& swap) const {
  const std::string names = Join(columns_, ", ");
  std::vector<std::string> parts;
  const auto add_side = [&](const std::vector<AddFile>& files, const std::vector<AddFile>& others,
                            int count) {
    std::map<std::string, const AddFile*> by_path;
    for (const AddFile& other : others) by_path[KeyOf(other)] = &other;
    std::vector<AddFile> whole;
    std::vector<VectorPair> pairs;
    for (const AddFile& file : files) {
      const auto other = by_path.find(KeyOf(file));
      if (other == by_path.end()) {
        whole.push_back(file);
      } else if (other->second->deletion_vector) {
        pairs.push_back({file, *other->second});
      }
    }
    parts.push_back(
        Format("SELECT {}, {} AS __silt$count FROM {}", SelectList(), count, Scan(whole)));
    if (pairs.empty()) return;
    const std::string rows = context_.engine().Bind(
        RowsBetween(context_.runtime(), table_.snapshot, std::move(pairs), tracked_));
    parts.push_back(Format("SELECT {0}, {1} FROM {2} AS __silt$rows({0})", names, count, rows));
  };
  add_side(swap.removed, swap.added, -1);
  add_side(swap.added, swap.removed, 1);
  return Join(parts, " UNION ALL ");
}

std::string RowDiff::Sum(const std::string& query) const {
  return Format(
      "SELECT * FROM (SELECT {0}, CAST(sum(__silt$count) AS BIGINT) AS __silt$count FROM ({1}) "
      "GROUP BY {0}) WHERE __silt$count <> 0",
      Join(columns_, ", "), query);
}

std::string RowDiff::Net(const FileSwap& swap) const {
  return swap.removed.empty() || swap.added.empty() ? Signed(swap) : Sum(Signed(swap));
}

std::string RowDiff::Repeated(const std::string& query) const {
  return Format(
      "SELECT {0}, CASE WHEN __silt$count < 0 THEN -1 ELSE 1 END AS __silt$count FROM "
      "(SELECT *, unnest(range(abs(__silt$count))) AS __silt$copy FROM ({1}))",
      Join(columns_, ", "), query);
}

}  // namespace silt
