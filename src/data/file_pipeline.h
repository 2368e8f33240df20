#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "data/column_chunk.h"
#include "data/lineage.h"
#include "data/task_pool.h"

namespace silt {

/// A row group that is yet to be encoded, or copied from another file.
struct RowGroupJob {
  int64_t rows = 0;
  /// About what it holds in memory until it is written.
  int64_t memory_bytes = 0;
  /// Called once for each column, on any thread.
  std::function<EncodedColumn(const StoredColumn&)> make_column;
  /// Of all its rows, or of none.
  Origins origins;
};

/// Makes the columns of row groups in parallel, appends them to files in order, and closes the
/// files in the background. Thread-safe. A failure surfaces in a later call that waits.
class FilePipeline {
 public:
  /// A sequence of files of one partition, of which one at a time is open.
  struct Lane;

  /// A file ends with the row group that takes it to `target_file_bytes`.
  FilePipeline(WriteContext context, WriterOptions::Rows rows, int64_t target_file_bytes);
  ~FilePipeline();

  const WriteContext& context() const { return context_; }

  Lane& NewLane(PartitionValues partition);
  /// These two do not block. A file is created by its first row group.
  void Add(Lane& lane, RowGroupJob job);
  void EndFile(Lane& lane);

  /// Works on the jobs until there is room for more.
  void WaitForRoom();
  /// Every lane's last file must have been ended. The files come in order of their lanes.
  std::vector<AddFile> Finish();

 private:
  struct Step;

  void MakeColumns(Lane& lane, Step& step, size_t first, size_t end);
  void Advance(Lane& lane);
  void CloseFile(Lane& lane);

  WriteContext context_;
  WriterOptions::Rows rows_;
  int64_t target_file_bytes_;

  std::mutex mutex_;
  std::unique_ptr<FileLayout> layout_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  /// By lane and place in it.
  std::map<std::pair<size_t, size_t>, AddFile> files_;
  std::atomic<int64_t> pending_jobs_ = 0;
  std::atomic<int64_t> pending_bytes_ = 0;
  // Last, as their tasks use all of the above, and the encoders' use the closers.
  TaskPool closers_;
  TaskPool encoders_;
};

}  // namespace silt
