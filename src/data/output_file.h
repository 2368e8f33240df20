#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/column_chunk.h"

namespace silt {

/// One new Parquet file, put together from encoded row groups. Not thread-safe.
class OutputFile {
 public:
  /// The context and the layout must outlive it.
  OutputFile(const WriteContext& context, const FileLayout& layout, bool is_change_data,
             const PartitionValues& partition);

  void Append(EncodedRowGroup row_group);
  const std::string& path() const { return action_.path; }
  int64_t size_bytes() const { return action_.size_bytes; }
  /// Makes the file durable.
  AddFile Close();

 private:
  void Write(std::string_view bytes);
  std::string Statistics() const;

  const WriteContext& context_;
  const FileLayout& layout_;
  bool is_change_data_;
  AddFile action_;
  std::unique_ptr<FileWriter> file_;
  std::string unwritten_;
  std::vector<EncodedRowGroup> row_groups_;  ///< Without their bytes.
};

}  // namespace silt
