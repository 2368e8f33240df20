#pragma once

#include <duckdb.hpp>

#include <functional>
#include <optional>
#include <string>

// Spark's meaning is given in three steps. semantics.cpp rewrites the syntax tree by the registry.
// What depends on types waits in a call of silt_typed, which typed.cpp replaces when it is bound,
// so that the optimiser and the scans see DuckDB's own expressions. kernels/ computes the rest.
namespace silt {

using Syntax = duckdb::unique_ptr<duckdb::ParsedExpression>;
using Arguments = duckdb::vector<Syntax>;

/// An expression in DuckDB's dialect, in which $1 is the first argument, $* are all of them,
/// typed.f(...) is the rule f of rules/, and spark.f(...) is Spark's function f.
using Pattern = std::string;

/// Puts `argument(n, is_last_use)` in the place of each $n.
Syntax FillPattern(Pattern pattern, size_t count,
                   const std::function<Syntax(size_t, bool)>& argument);
/// The same with copies of `arguments`.
Syntax FillPattern(Pattern pattern, Arguments arguments);

/// "$2, $3, $4".
Pattern Places(size_t first, size_t last);

/// A call of a rule, or with "spark." in front of its name, of Spark's function.
Syntax Typed(const std::string& rule, Arguments arguments);

template <typename... Parts>
Arguments ListOf(Parts... parts) {
  Arguments arguments;
  (arguments.push_back(std::move(parts)), ...);
  return arguments;
}

Syntax CallOf(const std::string& name, Arguments arguments);
Syntax TextConstant(const std::string& text);
std::optional<std::string> StringOf(const duckdb::ParsedExpression& expression);
/// The last name of a column reference.
std::optional<std::string> ColumnOf(const duckdb::ParsedExpression& expression);
/// In lower case. Empty unless it is a call without a schema of the user's.
std::string FunctionOf(const duckdb::ParsedExpression& expression);

/// Calls `visit` for each node outside subqueries, children first.
void VisitNodes(Syntax& expression, const std::function<void(Syntax&)>& visit);

}  // namespace silt
