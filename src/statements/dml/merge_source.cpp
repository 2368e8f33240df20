#include "statements/dml/merge_source.h"

#include "base/format.h"
#include "engine/quote.h"
#include "exec/row_changes.h"

namespace silt {
namespace {

using Op = Predicate::Op;

/// Up to this many keys prune the target one by one; more, by their range.
constexpr int64_t kListedKeys = 200;

/// Whether a value's Literal means the same in the other type.
bool HaveSameLiterals(const DataType& left, const DataType& right) {
  if (left.is_integral() && right.is_integral()) return true;
  return left.id == right.id && left.id < TypeId::kVariant && left.id != TypeId::kVoid &&
         left.scale == right.scale && !left.padded && !right.padded;
}

}  // namespace

MergeSource::MergeSource(Engine& engine, const std::string& query, const std::string& alias)
    : engine_(engine), shape_(engine.Describe(query)) {
  for (const QueryShape::Column& column : shape_.columns) CheckNotReserved(column.name);
  const auto rows = std::make_shared<std::atomic<int64_t>>(0);
  table_ = {engine_.Materialize(
                Format("SELECT *, {} AS {} FROM ({})", engine_.Sequence(rows), kKeyColumn, query)),
            alias.empty() ? "__silt$source" : alias};
  rows_ = *rows;
}

std::string MergeSource::From(const std::string& filter) const {
  // DuckDB has stored each column of untyped NULLs as an INTEGER.
  std::vector<std::string> untyped;
  for (const QueryShape::Column& column : shape_.columns) {
    if (column.type == DataType()) untyped.push_back("NULL AS " + QuoteName(column.name));
  }
  return Format("(SELECT *{} FROM {} {}) AS {}",
                untyped.empty() ? "" : " REPLACE (" + Join(untyped, ", ") + ")", table_.name,
                filter, QuoteName(table_.alias));
}

std::string MergeSource::Column(std::string_view name) const {
  return QuoteName(table_.alias) + "." + QuoteName(name);
}

std::optional<Field> MergeSource::Find(const ColumnPath& path) const {
  Schema schema;
  for (const QueryShape::Column& column : shape_.columns) {
    if (column.type) schema.push_back({column.name, *column.type});
  }
  const Field* field = FindField(schema, path);
  return field != nullptr ? std::optional(*field) : std::nullopt;
}

void MergeSource::CheckUnambiguous(const std::string& expression,
                                   const std::vector<ScopeTable>& scope) const {
  if (std::ranges::none_of(shape_.columns, &QueryShape::Column::is_repeated)) return;
  std::vector<ScopeTable> all = {table_};
  all.insert(all.end(), scope.begin(), scope.end());
  const Analysis analysis = engine_.Analyze(expression, all);
  for (const size_t position : analysis.columns[0]) {
    if (position >= shape_.columns.size() || !shape_.columns[position].is_repeated) continue;
    throw Error(ErrorKind::kInvalidInput,
                Format("the source has two columns named '{}'", shape_.columns[position].name),
                "Rename one with AS");
  }
}

Predicate MergeSource::Matchable(const std::vector<MergeEquality>& equalities,
                                 const ScopeTable& target, const Schema& schema) const {
  std::vector<Predicate> all;
  for (const MergeEquality& equality : equalities) {
    if (equality.column.size() > 1 && EqualsIgnoreCase(equality.column[0], table_.alias)) continue;
    const ColumnPath path = Unqualified(schema, target.alias, equality.column);
    const Field* column = FindField(schema, path);
    if (column == nullptr) continue;
    const Analysis value = engine_.Analyze(equality.value.engine, {target, table_});
    if (!value.columns[0].empty() || value.is_volatile || !value.type ||
        !HaveSameLiterals(*value.type, column->type)) {
      continue;
    }
    const std::optional<Predicate> known = KeyValues(equality.value.engine, path);
    if (!known) continue;
    all.push_back(equality.null_safe ? Predicate::Or({*known, {Op::kIsNull, path}}) : *known);
  }
  return Predicate::And(std::move(all));
}

std::optional<Predicate> MergeSource::KeyValues(const std::string& value,
                                                const ColumnPath& path) const {
  const bool listed = rows_ <= kListedKeys;
  Predicate in{Op::kIn, path};
  try {
    for (const std::vector<Literal>& row : engine_.Fetch(
             Format("SELECT {} FROM (SELECT ({}) FROM {}) AS __silt$keys(k) WHERE k IS NOT NULL",
                    listed ? "DISTINCT k" : "min(k), max(k)", value, From()))) {
      std::ranges::copy_if(row, std::back_inserter(in.values), std::not_fn(IsNull));
    }
  } catch (const Error& error) {
    // Another part of the condition may keep the join from the rows on which this one fails.
    if (error.kind() != ErrorKind::kInvalidInput) throw;
    return std::nullopt;
  }
  if (in.values.empty()) return Predicate::Or({});
  if (listed) return in;
  return Predicate::And(
      {{Op::kGreaterOrEqual, path, {in.values[0]}}, {Op::kLessOrEqual, path, {in.values[1]}}});
}

}  // namespace silt
