#include "storage/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "base/format.h"
#include "storage/path.h"

namespace silt {
namespace {

constexpr size_t kMaxAlternatives = 10'000;

bool HasWildcard(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

std::vector<std::string> ExpandBraces(const std::string& pattern) {
  std::vector<std::string> done;
  std::vector<std::string> pending = {pattern};
  while (!pending.empty()) {
    const std::string text = std::move(pending.back());
    pending.pop_back();
    // The innermost group first.
    const size_t close = text.find('}', text.find('{'));
    if (close == std::string::npos) {
      done.push_back(text);
      continue;
    }
    const size_t open = text.rfind('{', close);
    for (const std::string& choice : Split(text.substr(open + 1, close - open - 1), ',')) {
      pending.push_back(text.substr(0, open) + choice + text.substr(close + 1));
    }
    if (done.size() + pending.size() > kMaxAlternatives) {
      throw Error(ErrorKind::kInvalidInput,
                  Format("the pattern '{}' has over {} alternatives", pattern, kMaxAlternatives));
    }
  }
  return done;
}

using Names = std::span<const std::string>;

bool NameMatches(const std::string& pattern, const std::string& name) {
  if (IsHiddenName(name) && pattern.front() != name.front()) return false;
  return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

/// Whether `patterns` match the file at `names`, or a folder that holds it.
bool PathMatches(Names patterns, Names names) {
  if (patterns.empty()) return std::ranges::none_of(names, IsHiddenName);
  if (names.empty()) return false;
  if (patterns.front() == "**") {
    return PathMatches(patterns.subspan(1), names) ||
           (!IsHiddenName(names.front()) && PathMatches(patterns, names.subspan(1)));
  }
  return NameMatches(patterns.front(), names.front()) &&
         PathMatches(patterns.subspan(1), names.subspan(1));
}

class Expansion {
 public:
  explicit Expansion(Storage& storage) : storage_(storage) {}

  /// Adds what `patterns` match below `path`, listing only folders that can hold a match.
  void Walk(const std::string& path, Names patterns) {
    if (patterns.empty()) {
      const auto file = SplitUrl(path).path.empty() ? std::nullopt : storage_.Stat(path);
      if (file && !file->is_folder) {
        files_.push_back(*file);
      } else {
        AddTree(path, patterns);
      }
    } else if (patterns.front() == "**") {
      AddTree(path, patterns);
    } else if (!HasWildcard(patterns.front())) {
      Walk(JoinPath(path, patterns.front()), patterns.subspan(1));
    } else {
      for (FileInfo& entry : storage_.List(path, "")) {
        if (!NameMatches(patterns.front(), std::string(FileName(entry.path)))) continue;
        if (entry.is_folder) {
          Walk(entry.path, patterns.subspan(1));
        } else if (patterns.size() == 1) {
          files_.push_back(std::move(entry));
        }
      }
    }
  }

  bool empty() const { return files_.empty(); }

  std::vector<FileInfo> Finish() {
    std::ranges::sort(files_, {}, &FileInfo::path);
    files_.erase(std::ranges::unique(files_, {}, &FileInfo::path).begin(), files_.end());
    return std::move(files_);
  }

 private:
  void AddTree(const std::string& folder, Names patterns) {
    const auto enter = [&](const std::string& path) {
      const std::string name(FileName(path));
      return !IsHiddenName(name) || std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return NameMatches(pattern, name);
      });
    };
    for (FileInfo& entry : storage_.ListTree(folder, enter)) {
      if (!entry.is_folder && PathMatches(patterns, Split(*RelativeTo(folder, entry.path), '/'))) {
        files_.push_back(std::move(entry));
      }
    }
  }

  Storage& storage_;
  std::vector<FileInfo> files_;
};

}  // namespace

bool IsHiddenName(std::string_view name) {
  return name.starts_with('.') ||
         (name.starts_with('_') && name.find('=') == std::string_view::npos);
}

std::vector<FileInfo> ExpandGlob(Storage& storage, std::string_view location) {
  Expansion expansion(storage);
  // A name that exists as it stands is no pattern.
  const std::string literal = NormalizeLocation(location);
  if (literal.find('*') == std::string::npos &&
      SplitUrl(literal).authority.find('{') == std::string::npos) {
    expansion.Walk(literal, {});
    if (!expansion.empty() || literal.find_first_of("?[{") == std::string::npos) {
      return expansion.Finish();
    }
  }
  for (const std::string& alternative : ExpandBraces(std::string(location))) {
    // Only what the user typed is a pattern, not the current or home folder in front of it.
    const size_t wildcard = alternative.find_first_of("*?[");
    if (wildcard == std::string::npos) {
      expansion.Walk(NormalizeLocation(alternative), {});
      continue;
    }
    const size_t start = alternative.rfind('/', wildcard) + 1;
    std::vector<std::string> patterns = Split(alternative.substr(start), '/');
    std::erase_if(patterns, [](const std::string& name) { return name.empty() || name == "."; });
    expansion.Walk(NormalizeLocation(start == 0 ? "." : alternative.substr(0, start)), patterns);
  }
  return expansion.Finish();
}

}  // namespace silt
