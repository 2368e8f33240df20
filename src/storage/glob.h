#pragma once

#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace silt {

/// The files that `location`, as a user typed it, stands for, sorted by path; empty if none. It is
/// a file, a folder (every file below it) or a pattern, in which `*`, `?` and `[a-z]` or `[!a-z]`
/// match within a name, `**` matches any number of folders, and `{a,b}` gives alternatives. A
/// folder that a pattern matches stands for the files below it. Names that start with '.' or '_'
/// (except partition folders, "_a=1") are left out unless the pattern spells out that character.
std::vector<FileInfo> ExpandGlob(Storage& storage, std::string_view location);

/// Whether it is one of those names.
bool IsHiddenName(std::string_view name);

}  // namespace silt
