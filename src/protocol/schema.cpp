#include "protocol/schema.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/names.h"
#include "protocol/json.h"
#include "protocol/schema_text.h"
#include "silt/error.h"

namespace silt {
namespace {

constexpr std::string_view kIdentityStartKey = "delta.identity.start";
constexpr std::string_view kIdentityStepKey = "delta.identity.step";
constexpr std::string_view kIdentityExplicitKey = "delta.identity.allowExplicitInsert";
constexpr std::string_view kIdentityMarkKey = "delta.identity.highWaterMark";

std::string_view MemberOf(const StringMap& members, std::string_view key) {
  const auto found = members.find(std::string(key));
  return found == members.end() ? std::string_view() : found->second;
}

[[noreturn]] void ThrowBadMetadata(const Field& field, std::string_view key) {
  throw Error(ErrorKind::kDamaged,
              Format("column '{}' has a malformed '{}' in the schema", field.name, key));
}

std::optional<int64_t> IdentityNumber(const Field& field, std::string_view key) {
  const std::string_view json = MemberOf(field.metadata, key);
  if (json.empty()) return std::nullopt;
  const std::optional<int64_t> number = ParseNumber<int64_t>(json);
  if (!number) ThrowBadMetadata(field, key);
  return number;
}

[[noreturn]] void ThrowNoSuchField(const Schema& siblings, const ColumnPath& path) {
  constexpr size_t kMostNames = 50;
  std::vector<std::string> names;
  for (const Field& field : siblings) {
    names.push_back(names.size() < kMostNames ? field.name : "...");
    if (names.size() > kMostNames) break;
  }
  throw Error(ErrorKind::kSchemaMismatch, Format("there is no column '{}'", Join(path, ".")),
              names.empty() ? "" : Format("Choose from: {}", Join(names, ", ")));
}

std::string QuoteIfNeeded(const std::string& name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_plain = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (!name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_plain)) return name;
  return "`" + Join(Split(name, '`'), "``") + "`";
}

/// Takes a name, with or without backticks, and the blanks around it.
std::optional<std::string> TakeName(std::string_view& text) {
  text = Trim(text);
  std::string name;
  if (!text.starts_with('`')) {
    const size_t end = std::min(text.find_first_of(".,`"), text.size());
    name = Trim(text.substr(0, end));
    text.remove_prefix(end);
  } else {
    while (text.starts_with('`')) {
      const size_t end = text.find('`', 1);
      if (end == std::string_view::npos) return std::nullopt;
      name += text.substr(1, end - 1);
      text.remove_prefix(end + 1);
      if (text.starts_with('`')) name += '`';
    }
    text = Trim(text);
  }
  if (name.empty()) return std::nullopt;
  return name;
}

}  // namespace

DataType DataType::Decimal(int precision, int scale) {
  return {.id = TypeId::kDecimal, .precision = precision, .scale = scale};
}

DataType DataType::Struct(std::vector<Field> fields) {
  return {.id = TypeId::kStruct, .children = std::move(fields)};
}

DataType DataType::Array(DataType element, bool contains_null) {
  DataType type{.id = TypeId::kArray};
  type.children.push_back({"element", std::move(element), contains_null});
  return type;
}

DataType DataType::Map(DataType key, DataType value, bool value_contains_null) {
  DataType type{.id = TypeId::kMap};
  type.children.push_back({"key", std::move(key), false});
  type.children.push_back({"value", std::move(value), value_contains_null});
  return type;
}

bool DataType::operator==(const DataType&) const = default;
bool Field::operator==(const Field&) const = default;

std::optional<std::string> Field::GetText(std::string_view key) const {
  return UnquoteJson(MemberOf(metadata, key));
}

void Field::SetText(std::string_view key, std::string_view value) {
  metadata[std::string(key)] = QuoteJson(value);
}

std::optional<int32_t> Field::field_id() const {
  return ParseNumber<int32_t>(MemberOf(metadata, kFieldIdKey));
}

std::optional<IdentitySpec> Field::identity() const {
  const std::optional<int64_t> start = IdentityNumber(*this, kIdentityStartKey);
  const std::optional<int64_t> step = IdentityNumber(*this, kIdentityStepKey);
  if (!start && !step) return std::nullopt;
  if (!start || !step) ThrowBadMetadata(*this, start ? kIdentityStepKey : kIdentityStartKey);
  return IdentitySpec{.start = *start,
                      .step = *step,
                      .allow_explicit_insert = MemberOf(metadata, kIdentityExplicitKey) == "true",
                      .high_water_mark = IdentityNumber(*this, kIdentityMarkKey)};
}

void Field::set_identity(const IdentitySpec& identity) {
  metadata[std::string(kIdentityStartKey)] = std::to_string(identity.start);
  metadata[std::string(kIdentityStepKey)] = std::to_string(identity.step);
  metadata[std::string(kIdentityExplicitKey)] = identity.allow_explicit_insert ? "true" : "false";
  if (identity.high_water_mark) {
    metadata[std::string(kIdentityMarkKey)] = std::to_string(*identity.high_water_mark);
  } else {
    metadata.erase(std::string(kIdentityMarkKey));
  }
}

std::optional<std::string> Field::invariant() const {
  constexpr std::string_view kKey = "delta.invariants";
  if (MemberOf(metadata, kKey).empty()) return std::nullopt;
  // A string that holds {"expression": {"expression": "<condition>"}}.
  std::string json = GetText(kKey).value_or("");
  for (int level = 0; level < 2; ++level) {
    json = JsonMembers(json).value_or(StringMap())["expression"];
  }
  std::optional<std::string> condition = UnquoteJson(json);
  if (!condition) ThrowBadMetadata(*this, kKey);
  return condition;
}

std::optional<size_t> FindField(const Schema& schema, std::string_view name) {
  return FindName(schema, name, &Field::name);
}

const Field* FindField(const Schema& schema, const ColumnPath& path) {
  const Field* field = nullptr;
  for (const std::string& name : path) {
    const Schema& siblings = field == nullptr ? schema : field->type.children;
    const std::optional<size_t> index = FindField(siblings, name);
    if (!index) return nullptr;
    field = &siblings[*index];
  }
  return field;
}

const Field& RequireField(const Schema& schema, const ColumnPath& path) {
  if (const Field* field = FindField(schema, path)) return *field;
  ColumnPath parent = path;
  while (parent.size() > 1) {
    parent.pop_back();
    if (const Field* field = FindField(schema, parent)) {
      ThrowNoSuchField(field->type.children, path);
    }
  }
  ThrowNoSuchField(schema, path);
}

Field& RequireField(Schema& schema, const ColumnPath& path) {
  return const_cast<Field&>(RequireField(std::as_const(schema), path));
}

std::string TypeName(const DataType& type) {
  std::vector<std::string> parts;
  parts.reserve(type.children.size());
  for (const Field& child : type.children) {
    parts.push_back((type.id == TypeId::kStruct ? QuoteIfNeeded(child.name) + ":" : "") +
                    TypeName(child.type));
  }
  switch (type.id) {
    case TypeId::kByte:
      return "tinyint";
    case TypeId::kShort:
      return "smallint";
    case TypeId::kInteger:
      return "int";
    case TypeId::kLong:
      return "bigint";
    case TypeId::kString:
      if (type.max_length == 0) return "string";
      return Format("{}({})", type.padded ? "char" : "varchar", type.max_length);
    case TypeId::kStruct:
      return "struct<" + Join(parts, ",") + ">";
    case TypeId::kArray:
      return "array<" + Join(parts, ",") + ">";
    case TypeId::kMap:
      return "map<" + Join(parts, ",") + ">";
    default:
      return LogTypeName(type);
  }
}

std::string FormatColumnPath(const ColumnPath& path) {
  std::vector<std::string> names;
  names.reserve(path.size());
  for (const std::string& name : path) names.push_back(QuoteIfNeeded(name));
  return Join(names, ".");
}

std::optional<std::vector<ColumnPath>> ParseColumnList(std::string_view text) {
  std::vector<ColumnPath> columns;
  if (Trim(text).empty()) return columns;
  for (char separator = ',';; separator = text[0], text.remove_prefix(1)) {
    std::optional<std::string> name = TakeName(text);
    if (!name || (separator != ',' && separator != '.')) return std::nullopt;
    if (separator == ',') columns.emplace_back();
    columns.back().push_back(std::move(*name));
    if (text.empty()) return columns;
  }
}

}  // namespace silt
