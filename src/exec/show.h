#pragma once

#include "exec/context.h"

namespace silt {

/// `rows` as a result. They pass through the engine, so that times are in the session's zone.
Outcome Show(Context& context, const Batch& rows);

}  // namespace silt
