#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "protocol/schema.h"

// Schemas to and from Arrow with what their columns declare, such as NOT NULL and comments.
namespace silt {

/// FromArrowSchema, with the metadata of the columns.
Schema ToDeltaSchema(const arrow::Schema& schema);

/// ToArrowSchema, with the nullability and metadata of the columns. With `nested`, also of the
/// fields within them, so that the types are no longer those of the rows.
std::shared_ptr<arrow::Schema> ToDeclaredArrowSchema(const Schema& schema, bool nested = false);

}  // namespace silt
