#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/committer.h"
#include "log/dropping.h"

namespace silt {

inline constexpr std::string_view kDefaultSchema = "default";

struct CatalogEntry {
  std::string schema;  ///< Both in lower case.
  std::string name;
  std::string location;
  /// The catalog chose the location, so DROP TABLE deletes the files.
  bool managed = false;
  /// Null unless the catalog decides the table's commits.
  std::shared_ptr<Committer> committer;
};

/// Names of schemas and tables. They ignore case. Safe across threads and processes.
class Catalog {
 public:
  virtual ~Catalog() = default;

  /// A folder or URL, for messages.
  virtual const std::string& location() const = 0;

  virtual bool HasSchema(std::string_view schema) const = 0;
  virtual std::vector<std::string> ListSchemas() const = 0;
  /// False if it exists.
  virtual bool CreateSchema(std::string_view schema) const = 0;
  /// Throws unless it is empty.
  virtual void DropSchema(std::string_view schema) const = 0;

  virtual std::optional<CatalogEntry> FindTable(std::string_view schema,
                                                std::string_view name) const = 0;
  /// Sorted. Throws kNotFound for an unknown schema.
  virtual std::vector<CatalogEntry> ListTables(std::string_view schema) const = 0;
  /// The entry that a new table would have, at `location` or else where the catalog chooses. Throws
  /// for an unknown schema or an unusable name.
  virtual CatalogEntry PlanTable(std::string_view schema, std::string_view name,
                                 std::optional<std::string> location) const = 0;
  /// Call after the table's first commit. False if the name is taken by another location.
  virtual bool AddTable(const CatalogEntry& entry) const = 0;
  /// Forgets the name, and deletes the files of a managed table.
  virtual DeletedFiles DropTable(const CatalogEntry& entry) const = 0;
  /// Completes a drop of that name that was cut short. Empty if there is none.
  virtual std::optional<DeletedFiles> FinishDrop(std::string_view schema,
                                                 std::string_view name) const = 0;
};

}  // namespace silt
