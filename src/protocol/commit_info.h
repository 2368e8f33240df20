#pragma once

#include "protocol/actions.h"

namespace silt {

/// Checks the keys that a user has put in `info.other`, and moves those that name the user or the
/// user's note to their fields. Throws kInvalidInput for a key that only the commit may set, or a
/// value that other engines could not parse.
void AdoptCustomKeys(CommitInfo& info);

}  // namespace silt
