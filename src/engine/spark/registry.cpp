#include "engine/spark/registry.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "engine/spark/families/aggregates.h"
#include "engine/spark/families/collections.h"
#include "engine/spark/families/documents.h"
#include "engine/spark/families/general.h"
#include "engine/spark/families/numbers.h"
#include "engine/spark/families/text.h"
#include "engine/spark/families/time.h"

namespace silt {
namespace {

using Index = std::map<std::string, std::vector<const SparkFunction*>, std::less<>>;

const Index& ByName() {
  static const Index index = [] {
    Index names;
    for (const FunctionFamily& family : FunctionFamilies()) {
      for (const SparkFunction& function : family.functions) {
        for (const std::string& name : Split(function.names, ' ')) names[name].push_back(&function);
      }
    }
    return names;
  }();
  return index;
}

}  // namespace

std::vector<SparkFunction::Parameter> SparkFunction::Parameters() const {
  std::vector<Parameter> parameters;
  for (std::string_view rest = signature; !rest.empty();) {
    const std::string_view text = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(text.size() + 2, rest.size()));
    Parameter& parameter = parameters.emplace_back(text.substr(0, text.find_first_of("=.")));
    parameter.repeats = text.ends_with("...");
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      parameter.otherwise = text.substr(equals + 1);
    }
  }
  return parameters;
}

bool SparkFunction::Takes(size_t arguments) const {
  const std::vector<Parameter> parameters = Parameters();
  const size_t least = std::ranges::count_if(
      parameters, [](const Parameter& each) { return !each.otherwise && !each.repeats; });
  return arguments >= least && (arguments <= parameters.size() || signature.ends_with("..."));
}

std::string SparkFunction::Usage() const {
  std::string usage;
  size_t open = 0;
  for (const Parameter& parameter : Parameters()) {
    if (parameter.otherwise) ++open;
    usage.append(parameter.otherwise ? "[" : "").append(usage.size() > 1 ? ", " : "");
    usage.append(parameter.kind).append(parameter.repeats ? "..." : "");
  }
  return usage.append(open, ']');
}

std::span<const FunctionFamily> FunctionFamilies() {
  using namespace families;  // NOLINT(google-build-using-namespace)
  static constexpr auto kFamilies = std::to_array<FunctionFamily>({
      {"Conditions and NULL", kConditions},
      {"Numbers", kNumbers},
      {"Bits", kBits},
      {"Text", kText},
      {"Regular expressions", kRegularExpressions},
      {"Encodings, URLs and hashes", kEncodings},
      {"Dates and times", kTime},
      {"Arrays", kArrays},
      {"Maps and structs", kMaps},
      {"Lambdas", kLambdas},
      {"Generators", kGenerators},
      {"JSON, CSV and variants", kDocuments},
      {"Aggregates", kAggregates},
      {"Windows", kWindows},
      {"Others", kOthers},
  });
  return kFamilies;
}

std::span<const SparkFunction* const> FindFunction(std::string_view name) {
  const auto found = ByName().find(name);
  if (found == ByName().end()) return {};
  return found->second;
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names;
  for (const auto& [name, rows] : ByName()) names.push_back(name);
  return names;
}

bool IsStorable(const SparkFunction& function) {
  return !function.Has(~unsigned{SparkFunction::kSyntax}) && !function.has_lambda();
}

}  // namespace silt
