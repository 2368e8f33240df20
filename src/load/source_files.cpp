#include "load/source_files.h"

#include <fnmatch.h>

#include <filesystem>

#include "base/format.h"
#include "base/resources.h"
#include "storage/glob.h"
#include "storage/path.h"

namespace silt {
namespace {

std::string WithoutLinks(std::string_view folder) {
  std::error_code failure;
  const std::string real = IsLocal(folder) ? std::filesystem::canonical(folder, failure) : "";
  return real.empty() ? std::string(folder) : real;
}

/// Adds the folders of which `folder` could hold data files, were they tables.
void AddPossibleTables(std::string_view folder, std::set<std::string>& folders) {
  while (folders.emplace(folder).second && !IsHiddenName(FileName(folder))) {
    folder = ParentFolder(folder);
  }
}

}  // namespace

SourceListing ListSource(Storage& storage, const std::string& location) {
  SourceListing listing{ExpandGlob(storage, location)};
  const std::string source = NormalizeLocation(location);
  if (!IsLocal(source)) return listing;
  if (const auto found = storage.Stat(source); found && found->is_folder) return listing;
  listing.may_rotate = true;
  const std::string pattern(FileName(source));
  std::set<std::string, std::less<>> named = {source};
  std::set<std::string> folders = {std::string(ParentFolder(source))};
  for (const FileInfo& file : listing.files) {
    named.insert(file.path);
    folders.emplace(ParentFolder(file.path));
  }
  const std::string stem = pattern.substr(0, pattern.find_first_of(".*?[{"));
  for (const std::string& folder : folders) {
    for (FileInfo& file : storage.List(folder, "")) {
      if (file.is_folder || named.contains(file.path)) continue;
      const std::string original = UnrotatedPath(file.path);
      const std::string name(FileName(original));
      if (original != file.path &&
          (named.contains(original) || fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0)) {
        listing.unnamed.insert(file.path);
        listing.files.push_back(std::move(file));
      } else if (!stem.empty() && name.starts_with(stem) && file.size_bytes > 0) {
        listing.neighbours.push_back(std::move(file));
      }
    }
  }
  return listing;
}

bool SourceExists(Storage& storage, const std::string& location) {
  const std::string source = NormalizeLocation(location);
  return (IsLocal(source) && storage.Stat(source)) || !ExpandGlob(storage, location).empty();
}

void RefuseTableFiles(Storage& storage, const std::string& location, FileFormat format,
                      const std::vector<FileInfo>& files) {
  constexpr int kRequests = 16;
  const std::string source = NormalizeLocation(location);
  std::set<std::string_view> parents;
  for (const FileInfo& file : files) {
    if (file.path != source &&
        (format == FileFormat::kParquet || file.path.ends_with(".parquet"))) {
      parents.insert(ParentFolder(file.path));
    }
  }
  std::set<std::string> possible;
  for (const std::string_view parent : parents) AddPossibleTables(WithoutLinks(parent), possible);
  const std::vector<std::string> folders(possible.begin(), possible.end());
  ParallelFor(folders.size(), IsLocal(source) ? 1 : kRequests, [&](size_t i) {
    const std::string& folder = folders[i];
    try {
      if (storage.List(JoinPath(folder, "_delta_log"), "").empty()) return;
    } catch (const Error& error) {
      // The right to list may end at the source.
      if (error.kind() == ErrorKind::kStorage && RelativeTo(folder, source)) return;
      throw;
    }
    throw Error(ErrorKind::kInvalidInput,
                Format("'{}' is a Delta table, whose files also hold rows that are deleted or "
                       "were never committed",
                       folder),
                Format("Read it as a table, with INSERT INTO ... SELECT * FROM delta.`{}`, or "
                       "give a source that leaves it out",
                       folder));
  });
}

std::string_view Uncompressed(std::string_view path) {
  for (const std::string_view suffix : {".gz", ".zst"}) {
    if (path.ends_with(suffix)) path.remove_suffix(suffix.size());
  }
  return path;
}

std::string UnrotatedPath(std::string_view path) {
  constexpr std::string_view kLog = ".log";
  constexpr size_t kDateDigits = 8;
  path = Uncompressed(path);
  const bool is_dated_log = path.ends_with(kLog);
  const std::string_view numbered = path.substr(0, path.size() - (is_dated_log ? kLog.size() : 0));
  const size_t end = numbered.find_last_not_of(is_dated_log ? "0123456789-._:T" : "0123456789-._");
  const std::string stem(numbered.substr(0, numbered.find_first_of("-._", end + 1)));
  const std::string_view suffix = numbered.substr(stem.size());
  // Without an extension, part-0001 is a name of its own, but not syslog.1 or messages-20250304.
  const bool is_plausible = (!is_dated_log && FileName(stem).find('.') != std::string_view::npos) ||
                            suffix.starts_with('.') || suffix.size() > kDateDigits;
  if (!is_plausible || stem.size() != end + 1 || stem.ends_with('/')) return std::string(path);
  return is_dated_log ? stem + std::string(kLog) : stem;
}

}  // namespace silt
