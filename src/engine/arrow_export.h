#pragma once

#include <duckdb.hpp>
#include <duckdb/common/arrow/arrow_appender.hpp>
#include <functional>

#include "base/batches.h"
#include "engine/conversion.h"

namespace silt {

/// Gathers a query's chunks into Arrow batches of a few megabytes. For one thread.
class BatchBuilder {
 public:
  /// With `stored`, the batches have its columns as ToArrowSchema gives them; else the query's.
  BatchBuilder(duckdb::ClientContext& context, const duckdb::vector<duckdb::LogicalType>& types,
               const duckdb::vector<std::string>& names, const Schema* stored);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  /// True once a batch is due.
  bool Append(duckdb::DataChunk& chunk);
  /// Null if there are no rows.
  Batch Take();

 private:
  duckdb::ClientContext& context_;
  duckdb::ClientProperties properties_;
  std::vector<Conversion> conversions_;
  duckdb::vector<duckdb::LogicalType> types_;
  std::shared_ptr<arrow::Schema> exported_schema_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<duckdb::ArrowAppender> appender_;
  duckdb::idx_t batch_rows_ = STANDARD_VECTOR_SIZE;
  int64_t appended_bytes_ = 0;
};

/// Makes the connection's next query hand its rows to `sink`, from all threads.
void CollectInto(duckdb::ClientContext& context, const Schema& schema,
                 const std::function<void(const Batch&)>& sink);

}  // namespace silt
