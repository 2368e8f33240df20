#pragma once

#include <set>
#include <string>
#include <vector>

#include "load/text/format_options.h"
#include "storage/storage.h"

// Which files the source of a load stands for.
namespace silt {

/// The files of an ingest's source, with what log rotation has made of them.
struct SourceListing {
  std::vector<FileInfo> files;
  /// Those that only log rotation ties to the source.
  std::set<std::string> unnamed;
  /// The other files beside them whose names start alike. Only a known one is ever loaded.
  std::vector<FileInfo> neighbours;
  /// Whether the source is of a kind that can have those two.
  bool may_rotate = false;
};
SourceListing ListSource(Storage& storage, const std::string& location);

/// Whether `location` is a file or a folder, or a glob that matches something.
bool SourceExists(Storage& storage, const std::string& location);

/// Throws if one of `files` is in the folder of a Delta table, where only the log tells which files
/// and rows are live. A file that `location` names on its own is let through.
void RefuseTableFiles(Storage& storage, const std::string& location, FileFormat format,
                      const std::vector<FileInfo>& files);

/// `path` without .gz or .zst.
std::string_view Uncompressed(std::string_view path);
/// The same, and without what log rotation adds, as in a.log.1 or a-2025-03-04.log.
std::string UnrotatedPath(std::string_view path);
inline bool IsRotated(std::string_view path) { return UnrotatedPath(path) != path; }

}  // namespace silt
