#pragma once

#include "engine/spark/patterns.h"

namespace silt {

/// Fills a pattern of the registry's family of lambdas, and puts the user's lambdas in line.
Syntax FillLambdaPattern(std::string_view pattern, Arguments arguments);

/// Puts `value` in the place of each reference that starts with `name`, and takes
/// the fields that follow it from that. Lambdas with a parameter of that name are left alone.
void ReplaceName(Syntax& expression, const std::string& name,
                 const duckdb::ParsedExpression& value);

}  // namespace silt
