#include "engine/spark/registry.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "base/format.h"
#include "base/text.h"

namespace silt {
namespace {

constexpr std::string_view kGeneratedFrom = "<!-- The rest is generated from the registry. -->\n";

std::string Notes(const SparkFunction& function) {
  std::vector<std::string> notes;
  if (function.pattern.empty() && !function.Has(SparkFunction::kSyntax))
    notes.emplace_back("same as DuckDB's");
  if (function.Has(SparkFunction::kDialect))
    notes.emplace_back("[dialect](sql-language.md#the-two-dialects)");
  if (IsStorable(function)) notes.emplace_back("storable");
  return Join(notes, ", ");
}

std::string Section(const FunctionFamily& family) {
  std::map<std::string, std::vector<const SparkFunction*>> by_name;
  std::string refused;
  for (const SparkFunction& function : family.functions) {
    std::vector<std::string> names;
    for (const std::string& name : Split(function.names, ' ')) {
      if (name[0] < 'a' || name[0] > 'z') continue;
      names.push_back("`" + name + "`");
      if (!function.Has(SparkFunction::kRefused)) by_name[name].push_back(&function);
    }
    if (function.Has(SparkFunction::kRefused)) {
      refused += Format("- {}{}{}\n", Join(names, " "), function.pattern.empty() ? "" : ": ",
                        function.pattern);
    }
  }
  std::string text =
      Format("\n## {}\n\n| Function | Arguments | Notes |\n|---|---|---|\n", family.title);
  for (const auto& [name, rows] : by_name) {
    std::vector<std::string> usages;
    for (const SparkFunction* row : rows) usages.push_back("(" + row->Usage() + ")");
    text += Format("| `{}` | {} | {} |\n", name, Join(usages, " or "), Notes(*rows.back()));
  }
  return refused.empty() ? text : text + "\nRefused:\n\n" + refused;
}

TEST(Registry, IsWhatTheManualLists) {
  const auto path = std::filesystem::path(SILT_SOURCE_DIR) / "docs" / "functions.md";
  std::stringstream stored;
  stored << std::ifstream(path).rdbuf();
  std::string expected =
      stored.str().substr(0, stored.str().find(kGeneratedFrom)).append(kGeneratedFrom);
  for (const FunctionFamily& family : FunctionFamilies()) expected += Section(family);
  if (std::getenv("SILT_WRITE_DOCS") != nullptr) std::ofstream(path) << expected;
  EXPECT_TRUE(stored.str() == expected)
      << "Rewrite it with SILT_WRITE_DOCS=1 build/release/bin/sql_tests";
}

TEST(Registry, CountsOptionalAndRepeatedArguments) {
  const SparkFunction function{.signature = "string, string=',', any..."};
  EXPECT_FALSE(function.Takes(0));
  EXPECT_TRUE(function.Takes(1) && function.Takes(9));
  EXPECT_EQ(function.Parameters().at(1).otherwise, "','");
}

}  // namespace
}  // namespace silt
