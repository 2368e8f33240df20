#pragma once

#include <map>
#include <set>
#include <vector>

#include "load/ingest/file_reading.h"

namespace silt {

/// The slots whose files are not where they were. They are indexed by content, so that looking a
/// file up costs no more than reading it, however many there are.
class Orphans {
 public:
  void Add(size_t slot, const FilePosition& position);
  /// Does nothing for a slot that is no orphan.
  void Remove(size_t slot, const FilePosition& position);
  bool empty() const { return by_head_.empty(); }

  /// The slots whose head and tail hashes fit the file of `reading`, the largest offset first.
  /// `reading` is left at its start.
  std::vector<size_t> FindIn(FileReading& reading) const;

 private:
  /// For a head, its size and its hash. For a tail, the offset at which it ends and its hash.
  using Key = std::pair<int64_t, uint32_t>;
  using Tails = std::set<std::pair<Key, size_t>>;
  static Key HeadOf(const FilePosition& position);

  std::map<Key, Tails> by_head_;
};

}  // namespace silt
