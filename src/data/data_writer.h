#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/batches.h"
#include "data/write_context.h"

namespace silt {

inline constexpr std::string_view kChangeTypeColumn = "_change_type";
/// A last column of this name is not stored: it gives the Lineage each row's Origin.
inline constexpr std::string_view kOriginColumn = "__silt$origin";

Batch WithOrigins(const Batch& batch, std::span<const int64_t> origins);

struct WriterOptions {
  enum class Rows {
    kNew,      ///< The table's columns.
    kTracked,  ///< Then, if row tracking is on, the int64 row id and commit version; null is fresh.
    kChanges,  ///< Then _change_type. The files go to _change_data and have no statistics.
  };
  Rows rows = Rows::kNew;
  /// Default: the table's.
  std::optional<int64_t> target_file_bytes;
  /// Also start a new file after exactly this many rows.
  std::optional<int64_t> max_file_rows;
  /// False for rows that come from the table, or have been through a RowChecker.
  bool check_rows = true;
};

/// Turns batches into Parquet files with statistics, in parallel and in bounded memory: the one
/// writer behind every statement. Rows keep the order of the calls within each partition, and a
/// small write makes one file for each partition however many threads call.
class DataWriter {
 public:
  explicit DataWriter(WriteContext context, WriterOptions options = {});
  ~DataWriter();

  /// `batch` has the table's columns, by position, in the types of ToArrowSchema. Enforces NOT
  /// NULL and CHAR and VARCHAR lengths at every depth (kConstraintViolation, with column and row),
  /// but no rule that is an expression. Thread-safe; blocks while the memory budget is used up.
  void Write(const Batch& batch);

  /// Makes all files durable and returns them. No rows, no files.
  [[nodiscard]] std::vector<AddFile> Finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace silt
