#pragma once

#include "protocol/schema.h"

namespace silt {

/// Whether the type widening feature allows changing the primitive type `from` to `to`.
bool IsWidening(const DataType& from, const DataType& to);

/// Gives the field at `path` (through "element", "key" and "value" where needed) the type `to`,
/// recording "delta.typeChanges". Throws kSchemaMismatch unless every primitive that differs is
/// void, a string that gets longer, or a widening and `widening_enabled`.
void ChangeType(Schema& schema, const ColumnPath& path, const DataType& to, bool widening_enabled);

/// `current` with the fields that only `incoming` has appended, nullable, at every depth. Existing
/// types change only from void, or to a wider one that holds both if `widening_enabled`; any other
/// difference is left for the cast on assignment to settle.
Schema MergeSchemas(const Schema& current, const Schema& incoming, bool widening_enabled);

}  // namespace silt
