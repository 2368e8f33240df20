#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "exec/context.h"
#include "load/ingest/positions.h"
#include "load/text/chunk.h"

namespace silt {

struct SourceOptions {
  /// A file, folder or glob; "-" is standard input.
  std::string location;
  /// Default: what the source finds fitting.
  std::optional<FileFormat> format;
  StringMap format_options;
  /// Whether to wait for more once all is loaded.
  bool follows = false;
};

struct SourceListener {
  /// Once it is true, the ingest commits what is pending and returns.
  std::function<bool()> stop_requested;
  /// Warnings and remarks, from any thread.
  std::function<void(const std::string&)> notify;
};

/// What a source needs to know of the batch that it is to fill.
struct BatchRequest {
  Context& context;
  const Schema& table;
  const ColumnNames& expected;
  /// The batch ends with the chunk that reaches this size.
  int64_t size_bytes = 0;
  /// A source that waits for records does so until then.
  int64_t deadline_ms = 0;
};

/// Where an ingest's records come from.
class IngestSource {
 public:
  virtual ~IngestSource() = default;

  /// Starts a batch of the records past the positions in `state`. When it gives null, `state` has
  /// moved past them, and is committed with their rows. The commit may fail, or a rival may get
  /// there first: until Committed is called, the next call must not count on this one.
  virtual NextChunk Begin(const BatchRequest& request, SourceState& state) = 0;
  virtual void Committed() = 0;

  /// Whether it waits for records itself, and ends itself when asked to stop. Otherwise the ingest
  /// sleeps between batches.
  virtual bool waits_for_records() const { return false; }
  /// The part of a Chunk::file that is the same whenever its records are read again.
  virtual std::string LastingName(std::string_view name) const { return std::string(name); }

  // These describe the last batch.

  /// How its chunks are to be decoded.
  virtual const FormatOptions& format() const = 0;
  /// Whether it took all that there was.
  virtual bool is_caught_up() const = 0;
  /// Whether nothing is left to wait for.
  virtual bool has_ended() const = 0;
  /// How old its oldest record may be: the last time that there was nothing left to read.
  virtual int64_t waiting_since_ms() const = 0;
};

/// A file, folder or glob, through growth, rotation and truncation.
std::unique_ptr<IngestSource> MakeFileSource(const SourceOptions& options,
                                             const SourceListener& listener);
/// Standard input.
std::unique_ptr<IngestSource> MakePipeSource(const SourceOptions& options,
                                             const SourceListener& listener);

inline std::unique_ptr<IngestSource> OpenSource(const SourceOptions& options,
                                                const SourceListener& listener) {
  if (options.location == "-") return MakePipeSource(options, listener);
  return MakeFileSource(options, listener);
}

}  // namespace silt
