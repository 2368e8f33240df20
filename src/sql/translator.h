#pragma once

#include "sql/cursor.h"
#include "sql/statement.h"

// Respells Spark's queries and expressions, token by token, so that DuckDB's parser takes them.
// What they mean is settled later, on the syntax tree: see engine/spark/semantics.h.
namespace silt {

enum class Fragment {
  kQuery,
  kExpression,
  kConstant,  ///< An expression with no columns in reach, so that double quotes give strings.
  kRelation,  ///< What follows FROM.
};

/// Throws a syntax error if `tokens` is empty.
SqlText Translate(Cursor tokens, Fragment fragment);

}  // namespace silt
