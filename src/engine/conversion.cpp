#include "engine/conversion.h"

#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "base/format.h"
#include "base/names.h"
#include "engine/scope.h"
#include "engine/spark/coercion.h"
#include "engine/types.h"
#include "protocol/column_names.h"

namespace silt {
namespace {

using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::MultiFileColumnDefinition;
using duckdb::Vector;
using Step = Conversion::Step;

bool IsTimestamp(const LogicalType& type) {
  const LogicalTypeId id = type.id();
  return id == LogicalTypeId::TIMESTAMP || id == LogicalTypeId::TIMESTAMP_TZ ||
         id == LogicalTypeId::TIMESTAMP_SEC || id == LogicalTypeId::TIMESTAMP_MS ||
         id == LogicalTypeId::TIMESTAMP_NS;
}

bool IsTime(const LogicalType& type) {
  return IsTimestamp(type) || type.id() == LogicalTypeId::DATE;
}

bool IsText(const LogicalType& type) {
  return type.id() == LogicalTypeId::VARCHAR || type.id() == LogicalTypeId::ENUM ||
         type.id() == LogicalTypeId::UUID;
}

std::string NameOf(const LogicalType& type) {
  const std::optional<DataType> delta = ToDeltaType(type);
  return delta ? TypeName(*delta) : ToLower(type.ToString());
}

Conversion Start(const Field& field, const std::string& path) {
  return {.target = ToEngineType(field.type),
          .column = Format("column '{}' ({})", path, TypeName(field.type))};
}

/// Completes a nested conversion, which has nothing to do if none of its parts has.
Conversion Nested(Conversion conversion, Step step, const LogicalType& source) {
  bool keeps = source == conversion.target;
  for (size_t i = 0; i < conversion.children.size(); ++i) {
    const Conversion& child = conversion.children[i];
    keeps = keeps && child.step == Step::kKeep && child.source_field.value_or(i) == i;
  }
  conversion.step = keeps ? Step::kKeep : step;
  return conversion;
}

/// A map is a list of structs.
Conversion MapOf(Conversion map, Conversion key, Conversion value, const LogicalType& source) {
  key.source_field = 0;
  value.source_field = 1;
  map.children = {Nested({.target = duckdb::ListType::GetChildType(map.target),
                          .children = {std::move(key), std::move(value)}},
                         Step::kStruct, duckdb::ListType::GetChildType(source))};
  return Nested(std::move(map), Step::kList, source);
}

Conversion Read(const MultiFileColumnDefinition& stored, const Field& field,
                const TableDefinition& table, const std::string& path);

Conversion ReadStruct(const MultiFileColumnDefinition& stored, const Field& field,
                      const TableDefinition& table, const std::string& path) {
  const bool is_variant = field.type.id == TypeId::kVariant;
  const TableDefinition unmapped;
  if (is_variant && FindStored(stored.children, {.name = "typed_value"}, {}, unmapped)) {
    throw Error(ErrorKind::kUnsupported,
                Format("column '{}' is stored shredded, which needs variantShredding", path),
                "Rewrite the table with delta.enableVariantShredding off");
  }
  Conversion conversion = Start(field, path);
  for (const Field& child : FieldsOf(field.type)) {
    const std::string child_path = path + "." + child.name;
    const auto position =
        FindStored(stored.children, child, FieldsOf(field.type), is_variant ? unmapped : table);
    conversion.children.push_back(position
                                      ? Read(stored.children[*position], child, table, child_path)
                                      : Conversion{Step::kMissing, ToEngineType(child.type)});
    conversion.children.back().source_field = position;
  }
  return Nested(std::move(conversion), Step::kStruct, stored.type);
}

Conversion Read(const MultiFileColumnDefinition& stored, const Field& field,
                const TableDefinition& table, const std::string& path) {
  Conversion conversion = Start(field, path);
  const LogicalType& source = stored.type;
  const LogicalType& target = conversion.target;
  const Schema& children = field.type.children;
  if (field.type.id == TypeId::kVoid || source.id() == LogicalTypeId::SQLNULL) {
    conversion.step = Step::kMissing;
  } else if (target.id() == LogicalTypeId::STRUCT && source.id() == target.id()) {
    return ReadStruct(stored, field, table, path);
  } else if (target.id() == LogicalTypeId::LIST && source.id() == target.id()) {
    const DataType& element = children[0].type;
    const MultiFileColumnDefinition& stored_element = stored.children[0];
    // DuckDB takes the only field of a two-level list's struct for the element itself.
    if (element.id == TypeId::kStruct && element.children.size() == 1 &&
        stored_element.type.id() != LogicalTypeId::STRUCT) {
      conversion.children = {
          {.step = Step::kStruct,
           .target = ToEngineType(element),
           .children = {Read(stored_element, element.children[0], table, path)}}};
    } else {
      conversion.children = {Read(stored_element, children[0], table, path)};
    }
    return Nested(std::move(conversion), Step::kList, source);
  } else if (target.id() == LogicalTypeId::MAP && source.id() == target.id()) {
    const auto& entry = stored.children[0].children;
    return MapOf(std::move(conversion), Read(entry[0], children[0], table, path),
                 Read(entry[1], children[1], table, path), source);
  } else if (source == target) {
    conversion.step = field.type.padded ? Step::kPad : Step::kKeep;
    conversion.padded_length = field.type.max_length;
  } else if (IsTimestamp(source) && IsTimestamp(target)) {
    conversion.step = Step::kReinterpret;
    if (source.id() != LogicalTypeId::TIMESTAMP_TZ) conversion.via = LogicalType::TIMESTAMP;
  } else if ((source.IsNumeric() && target.IsNumeric() &&
              (source.IsIntegral() || !target.IsIntegral())) ||
             (source.id() == LogicalTypeId::DATE && target.id() == LogicalTypeId::TIMESTAMP) ||
             ((IsText(source) || source.id() == LogicalTypeId::BLOB) &&
              target.InternalType() == duckdb::PhysicalType::VARCHAR)) {
    conversion.step = Step::kCast;
  } else {
    throw Error(ErrorKind::kDamaged,
                Format("it stores {} as {}", conversion.column, NameOf(source)));
  }
  return conversion;
}

struct Assigning {
  /// Set if values are converted as Spark does, where DuckDB's cast would differ.
  duckdb::ClientContext* context = nullptr;
  /// In an INSERT by position. Fields then go by name only if all their names are known.
  bool is_positional = false;
  bool is_spark_dialect = false;
  bool has_reordered = false;
};

Conversion Assign(const LogicalType& source, const Field& field, const std::string& path,
                  Assigning& how);

Conversion AssignStruct(const LogicalType& source, const Field& field, const std::string& path,
                        Assigning& how) {
  const auto& given = duckdb::StructType::GetChildTypes(source);
  const Schema& fields = FieldsOf(field.type);
  Conversion conversion = Start(field, path);
  for (const Field& child : fields) {
    conversion.children.push_back({Step::kMissing, ToEngineType(child.type)});
  }
  // struct(1, 2) names its fields col1 and col2, and such made-up names always go by position.
  bool by_position = given.size() == fields.size();
  for (size_t i = 0; i < given.size(); ++i) {
    by_position = by_position && !FindField(fields, given[i].first) &&
                  (given[i].first.empty() || given[i].first == Format("col{}", i + 1));
  }
  const bool may_follow_position = how.is_positional && given.size() == fields.size();
  const auto is_known = [&](const auto& each) { return FindField(fields, each.first).has_value(); };
  by_position = by_position || (may_follow_position &&
                                (how.is_spark_dialect || !std::ranges::all_of(given, is_known)));
  for (size_t i = 0; i < given.size(); ++i) {
    const std::optional<size_t> position = by_position ? i : FindField(fields, given[i].first);
    how.has_reordered = how.has_reordered || (may_follow_position && position != i);
    if (!position) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("{} cannot hold a value of type {}: it has no field '{}'",
                         conversion.column, NameOf(source), given[i].first),
                  "Leave the field out, add it with ALTER TABLE, or ask for schema evolution");
    }
    const Field& child = fields[*position];
    if (conversion.children[*position].source_field) {
      throw Error(ErrorKind::kSchemaMismatch,
                  Format("the field '{}' of {} is given twice", child.name, conversion.column));
    }
    conversion.children[*position] = Assign(given[i].second, child, path + "." + child.name, how);
    conversion.children[*position].source_field = i;
  }
  return Nested(std::move(conversion), Step::kStruct, source);
}

bool IsAssignable(const LogicalType& source, const LogicalType& target) {
  if (source.IsNested() || target.IsNested() || !ToDeltaType(source)) return false;
  return source.id() == target.id() || IsText(source) ||
         (IsText(target) && source.id() != LogicalTypeId::BLOB) ||
         (source.IsNumeric() && target.IsNumeric()) || (IsTime(source) && IsTime(target));
}

Conversion Assign(const LogicalType& source, const Field& field, const std::string& path,
                  Assigning& how) {
  Conversion conversion = Start(field, path);
  const LogicalType& target = conversion.target;
  const Schema& children = field.type.children;
  if (source.id() == LogicalTypeId::SQLNULL) {
    conversion.step = Step::kMissing;
  } else if (target.id() == LogicalTypeId::STRUCT && source.id() == target.id()) {
    return AssignStruct(source, field, path, how);
  } else if (target.id() == LogicalTypeId::LIST && source.id() == LogicalTypeId::ARRAY) {
    const LogicalType list = LogicalType::LIST(duckdb::ArrayType::GetChildType(source));
    conversion = Assign(list, field, path, how);
    conversion.via = list;
    conversion.step = Step::kList;
  } else if (target.id() == LogicalTypeId::LIST && source.id() == target.id()) {
    conversion.children = {
        Assign(duckdb::ListType::GetChildType(source), children[0], path + ".element", how)};
    return Nested(std::move(conversion), Step::kList, source);
  } else if (target.id() == LogicalTypeId::MAP && source.id() == target.id()) {
    return MapOf(std::move(conversion),
                 Assign(duckdb::MapType::KeyType(source), children[0], path + ".key", how),
                 Assign(duckdb::MapType::ValueType(source), children[1], path + ".value", how),
                 source);
  } else if (field.type.id != TypeId::kVoid && IsAssignable(source, target)) {
    conversion.step = source == target && !IsTime(target) ? Step::kKeep : Step::kCast;
    const bool differs = IsTime(source) || IsTime(target) || (IsText(target) && source.IsNumeric());
    if (how.context != nullptr && source != target && differs) {
      conversion.cast.reset(SparkCast(*how.context, source, target).release());
    }
  } else if (source.id() == LogicalTypeId::INTEGER) {
    // An untyped NULL becomes an INTEGER once DuckDB has stored it.
    conversion.step = Step::kOnlyNull;
  } else {
    throw Error(ErrorKind::kSchemaMismatch,
                Format("{} cannot hold a value of type {}", conversion.column, NameOf(source)),
                field.type.id == TypeId::kVariant ? "Make a variant with parse_json"
                                                  : "Convert the value with CAST if that is meant");
  }
  return conversion;
}

[[noreturn]] void Refuse(const Conversion& conversion, const std::string& why) {
  throw Error(ErrorKind::kSchemaMismatch,
              Format("a value does not fit {}: {}", conversion.column, why),
              "Correct the value, or use a type that can hold it");
}

/// Refuses the first value, not NULL, for which `is_bad` is true.
template <typename T, typename IsBad>
void RefuseAny(const Conversion& conversion, Vector& vector, idx_t count, std::string_view why,
               const IsBad& is_bad) {
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(count, format);
  const T* values = reinterpret_cast<const T*>(format.data);
  for (idx_t row = 0; row < count; ++row) {
    const idx_t index = format.sel->get_index(row);
    if (format.validity.RowIsValid(index) && is_bad(values[index])) {
      Refuse(conversion, Format("{} {}", vector.GetValue(row).ToString(), why));
    }
  }
}

void Cast(const Conversion& conversion, duckdb::ClientContext& context, Vector& source,
          Vector& result, idx_t count) {
  if (source.GetType().id() == LogicalTypeId::TIMESTAMP_NS) {
    RefuseAny<int64_t>(conversion, source, count, "is more precise than a microsecond",
                       [](int64_t nanos) { return nanos % 1000 != 0; });
  }
  if (source.GetType() == conversion.target) {
    result.Reference(source);
  } else {
    std::string error;
    try {
      if (conversion.cast) {
        duckdb::DataChunk input;
        input.data.emplace_back(source);
        input.SetCardinality(count);
        duckdb::ExpressionExecutor(context, *conversion.cast).ExecuteExpression(input, result);
      } else {
        duckdb::VectorOperations::TryCast(context, source, result, count, &error);
      }
    } catch (const duckdb::Exception& exception) {
      error = duckdb::ErrorData(exception).RawMessage();
    }
    if (!error.empty()) Refuse(conversion, error);
  }
  const auto is_infinite = [](auto value) {
    constexpr auto kLargest = std::numeric_limits<decltype(value)>::max();
    return value == kLargest || value == -kLargest;
  };
  if (conversion.target.id() == LogicalTypeId::DATE) {
    RefuseAny<int32_t>(conversion, result, count, "is no date", is_infinite);
  } else if (IsTimestamp(conversion.target)) {
    RefuseAny<int64_t>(conversion, result, count, "is no time", is_infinite);
  }
}

void CheckCalendar(const Conversion& conversion, Vector& source, idx_t count) {
  // The first days on which Spark's two calendars agree: 1582-10-15, and 1900-01-01 for times.
  constexpr int32_t kFirstDay = -141427;
  constexpr int64_t kFirstMicros = -2208988800000000;
  try {
    if (source.GetType().id() == LogicalTypeId::DATE) {
      RefuseAny<int32_t>(conversion, source, count, "",
                         [](int32_t day) { return day < kFirstDay; });
    } else {
      RefuseAny<int64_t>(conversion, source, count, "", [](int64_t t) { return t < kFirstMicros; });
    }
  } catch (const Error&) {
    throw Error(ErrorKind::kUnsupported,
                conversion.column + " holds ancient dates in Spark's legacy Julian calendar",
                "Rewrite the table with Spark 3 or later in its CORRECTED rebase mode");
  }
}

Vector ConvertStruct(const Conversion& conversion, duckdb::ClientContext& context, Vector& source,
                     idx_t count) {
  Vector converted(conversion.target, count);
  source.Flatten(count);
  const auto& fields = duckdb::StructVector::GetEntries(converted);
  for (size_t i = 0; i < fields.size(); ++i) {
    const Conversion& child = conversion.children[i];
    child.Apply(context,
                child.source_field ? *duckdb::StructVector::GetEntries(source)[*child.source_field]
                                   : source,
                *fields[i], count);
  }
  if (source.GetType().id() == LogicalTypeId::STRUCT) {
    duckdb::FlatVector::SetValidity(converted, duckdb::FlatVector::Validity(source));
  }
  return converted;
}

Vector ConvertList(const Conversion& conversion, duckdb::ClientContext& context, Vector& source,
                   idx_t count) {
  // The copy drops the elements of rows that a filter has removed, which need not fit.
  Vector compact(source.GetType(), count);
  duckdb::VectorOperations::Copy(source, compact, count, 0, 0);
  const idx_t size = duckdb::ListVector::GetListSize(compact);
  Vector converted(conversion.target, count);
  if (size > 0) {
    Vector elements(conversion.children[0].target, size);
    conversion.children[0].Apply(context, duckdb::ListVector::GetEntry(compact), elements, size);
    duckdb::ListVector::Append(converted, elements, size);
  }
  std::copy_n(duckdb::FlatVector::GetData<duckdb::list_entry_t>(compact), count,
              duckdb::FlatVector::GetData<duckdb::list_entry_t>(converted));
  duckdb::FlatVector::SetValidity(converted, duckdb::FlatVector::Validity(compact));
  return converted;
}

struct ConversionData final : duckdb::FunctionData {
  explicit ConversionData(Conversion conversion) : conversion(std::move(conversion)) {}
  duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<ConversionData>(conversion);
  }
  bool Equals(const FunctionData& other) const override {
    return conversion == other.Cast<ConversionData>().conversion;
  }
  Conversion conversion;
};

void Convert(duckdb::DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto& data = *state.expr.Cast<duckdb::BoundFunctionExpression>().bind_info;
  const bool is_constant = input.AllConstant();
  Guarded([&] {
    data.Cast<ConversionData>().conversion.Apply(state.GetContext(), input.data[0], result,
                                                 is_constant ? 1 : input.size());
  });
  if (is_constant && result.GetVectorType() != duckdb::VectorType::CONSTANT_VECTOR) {
    result.Reference(result.GetValue(0));
  }
}

int64_t PositionArgument(const duckdb::Expression& argument) {
  return argument.Cast<duckdb::BoundConstantExpression>().value.GetValue<int64_t>();
}

/// silt_assign(value, position in Scope::assigned_fields, whether fields may go by position)
duckdb::unique_ptr<duckdb::Expression> BindAssign(duckdb::FunctionBindExpressionInput& input) {
  Engine::Scope& scope = Engine::Scope::Of(input.context);
  std::unique_lock lock(scope.mutex);
  const Field field = scope.assigned_fields.at(PositionArgument(*input.children[1]));
  lock.unlock();
  auto value = std::move(input.children[0]);
  Assigning how{&input.context, PositionArgument(*input.children[2]) != 0,
                scope.options.spark_dialect};
  const Conversion conversion =
      Guarded([&] { return Assign(value->return_type, field, field.name, how); });
  if (how.has_reordered)
    scope.WarnOfDialect("The fields of an inserted struct go by name if the column has them all");
  return conversion.step == Step::kKeep ? std::move(value) : conversion.Bind(std::move(value));
}

/// silt_fail_if(kind, cause, remedy)
void FailIf(duckdb::DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  duckdb::UnifiedVectorFormat causes;
  input.data[1].ToUnifiedFormat(input.size(), causes);
  for (idx_t row = 0; row < input.size(); ++row) {
    if (!causes.validity.RowIsValid(causes.sel->get_index(row))) continue;
    ThrowThroughEngine(Error(static_cast<ErrorKind>(input.GetValue(0, row).GetValue<int32_t>()),
                             input.GetValue(1, row).ToString(), input.GetValue(2, row).ToString()));
  }
  result.Reference(duckdb::Value::BOOLEAN(true));
}

/// silt_next(position in Scope::sequences)
void Next(duckdb::DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  Engine::Scope& scope = Engine::Scope::Of(state.GetContext());
  const std::scoped_lock lock(scope.mutex);
  std::atomic<int64_t>& next = *scope.sequences.at(input.GetValue(0, 0).GetValue<int32_t>());
  duckdb::VectorOperations::GenerateSequence(result, input.size(),
                                             next.fetch_add(static_cast<int64_t>(input.size())));
}

}  // namespace

std::optional<size_t> FindStored(const duckdb::vector<MultiFileColumnDefinition>& stored,
                                 const Field& field, const Schema& siblings,
                                 const TableDefinition& table) {
  const bool by_id = table.properties.column_mapping == ColumnMapping::kId;
  if (const std::optional<int32_t> id = by_id ? field.field_id() : std::nullopt) {
    for (size_t i = 0; i < stored.size(); ++i) {
      if (!stored[i].identifier.IsNull() && stored[i].GetIdentifierFieldId() == *id) return i;
    }
    return std::nullopt;
  }
  const auto found = FindName(stored, table.PhysicalName(field), &MultiFileColumnDefinition::name);
  return found && !NamesAnother(stored[*found].name, field, siblings, &table) ? found
                                                                              : std::nullopt;
}

Conversion Conversion::ForReading(const MultiFileColumnDefinition& stored, const Field& field,
                                  const TableDefinition& table) {
  return Read(stored, field, table, field.name);
}

Conversion Conversion::ForAssignment(const LogicalType& source, const Field& field) {
  Assigning how;
  return Assign(source, field, field.name, how);
}

Conversion Conversion::ForExport(const LogicalType& source, const std::string& name) {
  Conversion conversion{.step = Step::kCast, .target = source, .column = "column '" + name + "'"};
  switch (source.id()) {
    case LogicalTypeId::STRUCT: {
      auto fields = duckdb::StructType::GetChildTypes(source);
      for (size_t i = 0; i < fields.size(); ++i) {
        conversion.children.push_back(ForExport(fields[i].second, name));
        conversion.children[i].source_field = i;
        fields[i].second = conversion.children[i].target;
        if (fields[i].first.empty()) fields[i].first = Format("col{}", i + 1);
      }
      conversion.target = LogicalType::STRUCT(std::move(fields));
      return Nested(std::move(conversion), Step::kStruct, source);
    }
    case LogicalTypeId::ARRAY: {
      const LogicalType list = LogicalType::LIST(duckdb::ArrayType::GetChildType(source));
      conversion = ForExport(list, name);
      conversion.via = list;
      conversion.step = Step::kList;
      return conversion;
    }
    case LogicalTypeId::LIST:
    case LogicalTypeId::MAP: {
      conversion.children = {ForExport(duckdb::ListType::GetChildType(source), name)};
      const LogicalType& child = conversion.children[0].target;
      conversion.target =
          source.id() == LogicalTypeId::MAP ? LogicalType::MAP(child) : LogicalType::LIST(child);
      return Nested(std::move(conversion), Step::kList, source);
    }
    case LogicalTypeId::HUGEINT:
    case LogicalTypeId::UHUGEINT:
      conversion.target = LogicalType::DECIMAL(38, 0);
      return conversion;
    case LogicalTypeId::DATE:
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return conversion;
    default:
      if (IsText(source) || (!ToDeltaType(source) && source.id() != LogicalTypeId::INTERVAL &&
                             source.id() != LogicalTypeId::TIME)) {
        conversion.target = LogicalType::VARCHAR;
      }
      if (conversion.target == source) conversion.step = Step::kKeep;
      return conversion;
  }
}

void Conversion::RefuseAncientTimes() {
  refuses_ancient_times = IsTime(target);
  if (step == Step::kKeep && refuses_ancient_times) step = Step::kCast;
  for (Conversion& child : children) {
    child.RefuseAncientTimes();
    if (step == Step::kKeep && child.step != Step::kKeep) {
      step = target.id() == LogicalTypeId::STRUCT ? Step::kStruct : Step::kList;
    }
  }
}

void Conversion::Apply(duckdb::ClientContext& context, Vector& source, Vector& result,
                       idx_t count) const {
  Vector input(via.value_or(source.GetType()), via && *via != source.GetType() ? count : 0);
  if (input.GetType() == source.GetType()) {
    input.Reference(source);
  } else {
    duckdb::VectorOperations::Cast(context, source, input, count);
  }
  if (refuses_ancient_times && step != Step::kMissing) CheckCalendar(*this, input, count);
  switch (step) {
    case Step::kKeep:
      return result.Reference(input);
    case Step::kOnlyNull:
      RefuseAny<int32_t>(*this, input, count, "is of type int", [](int32_t) { return true; });
      [[fallthrough]];
    case Step::kMissing: {
      Vector nulls(target, count);
      for (idx_t row = 0; row < count; ++row) duckdb::FlatVector::SetNull(nulls, row, true);
      return result.Reference(nulls);
    }
    case Step::kCast:
      return Cast(*this, context, input, result, count);
    case Step::kReinterpret:
      input.Flatten(count);
      return result.Reinterpret(input);
    case Step::kPad:
      return duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(
          input, result, count, [&](const duckdb::string_t& text) {
            return duckdb::StringVector::AddString(result,
                                                   PadRight(text.GetString(), padded_length));
          });
    case Step::kStruct:
      return result.Reference(ConvertStruct(*this, context, input, count));
    case Step::kList:
      return result.Reference(ConvertList(*this, context, input, count));
  }
}

duckdb::unique_ptr<duckdb::Expression> Conversion::Bind(
    duckdb::unique_ptr<duckdb::Expression> source) const {
  duckdb::ScalarFunction function("silt_convert", {source->return_type}, target, Convert);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetFallible();
  // Plans that serialize alike are merged, and this one's meaning is all in its bind data.
  function.serialize = [](duckdb::Serializer&, duckdb::optional_ptr<duckdb::FunctionData>,
                          const duckdb::ScalarFunction&) {
    throw duckdb::NotImplementedException("a conversion cannot be serialized");
  };
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments;
  arguments.push_back(std::move(source));
  return duckdb::make_uniq<duckdb::BoundFunctionExpression>(
      target, std::move(function), std::move(arguments), duckdb::make_uniq<ConversionData>(*this));
}

void RegisterWriteFunctions(duckdb::DatabaseInstance& database) {
  duckdb::ScalarFunction assign("silt_assign",
                                {LogicalType::ANY, LogicalType::INTEGER, LogicalType::INTEGER},
                                LogicalType::INTEGER, nullptr);
  assign.SetBindExpressionCallback(BindAssign);
  duckdb::ScalarFunction fail_if("silt_fail_if",
                                 {LogicalType::INTEGER, LogicalType::VARCHAR, LogicalType::VARCHAR},
                                 LogicalType::BOOLEAN, FailIf);
  duckdb::ScalarFunction next("silt_next", {LogicalType::INTEGER}, LogicalType::BIGINT, Next);
  duckdb::ExtensionLoader loader(database, "silt");
  for (duckdb::ScalarFunction* function : {&assign, &fail_if, &next}) {
    function->SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    function->SetVolatile();
    loader.RegisterFunction(*function);
  }
}

}  // namespace silt
