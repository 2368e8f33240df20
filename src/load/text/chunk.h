#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/batches.h"
#include "load/text/text_layout.h"
#include "silt/error.h"

namespace silt {

/// Whole records from one file, a few megabytes of them: the unit of parallel work.
struct Chunk {
  std::string file;
  /// Counted from 1; in a Parquet file, the row.
  int64_t first_line = 1;

  // Either these two, or `rows`.
  std::shared_ptr<const TextLayout> layout;
  std::string text;
  Batch rows;

  bool starts_within_line = false;
  /// Its new fields have been looked at.
  bool is_studied = false;
};
using ChunkPtr = std::shared_ptr<Chunk>;
/// Null at the end.
using NextChunk = std::function<ChunkPtr()>;

/// One record within a chunk. Those of Parquet files have no text.
struct RecordPlace {
  int64_t line = 0;
  std::string_view text;
};

/// The records of a chunk of text, without blank lines and comments.
std::vector<RecordPlace> RecordsOf(const Chunk& chunk);

/// CSV rows without any value, which are skipped, and the place of the first.
struct EmptyRows {
  void Add(const EmptyRows& other);
  /// Empty if there are none.
  std::optional<std::string> Warning() const;

  int64_t count = 0;
  std::string file;
  int64_t line = 0;
};

/// A record that cannot become a row.
struct BadRecord {
  std::string file;
  int64_t line = 0;
  std::string text;
  Error error;
};

}  // namespace silt
