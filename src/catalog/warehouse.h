#pragma once

#include "catalog/catalog.h"

namespace silt {

/// The catalog that is kept on storage in the warehouse folder, which may be moved as a whole.
/// Reading creates nothing.
///
/// A managed table lies at <warehouse>/<name>, or in <schema>.db/ outside the default schema. It
/// needs no record: it exists as soon as its log does, so a crash cannot lose the name.
class Warehouse final : public Catalog {
 public:
  /// `location` is normalised. No I/O.
  Warehouse(Runtime runtime, std::string location);

  const std::string& location() const override { return location_; }

  bool HasSchema(std::string_view schema) const override;
  std::vector<std::string> ListSchemas() const override;
  bool CreateSchema(std::string_view schema) const override;
  void DropSchema(std::string_view schema) const override;

  std::optional<CatalogEntry> FindTable(std::string_view schema,
                                        std::string_view name) const override;
  std::vector<CatalogEntry> ListTables(std::string_view schema) const override;
  CatalogEntry PlanTable(std::string_view schema, std::string_view name,
                         std::optional<std::string> location) const override;
  bool AddTable(const CatalogEntry& entry) const override;
  DeletedFiles DropTable(const CatalogEntry& entry) const override;
  std::optional<DeletedFiles> FinishDrop(std::string_view schema,
                                         std::string_view name) const override;

 private:
  Runtime runtime_;
  std::string location_;
};

}  // namespace silt
