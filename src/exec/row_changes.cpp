#include "exec/row_changes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/type.h>

#include <set>

#include "base/arrow_status.h"
#include "base/format.h"
#include "engine/quote.h"
#include "exec/rows.h"
#include "protocol/arrow_schema.h"
#include "protocol/column_names.h"
#include "txn/rebase.h"

namespace silt {
namespace {

bool StartsWith(const ColumnPath& path, const ColumnPath& prefix) {
  return path.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), path.begin());
}

/// A condition on kFileColumn and kRowColumn that selects the rows that are gone from `files`.
std::string IsGone(Engine& engine, const RowDelta& delta,
                   const std::map<std::string, FileIndex>& files) {
  std::vector<std::string> whole;
  arrow::Int64Builder rows;
  for (const RowDelta::Gone& gone : delta.gone) {
    const auto file = files.find(gone.file.path);
    if (file == files.end()) continue;
    if (!gone.rows) whole.push_back(std::to_string(file->second));
    for (const uint64_t row : gone.rows.value_or(RowSet())) {
      Check(rows.Append((int64_t{file->second} << kPositionBits) + static_cast<int64_t>(row)));
    }
  }
  std::vector<std::string> parts;
  if (!whole.empty()) parts.push_back(Format("{} IN ({})", kFileColumn, Join(whole, ", ")));
  if (const int64_t count = rows.length(); count > 0) {
    const Batch listed = arrow::RecordBatch::Make(ToArrowSchema({LongColumn("row")}), count,
                                                  {Unwrap(rows.Finish())});
    parts.push_back(Format("{} * {} + {} IN (FROM {})", kFileColumn, int64_t{1} << kPositionBits,
                           kRowColumn, engine.Bind(ToScan(listed))));
  }
  return parts.empty() ? "false" : Join(parts, " OR ");
}

/// Stops a join at the first row that it gives twice. To finish it could take quadratic time.
struct RepeatFinder {
  void See(std::span<const int64_t> files, std::span<const int64_t> rows) {
    for (size_t i = 0; i < rows.size(); ++i) {
      std::vector<bool>& file = seen[files[i]];
      if (std::ssize(file) <= rows[i]) file.resize((rows[i] * 2) + 1);
      if (file[rows[i]]) {
        repeated = Format("{} = {} AND {} = {}", kFileColumn, files[i], kRowColumn, rows[i]);
        throw Error(ErrorKind::kInvalidInput, "a row was found twice");
      }
      file[rows[i]] = true;
    }
  }

  std::vector<std::vector<bool>> seen;  ///< By file and position.
  std::optional<std::string> repeated;
};

}  // namespace

ColumnPath Unqualified(const Schema& schema, const std::string& alias, ColumnPath written) {
  if (written.size() > 1 && EqualsIgnoreCase(written[0], alias) &&
      (FindField(schema, written[1]) || FindField(schema, written) == nullptr)) {
    written.erase(written.begin());
  }
  return SpelledAsIn(schema, std::move(written));
}

RowChanges::RowChanges(Context& context, Transaction& transaction, TableScan scan,
                       std::string alias, const std::vector<ChangeClause>& clauses)
    : context_(context),
      transaction_(transaction),
      scan_(std::move(scan)),
      alias_(std::move(alias)),
      clauses_(clauses),
      assigned_(AssignedColumns()),
      clause_rows_(clauses.size()) {
  StartRound(scan_.files);
}

void RowChanges::StartRound(FileList files) {
  scan_.files = files;
  rounds_.push_back({std::move(files), context_.engine().Bind(scan_)});
  rules_.emplace(context_.engine(), transaction_.table());
  written_ = rules_->WithDependents(assigned_);
  editor_.emplace(transaction_.write_context(), written_,
                  /*follows_edits=*/!transaction_.staged().change_files.empty());
  clause_deletes_.clear();
}

std::string RowChanges::target() const {
  return Format("{} AS {}", rounds_.back().relation, QuoteName(alias_));
}

std::string RowChanges::GoneRows(const RowDelta& delta) const {
  std::vector<AddFile> files;
  std::map<std::string, FileIndex> indexes;
  for (const RowDelta::Gone& gone : delta.gone) {
    indexes[gone.file.path] = files.size();
    files.push_back(gone.file);
  }
  TableScan scan = scan_;
  scan.files = FileList(files);
  Engine& engine = context_.engine();
  return Format("(FROM {} WHERE {}) AS {}", engine.Bind(std::move(scan)),
                IsGone(engine, delta, indexes), QuoteName(alias_));
}

bool RowChanges::Follow(const RowDelta& delta) {
  Engine& engine = context_.engine();
  for (Round& round : rounds_) {
    const auto concerns_round = [&](const RowDelta::Gone& gone) {
      return gone.was_changed && round.touched.contains(gone.file.path);
    };
    if (std::ranges::none_of(delta.gone, concerns_round)) continue;
    for (const std::vector<Literal>& row : engine.Fetch(Format(
             "SELECT __silt$clause, count(*) FROM {} WHERE __silt$clause >= 0 AND ({}) GROUP BY 1",
             round.found, IsGone(engine, delta, round.touched)))) {
      clause_rows_.at(std::get<int64_t>(row[0])) -= std::get<int64_t>(row[1]);
    }
    for (const RowDelta::Gone& gone : delta.gone) {
      if (!gone.rows) round.touched.erase(gone.file.path);
    }
  }
  StartRound(FileList(delta.added));
  return !delta.added.empty();
}

std::vector<size_t> RowChanges::AssignedColumns() const {
  const Schema& schema = transaction_.table().schema();
  std::set<size_t> columns;
  for (const ChangeClause& clause : clauses_) {
    std::vector<ColumnPath> paths;
    for (const Assignment& assignment : clause.assignments) {
      const ColumnPath path = Unqualified(schema, alias_, assignment.column);
      const auto refuse = [&](std::string_view why) {
        return Error(ErrorKind::kInvalidInput, Format("cannot set '{}': {}", Join(path, "."), why));
      };
      if (RequireField(schema, path).identity()) throw refuse("it is an identity column");
      for (ColumnPath parent(path.begin(), path.end() - 1); !parent.empty(); parent.pop_back()) {
        if (RequireField(schema, parent).type.id != TypeId::kStruct) {
          throw refuse("only the fields of a struct can be set on their own");
        }
      }
      for (const ColumnPath& other : paths) {
        if (StartsWith(path, other) || StartsWith(other, path)) throw refuse("it is set twice");
      }
      paths.push_back(path);
      columns.insert(FindField(schema, path[0]).value());
    }
  }
  return {columns.begin(), columns.end()};
}

std::vector<std::string> RowChanges::AssignedNames() const {
  std::vector<std::string> names;
  names.reserve(assigned_.size());
  for (const size_t column : assigned_) names.push_back(transaction_.table().schema()[column].name);
  return names;
}

std::string RowChanges::NewValue(const Field& field, const ColumnPath& path,
                                 const std::string& old_value,
                                 const std::vector<Assignment>& assignments) {
  const Schema& schema = transaction_.table().schema();
  const auto assignment = std::ranges::find_if(
      assignments, [&](const Assignment& candidate) { return StartsWith(candidate.column, path); });
  if (assignment == assignments.end()) return old_value;
  if (assignment->column.size() == path.size()) {
    Field named = field;
    named.name = Join(path, ".");
    if (assignment->value) return context_.engine().Assign(assignment->value->engine, named);
    return context_.engine().Assign(
        path.size() == 1 ? rules_->DefaultFor(FindField(schema, path[0]).value()) : "NULL", named);
  }
  std::vector<std::string> fields;
  for (const Field& child : field.type.children) {
    ColumnPath child_path = path;
    child_path.push_back(child.name);
    const std::string old_child =
        Format("struct_extract({}, {})", old_value, QuoteString(child.name));
    fields.push_back(QuoteName(child.name) +
                     " := " + NewValue(child, child_path, old_child, assignments));
  }
  return Format("struct_pack({})", Join(fields, ", "));
}

// One struct for the clause's number and all its values, so that its condition is evaluated once.
std::string RowChanges::ClauseResult(const ChangeClause& clause) {
  const Schema& schema = transaction_.table().schema();
  std::vector<Assignment> assignments = clause.assignments;
  for (Assignment& assignment : assignments) {
    assignment.column = Unqualified(schema, alias_, assignment.column);
  }
  std::vector<std::string> fields = {Format("__silt$clause := {}", clause_deletes_.size())};
  clause_deletes_.push_back(clause.deletes);
  for (const size_t position : assigned_) {
    const Field& column = schema[position];
    const std::string name = QuoteName(column.name);
    fields.push_back(name + " := " +
                     (clause.deletes ? context_.engine().Assign("NULL", column)
                                     : NewValue(column, {column.name},
                                                QuoteName(alias_) + "." + name, assignments)));
    if (!rules_->IsGenerated(position)) continue;
    const bool given = std::ranges::any_of(assignments, [&](const Assignment& assignment) {
      return assignment.value && StartsWith(assignment.column, {column.name});
    });
    fields.push_back(Format("{} := {}", RowRules::GivenFlag(position), given));
  }
  return Format("struct_pack({})", Join(fields, ", "));
}

void RowChanges::CheckWholeStructs(const ChangeSource& source) const {
  const Schema& schema = transaction_.table().schema();
  for (const ChangeClause& clause : source.clauses) {
    for (const Assignment& assignment : clause.assignments) {
      const ColumnPath path = Unqualified(schema, alias_, assignment.column);
      if (!assignment.value) continue;
      CheckNoFieldIsMissing(context_.engine(), assignment.value->engine, source.from,
                            {Join(path, "."), RequireField(schema, path).type});
    }
  }
}

void RowChanges::Find(const ChangeSource& source) {
  if (!source.allows_missing_fields && rounds_.size() == 1) CheckWholeStructs(source);
  const Schema& schema = transaction_.table().schema();
  std::string cases;
  std::vector<std::string> updating = {"-1"};
  for (const ChangeClause& clause : source.clauses) {
    if (!clause.deletes) updating.push_back(std::to_string(clause_deletes_.size()));
    cases += Format("WHEN ({}) THEN {} ", clause.condition.value_or("true"), ClauseResult(clause));
  }
  if (cases.empty()) {
    cases = Format("WHEN false THEN {} ", ClauseResult({.deletes = true}));
    clause_deletes_.pop_back();
  }
  const auto repeats = std::make_shared<RepeatFinder>();
  std::string row = Format("{}.{}", QuoteName(alias_), kRowColumn);
  if (source.on_repeat) {
    repeats->seen.resize(rounds_.back().files.size());
    row = context_.engine().Watch(alias_, std::bind_front(&RepeatFinder::See, repeats));
  }
  std::string columns =
      Format("{}.{}, {} AS {}, CAST({} AS BIGINT) AS __silt$key", QuoteName(alias_), kFileColumn,
             row, kRowColumn, source.key.value_or("NULL"));
  std::string kept =
      Format("{}, {}, __silt$key, __silt$clause, __silt$checked", kFileColumn, kRowColumn);
  for (size_t i = 0; i < schema.size(); ++i) {
    const std::string name = QuoteName(schema[i].name);
    if (!std::ranges::binary_search(assigned_, i)) columns += ", " + QuoteName(alias_) + "." + name;
    if (std::ranges::binary_search(written_, i)) kept += ", " + name;
  }
  const std::string updated = Format(
      "SELECT * EXCLUDE (__silt$change), __silt$change.* FROM "
      "(SELECT {}, CASE {}END AS __silt$change FROM {})",
      columns, cases, source.from);
  std::string query =
      Format("SELECT {} FROM ({})", kept,
             rules_->UpdateQuery(updated, assigned_,
                                 Format("__silt$clause IN ({})", Join(updating, ", "))));
  std::string& found = rounds_.back().found;
  if (!found.empty()) query += " UNION ALL SELECT * FROM " + found;
  try {
    // Apply sorts them if need be. A join and a sort in one query would each want all the memory.
    found = context_.engine().Materialize(query);
  } catch (const Error&) {
    if (repeats->repeated) source.on_repeat(*repeats->repeated);
    throw;
  }
}

std::optional<std::map<FileIndex, RowChanges::FileRows>> RowChanges::Tally(
    std::vector<int64_t>& clause_rows) const {
  const BatchReader rows = context_.engine().Stream(
      Format("SELECT {}, {}, __silt$clause FROM {}", kFileColumn, kRowColumn, found()),
      {LongColumn("file"), LongColumn("row"), LongColumn("clause")});
  std::map<FileIndex, FileRows> files;
  clause_rows = clause_rows_;
  std::pair<int64_t, int64_t> last = {-1, -1};
  while (const Batch batch = NextBatch(*rows)) {
    const arrow::Int64Array file(batch->column_data(0));
    const arrow::Int64Array row(batch->column_data(1));
    const arrow::Int64Array clause(batch->column_data(2));
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      const std::pair here = {file.Value(i), row.Value(i)};
      if (here < last) return std::nullopt;
      last = here;
      if (clause.IsNull(i)) continue;
      ++clause_rows[clause.Value(i)];
      FileRows& counts = files.try_emplace(files.end(), static_cast<FileIndex>(here.first))->second;
      ++(clause_deletes_[clause.Value(i)] ? counts.deleted : counts.updated);
    }
  }
  return files;
}

void RowChanges::Apply() {
  Round& round = rounds_.back();
  std::vector<int64_t> clause_rows;
  std::optional<std::map<FileIndex, FileRows>> tally = Tally(clause_rows);
  if (!tally) {
    round.found = context_.engine().Materialize(
        Format("FROM {} ORDER BY {}, {}", round.found, kFileColumn, kRowColumn));
    tally = Tally(clause_rows);
  }
  clause_rows_ = std::move(clause_rows);
  const std::vector<std::pair<FileIndex, FileRows>> files(tally.value().begin(), tally->end());
  for (const auto& [index, counts] : files) round.touched.emplace(round.files.path(index), index);

  std::vector<std::string> deleting = {"-1"};
  for (size_t i = 0; i < clause_deletes_.size(); ++i) {
    if (clause_deletes_[i]) deleting.push_back(std::to_string(i));
  }
  Schema shape = {LongColumn("row"), BoolColumn("deleted")};
  std::string columns = Format("{}, __silt$clause IN ({})", kRowColumn, Join(deleting, ", "));
  for (const size_t position : written_) {
    shape.push_back(transaction_.table().schema()[position]);
    columns += ", " + QuoteName(shape.back().name);
  }
  ParallelFor(files.size(), context_.resources().threads, [&](size_t i) {
    const auto& [index, counts] = files[i];
    const BatchReader changes = context_.engine().Stream(
        Format("SELECT {} FROM {} WHERE {} = {} AND __silt$clause IS NOT NULL", columns,
               round.found, kFileColumn, index),
        shape);
    editor_->Edit(round.files.Get(index), *changes, counts.updated, counts.deleted);
  });
}

int64_t RowChanges::Insert(const NewRows& rows, const std::function<void(const Batch&)>& on_batch) {
  return rules_->Insert(rows, [&](const Batch& batch) {
    editor_->Insert(batch);
    if (on_batch) on_batch(batch);
  });
}

void RowChanges::Stage() {
  FileEdits edits = editor_->Finish();
  rules_->StageIdentities(transaction_);
  transaction_.Remove(edits.removed);
  transaction_.Add(std::move(edits.added));
  transaction_.AddChangeFiles(std::move(edits.change_files));
}

void RowChanges::Run(const std::optional<std::string>& condition) {
  Find({target() + (condition ? " WHERE " + *condition : ""), clauses_});
  Apply();
  Stage();
}

}  // namespace silt
