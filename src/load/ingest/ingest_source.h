#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "exec/context.h"
#include "load/ingest/positions.h"
#include "load/text/chunk.h"

namespace silt {

/// What a source needs to know of the batch that it is to fill.
struct BatchRequest {
  Context& context;
  const Schema& table;
  const ColumnNames& expected;
  /// It ends with the chunk that reaches this size.
  int64_t size_bytes = 0;
  /// A pipe is read until then.
  int64_t deadline_ms = 0;
};

/// Where an ingest's records come from.
class IngestSource {
 public:
  virtual ~IngestSource() = default;

  /// The records past the positions in `state`, which move on as chunks are taken. Until Committed
  /// is called, another call gives the same records again.
  virtual NextChunk Begin(const BatchRequest& request, IngestState& state) = 0;
  virtual void Committed() = 0;

  // These three describe the last batch.

  /// Whether it took all that there was.
  virtual bool is_caught_up() const = 0;
  /// Whether nothing is left to wait for.
  virtual bool has_ended() const = 0;
  /// How old its oldest record may be: the last time that there was nothing left to read.
  virtual int64_t waiting_since_ms() const = 0;
};

using Notify = std::function<void(const std::string&)>;

/// A file, folder or glob, through growth, rotation and truncation.
std::unique_ptr<IngestSource> MakeFileSource(std::string location, FormatOptions format,
                                             bool follows, Notify notify);
/// Reads until its end, or until `stop_requested`.
std::unique_ptr<IngestSource> MakePipeSource(int descriptor, FormatOptions format,
                                             std::function<bool()> stop_requested, Notify notify);

}  // namespace silt
