#pragma once

#include "exec/context.h"

namespace silt {

/// CREATE TABLE ... LIKE, SHALLOW CLONE and DEEP CLONE. `table` has no snapshot if it is new.
Outcome CloneInto(Context& context, const CreateTable& statement, const OpenTable& table,
                  Transaction& transaction);

}  // namespace silt
