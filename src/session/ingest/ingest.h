#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "load/ingest/ingest_source.h"
#include "session/state.h"

namespace silt {

struct IngestOptions {
  TableName table;
  SourceOptions source;
  std::string app_id;
  int64_t interval_ms = 1000;
  /// Of the source's text.
  int64_t batch_bytes = int64_t{256} << 20;

  bool creates = false;
  std::vector<std::string> partition_by;
  std::optional<std::string> select;
  std::optional<TableName> bad_records;
  bool compacts = true;
};

/// One commit of an ingest.
struct IngestedBatch {
  Version version = 0;
  int64_t rows = 0;
  int64_t bad_records = 0;
  /// The longest that one of its records can have waited.
  int64_t lag_ms = 0;
  /// From the first read to the end of the commit, and the commit alone.
  double total_ms = 0;
  double commit_ms = 0;
};

struct IngestListener : SourceListener {
  std::function<void(const IngestedBatch&)> committed;
};

/// Loads each record of the source exactly once, however often it is stopped and run again.
void Ingest(Session::State& session, const IngestOptions& options, const IngestListener& listener);

}  // namespace silt
