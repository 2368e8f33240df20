#include "protocol/schema_evolution.h"

#include "base/format.h"
#include "protocol/json.h"
#include "protocol/schema_text.h"
#include "silt/error.h"

namespace silt {
namespace {

/// Where a type's changes are recorded: the nearest struct field, and the way down from it.
struct Holder {
  Field* field;
  ColumnPath below;

  Holder Enter(const DataType& parent, Field& child) const {
    if (parent.id == TypeId::kStruct) return {&child, {}};
    Holder inner = *this;
    inner.below.push_back(child.name);
    return inner;
  }
};

void Widen(DataType& type, const DataType& to, const Holder& holder) {
  JsonObject change;
  change.Text("fromType", LogTypeName(type)).Text("toType", LogTypeName(to));
  if (!holder.below.empty()) change.Text("fieldPath", Join(holder.below, "."));
  std::string& json = holder.field->metadata[std::string(kTypeChangesKey)];
  std::vector<std::string> changes = JsonElements(json).value_or(std::vector<std::string>());
  changes.push_back(change.ToString());
  json = "[" + Join(changes, ",") + "]";
  type = to;
}

bool IsLongerString(const DataType& from, const DataType& to) {
  if (from.id != TypeId::kString || to.id != TypeId::kString || to.padded) return false;
  return to.max_length == 0 || (from.max_length > 0 && from.max_length <= to.max_length);
}

bool HasSameShape(const DataType& left, const DataType& right) {
  if (left.id != right.id || left.children.size() != right.children.size()) return false;
  for (size_t i = 0; i < left.children.size(); ++i) {
    if (!EqualsIgnoreCase(left.children[i].name, right.children[i].name)) return false;
  }
  return true;
}

void Change(DataType& type, const DataType& to, const Holder& holder, const std::string& name,
            bool widening_enabled) {
  if (type.is_nested() && HasSameShape(type, to)) {
    for (size_t i = 0; i < type.children.size(); ++i) {
      Field& child = type.children[i];
      Change(child.type, to.children[i].type, holder.Enter(type, child), name + "." + child.name,
             widening_enabled);
    }
  } else if (type == to || type.id == TypeId::kVoid || IsLongerString(type, to)) {
    type = to;
  } else if (widening_enabled && IsWidening(type, to)) {
    Widen(type, to, holder);
  } else {
    throw Error(
        ErrorKind::kSchemaMismatch,
        Format("column '{}' cannot change from {} to {}", name, TypeName(type), TypeName(to)),
        IsWidening(type, to)
            ? "Set the table property 'delta.enableTypeWidening' to 'true' first"
            : "Rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT and a cast");
  }
}

/// Old rows have no value for a new field, and the source's generation or mapping is not ours.
DataType AsAdded(DataType type) {
  for (Field& child : type.children) {
    child.nullable = type.id != TypeId::kMap || child.name != "key";
    child.metadata.clear();
    child.type = AsAdded(std::move(child.type));
  }
  return type;
}

/// A type that holds the values of both, if `type` may be widened to it.
std::optional<DataType> WiderType(const DataType& type, const DataType& incoming) {
  if (IsWidening(type, incoming)) return incoming;
  const auto whole_digits = [](const DataType& number) {
    if (number.id == TypeId::kDecimal) return number.precision - number.scale;
    return number.id == TypeId::kLong ? 20 : 10;
  };
  if (incoming.id == TypeId::kFloat && IsWidening(type, {.id = TypeId::kDouble}) &&
      type.is_integral()) {
    return DataType{.id = TypeId::kDouble};
  }
  if (incoming.id != TypeId::kDecimal || (type.is_integral() && incoming.scale == 0) ||
      !(type.is_integral() || type.id == TypeId::kDecimal)) {
    return std::nullopt;
  }
  constexpr int kMaxPrecision = 38;
  const int scale = std::max(type.scale, incoming.scale);
  const int precision = std::max(whole_digits(type), whole_digits(incoming)) + scale;
  if (precision > kMaxPrecision) return std::nullopt;
  const DataType both = DataType::Decimal(precision, scale);
  return IsWidening(type, both) ? std::optional(both) : std::nullopt;
}

void MergeType(DataType& type, const DataType& incoming, const Holder& holder,
               bool widening_enabled) {
  if (type.id == TypeId::kVoid) {
    type = AsAdded(incoming);
  } else if (type.is_nested() && type.id == incoming.id) {
    for (const Field& other : incoming.children) {
      if (const std::optional<size_t> index = FindField(type.children, other.name)) {
        Field& child = type.children[*index];
        MergeType(child.type, other.type, holder.Enter(type, child), widening_enabled);
        continue;
      }
      Field& added = type.children.emplace_back(Field{other.name, AsAdded(other.type)});
      if (const auto comment = other.GetText(kCommentKey)) added.SetText(kCommentKey, *comment);
    }
  } else if (const auto wider = widening_enabled ? WiderType(type, incoming) : std::nullopt) {
    Widen(type, *wider, holder);
  }
}

}  // namespace

bool IsWidening(const DataType& from, const DataType& to) {
  if (to.id == TypeId::kDecimal) {
    const int whole_digits = to.precision - to.scale;
    if (from.is_integral()) return whole_digits >= (from.id == TypeId::kLong ? 20 : 10);
    return from.id == TypeId::kDecimal && from != to && to.scale >= from.scale &&
           whole_digits >= from.precision - from.scale;
  }
  if (to.id == TypeId::kDouble) {
    return from.id == TypeId::kFloat || (from.is_integral() && from.id != TypeId::kLong);
  }
  if (to.is_integral()) return from.is_integral() && from.id < to.id;
  return from.id == TypeId::kDate && to.id == TypeId::kTimestampNtz;
}

void ChangeType(Schema& schema, const ColumnPath& path, const DataType& to, bool widening_enabled) {
  RequireField(schema, path);
  DataType root = DataType::Struct(schema);  // A copy, so that a refusal changes nothing.
  DataType* type = &root;
  Holder holder{};
  for (const std::string& name : path) {
    Field& child = type->children[*FindField(type->children, name)];
    holder = holder.Enter(*type, child);
    type = &child.type;
  }
  Change(*type, to, holder, Join(path, "."), widening_enabled);
  // Assigned in place: callers may hold a reference to the column.
  const size_t column = *FindField(schema, path.front());
  schema[column] = root.children[column];
}

Schema MergeSchemas(const Schema& current, const Schema& incoming, bool widening_enabled) {
  DataType merged = DataType::Struct(current);
  MergeType(merged, DataType::Struct(incoming), {}, widening_enabled);
  return std::move(merged.children);
}

}  // namespace silt
