#include "protocol/column_names.h"

#include <map>

#include "base/format.h"
#include "base/names.h"
#include "silt/error.h"

namespace silt {
namespace {

void CheckFieldsDiffer(const Schema& fields, const Schema& existing, const std::string& prefix) {
  static const Schema kNone;
  std::map<std::string_view, const Field*> old;
  for (const Field& field : existing) old.emplace(field.name, &field);
  std::map<std::string, std::string_view> seen;
  for (const Field& field : fields) {
    const auto before = old.find(field.name);
    const auto [other, is_new] = seen.emplace(FoldCase(field.name), field.name);
    if (!is_new && (before == old.end() || !old.contains(other->second))) {
      throw Error(ErrorKind::kInvalidInput,
                  Format("there is more than one column named '{}{}' (names ignore case)", prefix,
                         field.name),
                  "Rename one of them");
    }
    if (field.type.children.empty()) continue;
    // The field may be getting a new name.
    const auto position = static_cast<size_t>(&field - fields.data());
    const Field* was = before != old.end()                ? before->second
                       : fields.size() == existing.size() ? &existing[position]
                                                          : nullptr;
    CheckFieldsDiffer(field.type.children, was != nullptr ? was->type.children : kNone,
                      prefix + field.name + ".");
  }
}

}  // namespace

void CheckNamesDiffer(const Schema& schema, const Schema& existing) {
  CheckFieldsDiffer(schema, existing, "");
}

ColumnPath SpelledAsIn(const Schema& schema, ColumnPath path) {
  const Schema* fields = &schema;
  for (std::string& name : path) {
    const std::optional<size_t> position = FindField(*fields, name);
    if (!position) break;
    name = (*fields)[*position].name;
    fields = &(*fields)[*position].type.children;
  }
  return path;
}

bool NamesAnother(std::string_view given, const Field& field, const Schema& siblings,
                  const TableDefinition* table) {
  const auto name_of = [&](const Field& sibling) {
    return table != nullptr ? table->PhysicalName(sibling) : sibling.name;
  };
  if (siblings.empty() || given == name_of(field)) return false;
  const std::optional<size_t> owner = FindName(siblings, given, name_of);
  return !owner || siblings[*owner].name != field.name;
}

}  // namespace silt
