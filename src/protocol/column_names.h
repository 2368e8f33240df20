#pragma once

#include "protocol/table_definition.h"

// What it takes to tell apart the columns of a table that has both `État` and `état`.
namespace silt {

/// Throws kInvalidInput if two columns or fields differ only in case, unless `existing` has both.
void CheckNamesDiffer(const Schema& schema, const Schema& existing);

/// `path` as the schema spells it, as far as the schema has it.
ColumnPath SpelledAsIn(const Schema& schema, ColumnPath path);

/// Whether data named `given`, a spelling of the name of `field`, is rather another of `siblings`.
/// With a `table`, the names are physical ones.
bool NamesAnother(std::string_view given, const Field& field, const Schema& siblings,
                  const TableDefinition* table);

}  // namespace silt
