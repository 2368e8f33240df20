#include <set>

#include "base/format.h"
#include "engine/quote.h"
#include "exec/row_changes.h"
#include "exec/rows.h"
#include "exec/scans.h"
#include "exec/whole_files.h"
#include "exec/write_rows.h"
#include "statements/statements.h"
#include "txn/rebase.h"

namespace silt {
namespace {

using Row = std::vector<std::optional<SqlText>>;

class InsertCommand {
 public:
  InsertCommand(Context& context, const Insert& statement)
      : context_(context),
        engine_(context.engine()),
        statement_(statement),
        table_(context.names().Open(statement.table)),
        transaction_(context.Begin(table_)),
        by_name_(statement.by_name || std::holds_alternative<InputPtr>(statement.rows)),
        evolves_(statement.schema_evolution || context.settings().schema_evolution) {}

  Outcome Run() {
    ReadPartitionClause();
    if (evolves_) Evolve();
    Operation operation{"WRITE", {{"mode", "Append"}, {"partitionBy", "[]"}}};
    const std::optional<SqlText> replaced = ReplacedRows();
    if (statement_.overwrite || replaced) operation.parameters["mode"] = "Overwrite";
    if (replaced) operation.parameters["predicate"] = ToJson(std::vector{replaced->written});

    if (replaced) {
      ReplaceWhere(*replaced);
    } else {
      AppendOrOverwrite();
    }
    int64_t deleted_rows = 0;
    const auto describe = [&] {
      operation.metrics = WriteMetrics(NewFiles(transaction_.staged()));
      if (!statement_.overwrite && !replaced) return operation;
      deleted_rows =
          changes_ ? changes_->RowsTaking(0) : CountRemovedRows(context_, table_, transaction_);
      operation.metrics.merge(EditMetrics(transaction_.staged(), inserted_rows_));
      operation.metrics["numDeletedRows"] = std::to_string(deleted_rows);
      return operation;
    };
    Outcome outcome = context_.CommitRowwise(transaction_, describe, redo_);
    outcome.messages.push_back(Format(
        "Inserted {}{}{}.", Count(inserted_rows_, "row"),
        deleted_rows > 0 ? Format(" in place of {}", deleted_rows) : "", outcome.AsVersion()));
    return outcome;
  }

 private:
  const Schema& schema() const { return transaction_.table().schema(); }

  void ReadPartitionClause() {
    for (const Insert::Partition& partition : statement_.partitions) {
      const Field& column = RequireField(schema(), {partition.column});
      if (!transaction_.table().IsPartitionColumn(column)) {
        throw Error(ErrorKind::kInvalidInput, Format("'{}' is no partition column", column.name),
                    "Use REPLACE WHERE for a condition on other columns");
      }
      if (partition.value) fixed_[FindField(schema(), column.name).value()] = *partition.value;
    }
  }

  /// The columns that `count` values in a row go to, in order.
  std::vector<std::string> TargetNames(size_t count) const {
    std::vector<std::string> names = statement_.columns;
    std::vector<std::string> not_computed;
    for (size_t i = 0; statement_.columns.empty() && i < schema().size(); ++i) {
      const Field& column = schema()[i];
      if (fixed_.contains(i)) continue;
      names.push_back(column.name);
      if (!column.identity() && !column.GetText(kGenerationKey))
        not_computed.push_back(column.name);
    }
    if (count == names.size()) return names;
    if (count == not_computed.size()) return not_computed;
    throw Error(ErrorKind::kSchemaMismatch,
                Format("{} given for {} ({})", Count(static_cast<int64_t>(count), "value"),
                       Count(std::ssize(names), "column"), Join(names, ", ")),
                "Give one value for each, list the columns, or use INSERT INTO t BY NAME");
  }

  void Evolve() {
    // The values in a column of VALUES need not share a type, unless it is to become the table's.
    if (!statement_.values.empty() && statement_.columns.empty() && !by_name_ &&
        !transaction_.table().properties.type_widening) {
      return;
    }
    Schema incoming = SchemaOfRows(context_, statement_.rows);
    if (!by_name_) {
      // Columns past the table's own keep their names, and are new. Those of VALUES have none.
      const bool may_add = statement_.columns.empty() && statement_.values.empty();
      const std::vector<std::string> names = TargetNames(
          may_add ? std::min(incoming.size(), schema().size() - fixed_.size()) : incoming.size());
      for (size_t i = 0; i < names.size(); ++i) incoming[i].name = names[i];
    }
    EvolveSchema(transaction_, incoming);
  }

  NewRows ByPosition(const std::string& query, const std::vector<std::string>& names) const {
    QueryShape shape;
    for (const std::string& name : names) shape.columns.push_back({name});
    NewRows rows = MatchByName(schema(), query, shape);
    rows.by_position = true;
    return rows;
  }

  // Each value is converted on its own: as one list, DuckDB would first give a column of 1 and
  // 2.5, or of 1 and 'x', one type. Rows go together if they have DEFAULT in the same places.
  std::vector<NewRows> FromValues() const {
    const std::vector<std::string> names = TargetNames(statement_.values[0].size());
    std::map<std::vector<std::string>, std::vector<std::string>> groups;
    for (const Row& row : statement_.values) {
      TargetNames(row.size());
      std::vector<std::string> given;
      std::vector<std::string> values;
      for (size_t i = 0; i < row.size(); ++i) {
        if (!row[i]) continue;
        given.push_back(names.at(i));
        values.push_back(engine_.Assign(row[i]->engine, RequireField(schema(), {names[i]}), true));
      }
      groups[given].push_back("(" + Join(values, ", ") + ")");
    }
    std::vector<NewRows> sources;
    for (const auto& [given, rows] : groups) {
      sources.push_back(ByPosition("VALUES " + Join(rows, ", "), given));
      if (given.empty()) sources.back().from = Format("range({})", rows.size());
      sources.back().assigned = true;
    }
    return sources;
  }

  std::vector<NewRows> Sources() const {
    std::vector<NewRows> sources;
    if (!statement_.values.empty() && !by_name_) {
      sources = FromValues();
    } else {
      const std::string query = context_.RowsOf(statement_.rows);
      const QueryShape shape = engine_.Describe(query);
      sources = {by_name_ ? MatchByName(schema(), query, shape)
                          : ByPosition(query, TargetNames(shape.columns.size()))};
    }
    for (NewRows& rows : sources) {
      for (const auto& [position, value] : fixed_) {
        if (rows.values[position]) {
          throw Error(ErrorKind::kSchemaMismatch,
                      Format("the column '{}' is given twice", schema()[position].name));
        }
        rows.values[position] = engine_.Assign(value.engine, schema()[position]);
      }
    }
    return sources;
  }

  bool IsDynamic() const {
    return context_.settings().dynamic_partition_overwrite &&
           !table_.definition().metadata.partition_columns.empty();
  }

  std::optional<SqlText> ReplacedRows() const {
    if (statement_.replace_where) return statement_.replace_where;
    if (!statement_.overwrite || fixed_.empty() || IsDynamic()) return std::nullopt;
    std::vector<std::string> engine;
    std::vector<std::string> written;
    for (const auto& [position, value] : fixed_) {
      const Field& column = schema()[position];
      std::string stored = engine_.Assign(value.engine, column);
      if (column.type.id == TypeId::kString && !column.type.padded)
        stored = Format("nullif({}, '')", stored);
      engine.push_back(Format("{} IS NOT DISTINCT FROM {}", QuoteName(column.name), stored));
      written.push_back(column.name + " = " + value.written);
    }
    return SqlText{Join(engine, " AND "), Join(written, " AND ")};
  }

  void Add(std::vector<AddFile> files) {
    inserted_rows_ = TotalRows(files);
    transaction_.Add(std::move(files));
  }

  void AppendOrOverwrite() {
    if (by_name_ && fixed_.empty()) {
      Add(WriteByName(context_, transaction_, statement_.rows));
    } else {
      RowRules rules(engine_, transaction_.table());
      Add(WriteRows(transaction_, rules, Sources()));
    }
    if (!statement_.overwrite) return;

    const Predicate overwritten =
        IsDynamic() ? PartitionsOf(transaction_.staged().adds) : Predicate();
    transaction_.RecordRowwiseRead(overwritten);
    const FileList& files = table_.snapshot->files();
    for (const FileIndex file :
         files.Select(table_.definition(), overwritten, files.AllIndexes())) {
      transaction_.Remove({files.Get(file)});
    }
    redo_ = [this](const RowDelta& delta) { transaction_.Remove(delta.added); };
  }

  Predicate PartitionsOf(const std::vector<AddFile>& files) const {
    const TableDefinition& table = transaction_.table();
    std::set<PartitionValues> partitions;
    for (const AddFile& file : files) partitions.insert(file.partition_values);
    Predicate any = Predicate::Or({});
    for (const PartitionValues& partition : partitions) {
      std::vector<Predicate> all;
      for (const std::string& name : table.metadata.partition_columns) {
        const Field& column = RequireField(schema(), {name});
        const Literal value =
            ParsePartitionValue(partition.at(table.PhysicalName(column)), column.type);
        all.push_back(IsNull(value) ? Predicate{Predicate::Op::kIsNull, {name}}
                                    : Predicate{Predicate::Op::kEqual, {name}, {value}});
      }
      any.children.push_back(Predicate::And(std::move(all)));
    }
    return any;
  }

  void ReplaceWhere(const SqlText& condition) {
    const auto require = [&](RowRules& rules) {
      rules.Require(Format("REPLACE WHERE {}", condition.written), condition.engine,
                    "Every new row must meet the condition");
    };
    const auto remove = [this, &condition](const FileList& files) {
      return RemovePartitions(context_, table_, transaction_, files, statement_.table.name,
                              condition.engine);
    };
    if (remove(table_.snapshot->files())) {
      RowRules rules(engine_, transaction_.table());
      require(rules);
      Add(WriteRows(transaction_, rules, Sources()));
      redo_ = [remove](const RowDelta& delta) { remove(FileList(delta.added)); };
      return;
    }
    const std::vector<ChangeClause> clauses = {{.deletes = true}};
    changes_.emplace(context_, transaction_, ScanRowwise(context_, table_, transaction_),
                     statement_.table.name, clauses);
    require(changes_->rules());
    const std::vector<NewRows> sources = Sources();
    changes_->Find({changes_->target() + " WHERE " + condition.engine, clauses});
    changes_->Apply();
    for (const NewRows& rows : sources) inserted_rows_ += changes_->Insert(rows);
    changes_->Stage();
    redo_ = [this, &condition](const RowDelta& delta) {
      if (changes_->Follow(delta)) changes_->Run(condition.engine);
    };
  }

  Context& context_;
  Engine& engine_;
  const Insert& statement_;
  const OpenTable table_;
  Transaction transaction_;
  const bool by_name_;
  const bool evolves_;
  std::map<size_t, SqlText> fixed_;  ///< The values of PARTITION (...), by column.
  int64_t inserted_rows_ = 0;
  /// Set if rows are replaced one by one. Otherwise whole files are.
  std::optional<RowChanges> changes_;
  /// Replaces, after a rebase, the rows that are new.
  std::function<void(const RowDelta&)> redo_ = [](const RowDelta&) {};
};

}  // namespace

Outcome Execute(Context& context, const Insert& statement) {
  return InsertCommand(context, statement).Run();
}

}  // namespace silt
