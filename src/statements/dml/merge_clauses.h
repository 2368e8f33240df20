#pragma once

#include <vector>

#include "statements/dml/merge_source.h"

namespace silt {

/// The clauses of a MERGE with each assignment spelled out. If `evolves`, what they assign and the
/// table lacks is staged in `transaction`. `target` is the table as it was before.
std::vector<MergeClause> ResolveClauses(Engine& engine, Transaction& transaction,
                                        const ScopeTable& target, const MergeSource& source,
                                        std::vector<MergeClause> clauses, bool evolves);

}  // namespace silt
