#include "statements/dml/merge_clauses.h"

#include "base/format.h"
#include "engine/quote.h"
#include "exec/row_changes.h"
#include "exec/write_rows.h"
#include "protocol/column_names.h"

namespace silt {
namespace {

using When = MergeClause::When;

/// A schema of one column, with the field `path` of type `type` in it.
Field Nest(const Schema& schema, const ColumnPath& path, const DataType& type) {
  Field field{path.back(), type};
  for (ColumnPath parent(path.begin(), path.end() - 1); !parent.empty(); parent.pop_back()) {
    const Field* existing = FindField(schema, parent);
    field = {existing != nullptr ? existing->name : parent.back(), DataType::Struct({field})};
  }
  return field;
}

/// The struct `value`, of type `given`, completed by the fields that only `old_value` has. Empty if
/// there is none. The elements of arrays and maps have no counterpart to take them from.
std::optional<std::string> KeepingOtherFields(const std::string& value, const DataType& given,
                                              const std::string& old_value, const DataType& type) {
  if (given.id != TypeId::kStruct || type.id != TypeId::kStruct) return std::nullopt;
  const auto extract = [](const std::string& whole, const Field& field) {
    return Format("struct_extract({}, {})", whole, QuoteString(field.name));
  };
  std::vector<std::string> fields;
  bool keeps_any = false;
  for (const Field& field : type.children) {
    std::optional<std::string> kept = extract(old_value, field);
    std::string plain;
    const std::optional<size_t> position = FindField(given.children, field.name);
    if (position && !NamesAnother(given.children[*position].name, field, type.children, nullptr)) {
      plain = extract(value, given.children[*position]);
      kept = KeepingOtherFields(plain, given.children[*position].type, *kept, field.type);
    }
    keeps_any = keeps_any || kept;
    fields.push_back(QuoteName(field.name) + " := " + kept.value_or(plain));
  }
  if (!keeps_any) return std::nullopt;
  return Format("CASE WHEN {} IS NOT NULL OR {} IS NOT NULL THEN struct_pack({}) END", value,
                old_value, Join(fields, ", "));
}

class ClauseResolver {
 public:
  ClauseResolver(Engine& engine, Transaction& transaction, const ScopeTable& target,
                 const MergeSource& source, bool evolves)
      : engine_(engine),
        transaction_(transaction),
        target_(target),
        source_(source),
        evolves_(evolves) {}

  /// Spells out `*`, and the columns of an INSERT that lists none.
  void Complete(MergeClause& clause) const {
    if (clause.star) return ExpandStar(clause);
    std::vector<Assignment>& assignments = clause.assignments;
    if (assignments.empty() || !assignments[0].column.empty()) return;
    if (assignments.size() != schema().size()) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("INSERT gives {} for {}", Count(std::ssize(assignments), "value"),
                         Count(std::ssize(schema()), "column")),
                  "List the columns");
    }
    for (size_t i = 0; i < assignments.size(); ++i) assignments[i].column = {schema()[i].name};
  }

  void CheckUnambiguous(const MergeClause& clause) const {
    if (clause.when == When::kNotMatchedBySource) return;
    const auto scope =
        clause.when == When::kMatched ? std::vector{target_} : std::vector<ScopeTable>();
    if (clause.condition) source_.CheckUnambiguous(clause.condition->engine, scope);
    for (const Assignment& assignment : clause.assignments) {
      if (assignment.value) source_.CheckUnambiguous(assignment.value->engine, scope);
    }
  }

  /// As in Spark, an assigned field follows the source's field of the same name. A part of a struct
  /// that has no such namesake follows its value.
  void Evolve(const MergeClause& clause) const {
    if (clause.when == When::kNotMatchedBySource) return;
    for (const Assignment& assignment : clause.assignments) {
      if (!assignment.value) continue;
      ColumnPath path = Unqualified(schema(), target_.alias, assignment.column);
      if (const std::optional<Field> namesake = source_.Find(path)) {
        if (FindField(schema(), path) == nullptr) path.back() = namesake->name;
        EvolveSchema(transaction_, {Nest(schema(), path, namesake->type)});
      } else if (FindField(schema(), path[0])) {
        EvolveToValue(clause, path, assignment.value->engine);
      } else {
        // Throws for a source column of a type that Delta lacks. A misspelt name fails later.
        for (const QueryShape::Column& column : source_.shape().columns) {
          if (EqualsIgnoreCase(column.name, path[0])) QueryShape{{column}}.ToSchema();
        }
      }
    }
  }

  /// Makes UPDATE SET * leave the fields of a struct that the source lacks, as it leaves columns.
  void KeepTargetOnlyFields(MergeClause& clause) const {
    if (!clause.star || clause.when != When::kMatched) return;
    for (Assignment& assignment : clause.assignments) {
      const Field& column = RequireField(schema(), assignment.column);
      std::string& value = assignment.value->engine;
      value =
          KeepingOtherFields(value, source_.Find(assignment.column).value_or(Field()).type,
                             QuoteName(target_.alias) + "." + QuoteName(column.name), column.type)
              .value_or(value);
    }
  }

 private:
  const Schema& schema() const { return transaction_.table().schema(); }

  bool Contains(const std::vector<std::string>& names, const std::string& name) const {
    return std::ranges::any_of(names, [&](const std::string& other) {
      return EqualsIgnoreCase(other, name) &&
             FindField(schema(), other) == FindField(schema(), name);
    });
  }

  void ExpandStar(MergeClause& clause) const {
    std::vector<std::string> given;
    for (const QueryShape::Column& column : source_.shape().columns) {
      given.push_back(column.name);
      if (Contains(clause.except, column.name)) continue;
      if (!evolves_ && !FindField(schema(), column.name)) continue;
      const std::string value = source_.Column(column.name);
      clause.assignments.push_back({{column.name}, SqlText{value, value}});
    }
    for (const std::string& name : clause.except) {
      if (!Contains(given, name)) RequireField(schema(), {name});
    }
    for (const Field& column : schema()) {
      if (evolves_ || Contains(given, column.name) || Contains(clause.except, column.name) ||
          column.identity() || column.GetText(kGenerationKey)) {
        continue;
      }
      throw Error(
          ErrorKind::kSchemaMismatch,
          Format("* needs every column of the table, but the source has no '{}'", column.name),
          "Add it to the source, list the columns, or use MERGE WITH SCHEMA EVOLUTION");
    }
  }

  void EvolveToValue(const MergeClause& clause, const ColumnPath& path,
                     const std::string& value) const {
    const Field* field = FindField(schema(), path);
    if (field != nullptr && field->type.id != TypeId::kVoid && !field->type.is_nested()) return;
    if (clause.when == When::kMatched &&
        !engine_.Analyze(value, {target_, source_.table()}).columns[0].empty()) {
      return;
    }
    const Schema given =
        engine_.Describe(Format("SELECT ({}) FROM {}", value, source_.From())).ToSchema();
    EvolveSchema(transaction_, {Nest(schema(), path, given[0].type)});
  }

  Engine& engine_;
  Transaction& transaction_;
  const ScopeTable& target_;
  const MergeSource& source_;
  bool evolves_;
};

}  // namespace

std::vector<MergeClause> ResolveClauses(Engine& engine, Transaction& transaction,
                                        const ScopeTable& target, const MergeSource& source,
                                        std::vector<MergeClause> clauses, bool evolves) {
  const ClauseResolver resolver(engine, transaction, target, source, evolves);
  for (MergeClause& clause : clauses) {
    resolver.Complete(clause);
    resolver.CheckUnambiguous(clause);
  }
  if (!evolves) return clauses;
  for (const MergeClause& clause : clauses) resolver.Evolve(clause);
  for (MergeClause& clause : clauses) resolver.KeepTargetOnlyFields(clause);
  return clauses;
}

}  // namespace silt
