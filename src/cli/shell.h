#pragma once

#include "cli/dot_commands.h"
#include "silt/session.h"

namespace silt {

/// Reads and runs statements at a terminal until the user leaves. Errors are shown, not thrown.
void RunShell(const SessionOptions& options, ShellSettings settings);

}  // namespace silt
