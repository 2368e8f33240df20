#pragma once

#include "load/loader.h"

namespace silt {

/// `inferred` without the keys, at any depth, that would reach `table` (null for one still to be
/// made) and cannot be columns of it. Each goes into `unfit`, so that only its records are bad.
/// `source` has the fields that are known already.
Schema FieldsThatFit(Context& context, const LoadPlan& plan, const TableDefinition* table,
                     const Schema& source, const Schema& inferred, UnfitKeys& unfit);

}  // namespace silt
