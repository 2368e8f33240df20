#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/dropping.h"
#include "storage/storage.h"

namespace silt {

inline constexpr std::string_view kDefaultSchema = "default";

struct CatalogEntry {
  std::string schema;  ///< Both in lower case.
  std::string name;
  std::string location;
  /// The warehouse chose the location, so DROP TABLE deletes the files.
  bool managed = false;
};

/// Names of schemas and tables, kept on storage in the warehouse folder, which may be moved as a
/// whole. Names ignore case. Safe across threads and processes. Reading creates nothing.
class Warehouse {
 public:
  /// `location` is normalised. No I/O.
  Warehouse(Runtime runtime, std::string location);

  const std::string& location() const { return location_; }

  bool HasSchema(std::string_view schema) const;
  std::vector<std::string> ListSchemas() const;
  /// False if it exists.
  bool CreateSchema(std::string_view schema) const;
  /// Throws unless it is empty.
  void DropSchema(std::string_view schema) const;

  std::optional<CatalogEntry> FindTable(std::string_view schema, std::string_view name) const;
  /// Sorted. Throws kNotFound for an unknown schema.
  std::vector<CatalogEntry> ListTables(std::string_view schema) const;
  /// The entry that a new table would have, at `location` or else at <warehouse>/<name> (in
  /// <schema>.db/ outside the default schema). Throws for an unknown schema or an unusable name.
  CatalogEntry PlanTable(std::string_view schema, std::string_view name,
                         std::optional<std::string> location) const;
  /// Call after the table's first commit. False if the name is taken by another location. A managed
  /// table needs no record: it exists as soon as its log does, so a crash cannot lose the name.
  bool AddTable(const CatalogEntry& entry) const;
  /// Forgets the name, and deletes the files of a managed table.
  DeletedFiles DropTable(const CatalogEntry& entry) const;
  /// Completes a drop of that name that was cut short. Empty if there is none.
  std::optional<DeletedFiles> FinishDrop(std::string_view schema, std::string_view name) const;

 private:
  Runtime runtime_;
  std::string location_;
};

}  // namespace silt
