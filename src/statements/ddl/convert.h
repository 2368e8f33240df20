#pragma once

#include "exec/context.h"

namespace silt {

/// CONVERT TO DELTA, with the name, description and properties of `metadata`.
Outcome RunConvert(Context& context, const ConvertToDelta& statement, Metadata metadata);

}  // namespace silt
