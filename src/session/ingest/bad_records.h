#pragma once

#include <string>
#include <vector>

#include "exec/context.h"
#include "load/ingest/positions.h"
#include "load/text/chunk.h"
#include "session/state.h"

namespace silt {

/// Unless it exists.
void CreateBadRecordTable(Session::State& session, const TableName& table);

/// Appends the bad records of the batch that follows `state`, on its way into the table at
/// `target`. Call before that batch commits, so that none is lost; those that an attempt which
/// never committed has left there are not added again.
void KeepBadRecords(Session::State& session, const TableName& table, const std::string& target,
                    const std::string& app_id, const IngestState& state,
                    const std::vector<BadRecord>& records);

}  // namespace silt
