#pragma once

#include <duckdb.hpp>

#include <functional>
#include <string>
#include <string_view>

// What the spark_*.cpp files share. Spark's meaning is given in three steps: spark_semantics.cpp
// rewrites the syntax tree, spark_typed.cpp finishes the rewrites that depend on types when they
// are bound, and spark_kernels.cpp computes what DuckDB cannot.
namespace silt {

using Syntax = duckdb::unique_ptr<duckdb::ParsedExpression>;

/// Parses `pattern`, an expression in DuckDB's dialect, and puts `argument(n, is_last_use)` in the
/// place of each $n, which counts from 1. In it, typed.rule(...) stands for Typed("rule", ...).
Syntax FillPattern(const std::string& pattern, const std::function<Syntax(size_t, bool)>& argument);

/// A call that the named rule replaces once the arguments' types are known.
Syntax Typed(const std::string& rule, duckdb::vector<Syntax> arguments);

/// An argument of more nodes than this is not copied for each use, since nested calls would double
/// it at each level.
inline constexpr int kMaxCopiedNodes = 100;

/// STRUCT(metadata BLOB, value BLOB).
const duckdb::LogicalType& VariantType();

/// Whether `text` starts like 2025-03-04.
bool StartsWithDate(std::string_view text);

void RegisterTypedRules(duckdb::ExtensionLoader& loader);
void RegisterKernels(duckdb::ExtensionLoader& loader);
void RegisterVariantFunctions(duckdb::ExtensionLoader& loader);

}  // namespace silt
