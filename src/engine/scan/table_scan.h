#pragma once

#include <duckdb.hpp>
#include <duckdb/common/multi_file/multi_file_list.hpp>
#include <memory>

#include "engine/scope.h"

namespace silt {

/// The files of a TableScan that the filters so far leave, in the form that DuckDB reads.
class ScannedFiles final : public duckdb::MultiFileList {
 public:
  ScannedFiles(std::shared_ptr<const TableScan> scan, bool skips, PrunedFiles pruned);

  /// Which file of the scan `file` is.
  static FileIndex IndexOf(const duckdb::OpenFileInfo& file);

  const TableScan& scan() const { return *scan_; }
  const PrunedFiles& pruned() const { return pruned_; }
  /// Empty unless the log has every file's count.
  std::optional<int64_t> ExactRows() const;
  std::unique_ptr<ScannedFiles> Narrowed(const Predicate& predicate) const;

  duckdb::unique_ptr<MultiFileList> ComplexFilterPushdown(
      duckdb::ClientContext& context, const duckdb::MultiFileOptions& options,
      duckdb::MultiFilePushdownInfo& info,
      duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) const override;
  duckdb::unique_ptr<MultiFileList> DynamicFilterPushdown(
      duckdb::ClientContext& context, const duckdb::MultiFileOptions& options,
      const duckdb::vector<std::string>& names, const duckdb::vector<duckdb::LogicalType>& types,
      const duckdb::vector<duckdb::column_t>& column_ids,
      duckdb::TableFilterSet& filters) const override;

  duckdb::vector<duckdb::OpenFileInfo> GetAllFiles() const override;
  duckdb::FileExpandResult GetExpandResult() const override;
  duckdb::idx_t GetTotalFileCount() const override { return pruned_.files.size(); }
  duckdb::unique_ptr<duckdb::NodeStatistics> GetCardinality(
      duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<MultiFileList> Copy() const override;

 protected:
  duckdb::OpenFileInfo GetFile(duckdb::idx_t position) const override;

 private:
  void KeepPartitionsWhere(duckdb::ClientContext& context, const duckdb::Expression& filter,
                           const duckdb::vector<duckdb::column_t>& column_ids);

  std::shared_ptr<const TableScan> scan_;
  bool skips_;
  PrunedFiles pruned_;
};

/// The value of a partition column for one file.
duckdb::Value PartitionValue(const TableScan& scan, FileIndex file, const Field& column);

/// DuckDB's Parquet scan, bound to `scan` on behalf of `entry`.
duckdb::TableFunction BindTableScan(duckdb::ClientContext& context,
                                    std::shared_ptr<const TableScan> scan,
                                    duckdb::TableCatalogEntry& entry,
                                    duckdb::unique_ptr<duckdb::FunctionData>& bind_data);

/// Binds a copy of one of DuckDB's table functions outside of a query's text, and keeps the
/// optimizer from taking two such scans for one.
duckdb::unique_ptr<duckdb::FunctionData> BindPrivately(duckdb::ClientContext& context,
                                                       duckdb::TableFunction& function,
                                                       duckdb::vector<duckdb::Value> arguments,
                                                       duckdb::named_parameter_map_t named = {});

/// The columns of every such scan that * leaves out.
duckdb::virtual_column_map_t HiddenColumns();

/// Null unless `bind_data` came from BindTableScan.
const ScannedFiles* FilesOf(const duckdb::FunctionData* bind_data);

}  // namespace silt
