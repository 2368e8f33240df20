#pragma once

#include <duckdb.hpp>

namespace silt {

/// A call that computes `body`, of which DuckDB sees only the columns that it reads. Its binder and
/// optimizer take cubic time in an expression's depth, and cannot be interrupted meanwhile.
/// A reference to position n in `body` stands for `shared[n]`, which is computed once.
duckdb::unique_ptr<duckdb::Expression> Seal(
    duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression> body,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> shared = {});

}  // namespace silt
