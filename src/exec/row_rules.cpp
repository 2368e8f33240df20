#include "exec/row_rules.h"

#include <set>

#include "base/format.h"
#include "data/data_writer.h"
#include "engine/quote.h"
#include "sql/stored_expression.h"

namespace silt {
namespace {

constexpr size_t kShownColumns = 12;
constexpr int kShownCharacters = 120;

bool HasInvariant(const Field& field) {
  return field.invariant() || std::ranges::any_of(field.type.children, HasInvariant);
}

/// An expression for "id = 7, status = 99": the leading columns, and `wanted`.
std::string RowText(const Schema& schema, const std::vector<ColumnPath>& wanted) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < schema.size(); ++i) {
    const Field& field = schema[i];
    const bool is_wanted = std::ranges::any_of(
        wanted, [&](const ColumnPath& path) { return EqualsIgnoreCase(path[0], field.name); });
    if (!is_wanted && (i >= kShownColumns || field.type.id >= TypeId::kVariant)) continue;
    const std::string name = QuoteName(field.name);
    std::string text = field.type.id == TypeId::kBinary ? "hex(" + name + ")" : name;
    // A cast that means something else in Spark would warn.
    if (field.type.is_nested()) text = "cast_to_type(" + name + ", '')";
    parts.push_back(Format("{} || coalesce(left({}, {}), 'NULL')",
                           QuoteString(Format("{}{} = ", parts.empty() ? "" : ", ", field.name)),
                           text, kShownCharacters));
  }
  return parts.empty() ? "''" : Join(parts, " || ");
}

bool HasStruct(const DataType& type) {
  return type.id == TypeId::kStruct || std::ranges::any_of(type.children, HasStruct, &Field::type);
}

void CheckHasAllFields(const DataType& given, const Field& field) {
  const Schema& fields = field.type.children;
  if (given.id != field.type.id) return;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::optional<size_t> position = FindField(given.children, fields[i].name);
    if (!position && given.children.size() < fields.size()) {
      throw Error(
          ErrorKind::kSchemaMismatch,
          Format("the value for '{}' has no field '{}'", field.name, fields[i].name),
          "Give every field, set the fields one by one, or use MERGE WITH SCHEMA EVOLUTION");
    }
    CheckHasAllFields(given.children[position.value_or(i)].type,
                      {field.name + "." + fields[i].name, fields[i].type});
  }
}

int64_t IdentityValue(__int128 value, const Field& column) {
  if (value != static_cast<int64_t>(value)) {
    throw Error(ErrorKind::kConstraintViolation,
                Format("the identity column '{}' has run out of values", column.name));
  }
  return static_cast<int64_t>(value);
}

/// The first value of the sequence past the high-water mark, which need not lie on it.
int64_t NextIdentity(const Field& column) {
  const IdentitySpec spec = column.identity().value();
  if (!spec.high_water_mark) return spec.start;
  const __int128 distance = static_cast<__int128>(*spec.high_water_mark) - spec.start;
  if (distance != 0 && (distance < 0) != (spec.step < 0)) return spec.start;
  return IdentityValue(spec.start + (((distance / spec.step) + 1) * spec.step), column);
}

}  // namespace

std::string QuotePath(const ColumnPath& path) {
  std::string text = QuoteName(path[0]);
  for (size_t i = 1; i < path.size(); ++i) {
    text = Format("struct_extract({}, {})", text, QuoteString(path[i]));
  }
  return text;
}

NewRows MatchByName(const Schema& schema, const std::string& query, const QueryShape& shape) {
  NewRows rows{.values = std::vector<std::optional<std::string>>(schema.size())};
  std::vector<std::string> aliases;
  for (const QueryShape::Column& column : shape.columns) {
    const std::optional<size_t> position = FindField(schema, column.name);
    if (!position) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("the rows have a column '{}' that the table lacks", column.name),
                  "Leave it out, add it with ALTER TABLE ... ADD COLUMN, or write WITH SCHEMA "
                  "EVOLUTION (in Python, schema_mode='merge')");
    }
    if (rows.values[*position]) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("the column '{}' is given twice", column.name));
    }
    aliases.push_back(Format("__silt${}", aliases.size()));
    rows.values[*position] = aliases.back();
  }
  rows.from = Format("({}) AS __silt$rows({})", query, Join(aliases, ", "));
  return rows;
}

void CheckNotReserved(const std::string& name) {
  if (!ToLower(name).starts_with(kReservedPrefix)) return;
  throw Error(
      ErrorKind::kUnsupported,
      Format("the name '{}' starts with '{}', which silt keeps for itself", name, kReservedPrefix),
      "Rename the column");
}

void CheckNoFieldIsMissing(Engine& engine, const std::string& value, const std::string& from,
                           const Field& field) {
  if (!HasStruct(field.type)) return;
  const QueryShape given = engine.Describe(Format("SELECT ({}) FROM {}", value, from));
  CheckHasAllFields(given.columns[0].type.value_or(field.type), field);
}

RowRules::RowRules(Engine& engine, const TableDefinition& table)
    : engine_(engine), schema_(table.schema()) {
  for (const auto& [name, condition] : table.properties.constraints) {
    const StoredExpression check = ReadStoredExpression(condition, schema_);
    checks_.push_back({Format("the CHECK constraint {} ({})", name, condition), check.engine,
                       "Correct the row, or drop the constraint; a result of NULL fails it too",
                       check.columns});
  }
  AddInvariants(schema_, {});
  for (size_t i = 0; i < schema_.size(); ++i) {
    const Field& column = schema_[i];
    CheckNotReserved(column.name);
    if (table.IsPartitionColumn(column) && column.type.id == TypeId::kString &&
        !column.type.padded) {
      text_partitions_.insert(i);
    }
    if (const std::optional<std::string> text = column.GetText(kGenerationKey)) {
      StoredExpression stored = ReadStoredExpression(*text, schema_);
      Generated& generated = generated_[i];
      generated.expression = AsStored(i, engine_.Assign(stored.engine, column));
      for (const ColumnPath& path : stored.columns) {
        generated.sources.push_back(FindField(schema_, path[0]).value());
      }
      stored.columns.push_back({column.name});
      generated.matches = {
          Format("the generated column {} ({})", column.name, *text),
          Format("{} IS NOT DISTINCT FROM {}", QuoteName(column.name), generated.expression),
          "Leave the column out, or write DEFAULT for it", stored.columns};
    } else if (const std::optional<IdentitySpec> identity = column.identity()) {
      identities_[i] = {NextIdentity(column), identity->step,
                        std::make_shared<std::atomic<int64_t>>(0)};
    }
  }
}

std::string RowRules::AsStored(size_t column, const std::string& value) const {
  return text_partitions_.contains(column) ? Format("nullif({}, '')", value) : value;
}

void RowRules::AddInvariants(const Schema& fields, const ColumnPath& parent) {
  for (const Field& field : fields) {
    ColumnPath path = parent;
    path.push_back(field.name);
    if (const std::optional<std::string> condition = field.invariant()) {
      const StoredExpression check = ReadStoredExpression(*condition, schema_);
      checks_.push_back({Format("the invariant of {} ({})", Join(path, "."), *condition),
                         check.engine, "Correct the row", check.columns});
    }
    if (field.type.id == TypeId::kStruct) AddInvariants(field.type.children, path);
  }
}

bool RowRules::HasNone(const TableDefinition& table) {
  return table.properties.constraints.empty() &&
         std::ranges::none_of(table.schema(), [](const Field& column) {
           return column.GetText(kGenerationKey) || column.identity() || HasInvariant(column);
         });
}

void RowRules::Require(std::string description, std::string condition, std::string remedy) {
  checks_.push_back({std::move(description), std::move(condition), std::move(remedy)});
}

// In a projection and not a filter, which the optimizer could move to rows that never get here.
std::string RowRules::CheckExpression(const std::vector<Check>& checks) const {
  std::vector<std::string> parts;
  parts.reserve(checks.size());
  for (const Check& check : checks) {
    parts.push_back(
        Engine::FailIf(ErrorKind::kConstraintViolation,
                       Format("CASE WHEN ({}) THEN NULL ELSE {} || {} || ')' END", check.condition,
                              QuoteString(check.description + " is violated by the row ("),
                              RowText(schema_, check.columns)),
                       check.remedy));
  }
  return parts.empty() ? "true" : Join(parts, " AND ");
}

std::string RowRules::DefaultFor(size_t column) {
  const Field& field = schema_[column];
  if (const auto identity = identities_.find(column); identity != identities_.end()) {
    const DataType bigint{.id = TypeId::kLong};
    return Format("{} + {} * {}", QuoteValue(identity->second.first, bigint),
                  QuoteValue(identity->second.step, bigint),
                  engine_.Sequence(identity->second.used));
  }
  const std::optional<std::string> text = field.GetText(kDefaultKey);
  return text ? ReadStoredExpression(*text, {}).engine : "NULL";
}

std::string RowRules::InsertQuery(const NewRows& rows) {
  std::vector<Check> checks = checks_;
  std::vector<std::string> values;
  std::vector<std::string> value_names;
  std::vector<std::string> complete;
  std::vector<std::string> names;
  for (size_t i = 0; i < schema_.size(); ++i) {
    const Field& column = schema_[i];
    const std::optional<std::string>& value = rows.values.at(i);
    names.push_back(QuoteName(column.name));
    complete.push_back(AsStored(i, names.back()) + " AS " + names.back());
    if (const auto generated = generated_.find(i); generated != generated_.end()) {
      if (!value) {
        complete.back() = generated->second.expression + " AS " + names.back();
        continue;
      }
      checks.push_back(generated->second.matches);
    }
    if (value && identities_.contains(i) && !column.identity()->allow_explicit_insert) {
      throw Error(ErrorKind::kConstraintViolation,
                  Format("the column '{}' is GENERATED ALWAYS AS IDENTITY", column.name),
                  "Leave it out, or write DEFAULT for it");
    }
    values.push_back(value && rows.assigned ? *value
                                            : engine_.Assign(value ? *value : DefaultFor(i), column,
                                                             rows.by_position));
    value_names.push_back(names.back());
  }
  if (rows.origin) {
    values.push_back(*rows.origin);
    for (auto* list : {&value_names, &complete, &names}) list->emplace_back(kOriginColumn);
  }
  // The names are given outside, where a value cannot mistake one for a column of its own source.
  return Format("SELECT {}, {} FROM (SELECT {} FROM (SELECT {} FROM {}) AS __silt$given({}))",
                Join(names, ", "), CheckExpression(checks), Join(complete, ", "),
                Join(values, ", "), rows.from, Join(value_names, ", "));
}

int64_t RowRules::Insert(const NewRows& rows, const std::function<void(const Batch&)>& sink) {
  Schema shape = schema_;
  if (rows.origin) shape.push_back({std::string(kOriginColumn), {.id = TypeId::kLong}});
  return engine_.Drain(InsertQuery(rows), shape, sink);
}

std::vector<size_t> RowRules::WithDependents(const std::vector<size_t>& assigned) const {
  std::set<size_t> columns(assigned.begin(), assigned.end());
  for (const auto& [column, generated] : generated_) {
    if (std::ranges::find_first_of(generated.sources, assigned) != generated.sources.end()) {
      columns.insert(column);
    }
  }
  return {columns.begin(), columns.end()};
}

std::string RowRules::GivenFlag(size_t column) { return Format("__silt$given_{}", column); }

std::string RowRules::UpdateQuery(const std::string& query, const std::vector<size_t>& assigned,
                                  const std::string& is_updated) {
  const std::vector<size_t> written = WithDependents(assigned);
  std::vector<Check> checks;
  for (const Check& check : checks_) {
    if (std::ranges::any_of(check.columns, [&](const ColumnPath& path) {
          return std::ranges::binary_search(written, FindField(schema_, path[0]).value());
        })) {
      checks.push_back(check);
    }
  }
  std::vector<std::string> replaced;
  for (const size_t column : written) {
    const std::string name = QuoteName(schema_[column].name);
    if (!IsGenerated(column)) {
      if (text_partitions_.contains(column))
        replaced.push_back(AsStored(column, name) + " AS " + name);
      continue;
    }
    const Generated& generated = generated_.at(column);
    std::string given;
    if (std::ranges::binary_search(assigned, column)) {
      given = Format("WHEN {} THEN {} ", GivenFlag(column), AsStored(column, name));
      checks.push_back(generated.matches);
    }
    replaced.push_back(
        Format("CASE {}WHEN {} THEN {} END AS {}", given, is_updated, generated.expression, name));
  }
  return Format("SELECT *, CASE WHEN {} THEN {} END AS __silt$checked FROM (SELECT *{} FROM ({}))",
                is_updated, CheckExpression(checks),
                replaced.empty() ? "" : " REPLACE (" + Join(replaced, ", ") + ")", query);
}

void RowRules::CheckExisting(const std::string& relation) {
  if (checks_.empty()) return;
  engine_.Fetch(Format("SELECT bool_and({}) FROM {}", CheckExpression(checks_), relation));
}

void RowRules::StageIdentities(Transaction& transaction) const {
  Metadata metadata = transaction.table().metadata;
  for (const auto& [position, identity] : identities_) {
    if (*identity.used == 0) continue;
    Field& column = metadata.schema[position];
    IdentitySpec spec = column.identity().value();
    spec.high_water_mark = IdentityValue(
        identity.first + (static_cast<__int128>(identity.step) * (*identity.used - 1)), column);
    column.set_identity(spec);
  }
  if (metadata != transaction.table().metadata) transaction.UpdateMetadata(std::move(metadata));
}

}  // namespace silt
