#include "exec/names.h"

#include "base/format.h"
#include "storage/path.h"

namespace silt {
namespace {

std::string KeyOf(const std::string& schema, const std::string& name) {
  return ToLower(schema + '\0' + name);
}

}  // namespace

std::string DisplayName(const TableName& table) {
  if (table.is_path) return NormalizeLocation(table.name);
  return table.schema.empty() ? table.name : table.schema + "." + table.name;
}

Names::Names(Environment& environment, TransactionScope& scope, const std::string& schema,
             const std::map<std::string, Input>& own_relations)
    : environment_(environment), scope_(scope), schema_(schema), own_relations_(own_relations) {}

std::string Names::SchemaOf(const TableName& table) const {
  return table.schema.empty() ? schema_ : table.schema;
}

std::optional<std::string> Names::FindLocation(const TableName& table) {
  if (table.is_path) return NormalizeLocation(table.name);
  const std::string key = KeyOf(SchemaOf(table), table.name);
  if (auto added = scope_.FindAddedName(key)) return added;
  const std::scoped_lock lock(mutex_);
  if (!locations_.contains(key)) {
    const auto entry = environment_.catalog().FindTable(SchemaOf(table), table.name);
    if (entry) environment_.Adopt(*entry);
    locations_[key] = entry ? std::optional(entry->location) : std::nullopt;
  }
  return locations_[key];
}

std::optional<Input> Names::FindInput(const std::string& name) const {
  const auto own = own_relations_.find(ToLower(name));
  return own != own_relations_.end() ? own->second : environment_.FindRegistered(name);
}

OpenTable Names::Open(const TableName& table) {
  OpenTable open = OpenAt(DisplayName(table), OpenLog(table)->location());
  if (!open.snapshot) open.snapshot = open.log->Latest();
  return open;
}

OpenTable Names::OpenAt(const std::string& name, const std::string& location) {
  {
    const std::scoped_lock lock(mutex_);
    opened_.emplace_back(location, name);
  }
  const std::shared_ptr<DeltaLog> log = environment_.LogAt(location);
  return {name, log, scope_.Pin(*log)};
}

std::shared_ptr<DeltaLog> Names::OpenLog(const TableName& table) {
  CheckNotHidden(table);
  const std::optional<std::string> location = FindLocation(table);
  if (!location) ThrowNoSuchTable(table);
  const std::scoped_lock lock(mutex_);
  opened_.emplace_back(*location, DisplayName(table));
  return environment_.LogAt(*location);
}

void Names::Add(const CatalogEntry& entry) {
  scope_.AddName(
      KeyOf(entry.schema, entry.name), entry.location, [&catalog = environment_.catalog(), entry] {
        if (catalog.AddTable(entry)) return;
        throw Error(
            ErrorKind::kAlreadyExists,
            Format("another table took the name first; this one is at '{}'", entry.location),
            "Give it another name with CREATE TABLE ... LOCATION");
      });
}

void Names::CheckNotHidden(const TableName& table) const {
  if (table.is_path || !table.schema.empty()) return;
  if (!FindInput(table.name) && !environment_.database()->HasTemporaryView(table.name)) return;
  throw Error(
      ErrorKind::kInvalidInput,
      Format("'{}' is a temporary view or a registered frame, and no Delta table", table.name),
      Format("For a table of that name, write {}.{}", schema_, table.name));
}

void Names::ThrowNoSuchTable(const TableName& table) const {
  const auto& catalog = environment_.catalog();
  throw Error(ErrorKind::kNotFound,
              {.table = DisplayName(table),
               .cause = catalog.HasSchema(SchemaOf(table))
                            ? Format("no such table in the warehouse '{}'", catalog.location())
                            : Format("the warehouse '{}' has no schema '{}'", catalog.location(),
                                     SchemaOf(table)),
               .remedy = "SHOW TABLES lists the names; a table elsewhere is delta.`path`"});
}

void Names::NameTable(Error& error) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [location, name] : opened_) {
    if (error.context().table.empty() || error.context().table == location) {
      return error.set_table(name);
    }
  }
}

}  // namespace silt
