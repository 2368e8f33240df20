#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every function of Spark's, and what silt makes of it. The rows are in families/. A call whose
// name or arguments fit no row is DuckDB's own.
namespace silt {

struct SparkFunction {
  enum Trait : unsigned {
    kVaries = 1,   ///< From call to call, or from session to session.
    kDialect = 2,  ///< It has Spark's meaning only under SET dialect = 'spark'.
    kAggregate =
        4,  ///< In its pattern, agg.f(...) is an aggregate with the call's FILTER and OVER.
    kGenerator = 8,  ///< Its pattern gives an array of structs, which become rows and columns.
    kSyntax = 16,    ///< The parser has turned it into something else before it is looked up.
    kRefused = 32,   ///< Its pattern is a remedy, if there is one.
  };

  struct Parameter {
    /// What it takes, and what that is converted to: see ParameterType in coercion.h.
    std::string_view kind;
    /// Its value if it is left out.
    std::optional<std::string_view> otherwise;
    bool repeats = false;
  };

  std::string_view names;  ///< Separated by spaces.
  /// Such as "string, int=1" or "string, any...".
  std::string_view signature;
  /// As FillPattern takes it. Empty if DuckDB's function of that name has the same meaning.
  std::string_view pattern;
  unsigned traits = 0;

  bool Has(unsigned trait) const { return (traits & trait) != 0; }
  std::vector<Parameter> Parameters() const;
  bool Takes(size_t arguments) const;
  /// Such a row is applied before types are known, as DuckDB binds a lambda only in its place.
  bool has_lambda() const { return signature.find("lambda") != std::string_view::npos; }
  /// For people: "string[, int]".
  std::string Usage() const;
};

struct FunctionFamily {
  std::string_view title;
  std::span<const SparkFunction> functions;
};

std::span<const FunctionFamily> FunctionFamilies();
/// The rows for a name in lower case, in the order in which they are tried.
std::span<const SparkFunction* const> FindFunction(std::string_view name);
std::vector<std::string> FunctionNames();

/// Whether a constraint or a generated column may call it.
bool IsStorable(const SparkFunction& function);

}  // namespace silt
