#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "log/log_folder.h"
#include "log/snapshot.h"

namespace silt {

/// Over a version's live files.
struct TableTotals {
  int64_t files = 0;
  int64_t size_bytes = 0;

  bool operator==(const TableTotals&) const = default;
};

/// The required part of a version checksum file.
struct VersionChecksum {
  TableTotals totals;
  /// Early Databricks releases left these out.
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::optional<std::string> txn_id;
};

TableTotals CountFiles(const FileList& files);

/// Empty if the version has none. An empty file, which a power cut can leave, counts as none.
/// Throws kDamaged, naming the file, if it does not parse.
std::optional<VersionChecksum> ReadChecksum(const LogFolder& folder, Version version);
/// `snapshot` comes straight from a commit. Leaves a checksum that exists.
void WriteChecksum(const Snapshot& snapshot, const TableTotals& totals);

/// The totals if they can be had without loading the file list or asking a remote store.
std::optional<TableTotals> KnownTotals(const Snapshot& snapshot);

}  // namespace silt
