#pragma once

#include <string>
#include <vector>

#include "data/write_context.h"

namespace silt {

/// The change data of several statements as if they had been one: a row that was inserted and then
/// updated is inserted, one that was updated twice is updated once, and so on. Nothing if `net`
/// says as much by itself. `written` has, oldest first, each file that the statements wrote.
std::vector<CdcFile> WriteNetChanges(const WriteContext& context, const Actions& net,
                                     const std::vector<std::string>& written);

}  // namespace silt
