#pragma once

#include <string>
#include <vector>

#include "load/ingest/ingest_source.h"
#include "session/state.h"

namespace silt {

/// Creates it unless it exists. Throws if it lacks one of the columns.
void CreateBadRecordTable(Session::State& session, const TableName& table);

/// Appends the bad records of the batch that follows `state`, on its way into the table at
/// `target`. Call before that batch commits, so that none is lost; those that an attempt which
/// never committed has left there are not added again.
void KeepBadRecords(Session::State& session, const TableName& table, const std::string& target,
                    const std::string& app_id, const IngestSource& source, const IngestState& state,
                    const std::vector<BadRecord>& records);

}  // namespace silt
