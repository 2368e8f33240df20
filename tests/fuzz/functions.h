#pragma once

#include <string_view>

namespace silt {

/// The first byte chooses a function, and a line break parts its two arguments.
void FuzzFunctions(std::string_view input);

}  // namespace silt
