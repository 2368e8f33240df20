#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "data/lineage.h"
#include "data/write_context.h"
#include "protocol/actions.h"
#include "storage/storage.h"

namespace silt {

/// The deleted rows of `file` in the table at `location`; empty without a deletion vector. Checks
/// size, checksum and cardinality, and throws kDamaged naming the file.
RowSet ReadDeletedRows(Storage& storage, const std::string& location, const FileAction& file);

/// The storage path of the vector's file; empty for an inline one.
std::optional<std::string> DeletionVectorPath(const std::string& location,
                                              const DeletionVectorDescriptor& descriptor);

/// Puts the deletion vectors of one commit into one file. Thread-safe.
class DeletionVectorWriter {
 public:
  /// The context must outlive it.
  explicit DeletionVectorWriter(const WriteContext& context) : context_(context) {}

  DeletionVectorDescriptor Add(RowSet deleted);
  /// Makes the vectors durable.
  void Finish();

 private:
  const WriteContext& context_;
  std::mutex mutex_;
  std::unique_ptr<FileWriter> file_;
  DeletionVectorDescriptor next_;
};

}  // namespace silt
