#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

// The names of columns and fields ignore case, in every alphabet. A table may still hold two that
// differ only in that, so the closest spelling wins.
namespace silt {

/// The same for all spellings of a name, and those that Spark and delta-rs take for one.
std::string FoldCase(std::string_view name);

enum class Likeness { kNone, kButForCase, kButForAsciiCase, kExact };
Likeness CompareNames(std::string_view left, std::string_view right);

/// The position of the item whose name is closest to `name`. Empty if that would be a guess.
template <typename Items, typename NameOf = std::identity>
std::optional<size_t> FindName(const Items& items, std::string_view name, NameOf name_of = {}) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (std::invoke(name_of, items[i]) == name) return i;
  }
  std::optional<size_t> found;
  int count = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const Likeness likeness = CompareNames(std::invoke(name_of, items[i]), name);
    if (likeness == Likeness::kButForAsciiCase) return i;
    if (likeness == Likeness::kButForCase && ++count == 1) found = i;
  }
  return count == 1 ? found : std::nullopt;
}

}  // namespace silt
