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
  void Add(size_t slot, const Position& position);
  /// Unless it is none of them.
  void Remove(size_t slot, const Position& position);
  bool empty() const { return by_head_.empty(); }

  /// Those whose head and tail `reading` has, the furthest first. It stays at its start.
  std::vector<size_t> FindIn(FileReading& reading) const;

 private:
  /// The size of the head or the offset, and the hash that goes with it.
  using Key = std::pair<int64_t, uint32_t>;
  using Tails = std::set<std::pair<Key, size_t>>;
  static Key HeadOf(const Position& position);

  std::map<Key, Tails> by_head_;
};

}  // namespace silt
