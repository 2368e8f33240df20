#pragma once

#include <memory>
#include <string>

#include "exec/context.h"

// How a statement's queries get at tables.
namespace silt {

/// A scan of the table as the statement sees it, whose reads count in the commit.
TableScan ScanLatest(Context& context, const OpenTable& table);
/// The same for the table of `transaction`, whose rows the statement treats each on its own. It has
/// the staged definition, and so reads a new column as NULL.
TableScan ScanRowwise(Context& context, const OpenTable& table, Transaction& transaction);
/// A scan of any version, which no concurrent commit can invalidate.
TableScan ScanVersion(const std::string& name, const std::shared_ptr<DeltaLog>& log,
                      const SnapshotPtr& snapshot);

TimeTravel Evaluate(Context& context, const AsOf& as_of);
Version ResolveVersion(DeltaLog& log, const TimeTravel& as_of);
SnapshotPtr SnapshotAt(DeltaLog& log, const TimeTravel& as_of);

/// For a failure to read `path` at `version`: throws kNoSuchVersion, with the oldest version that
/// still reads, if the cause is that VACUUM has removed files of that version.
void ThrowIfVacuumed(const std::string& name, DeltaLog& log, Version version,
                     const std::string& path);

/// Answers the engine's questions about the names in the context's queries.
std::unique_ptr<Resolver> MakeResolver(Context& context);

}  // namespace silt
