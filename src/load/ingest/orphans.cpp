#include "load/ingest/orphans.h"

#include <algorithm>

namespace silt {

Orphans::Key Orphans::HeadOf(const FilePosition& position) {
  return {std::min(position.offset, FileReading::kHeadBytes), position.head_hash};
}

void Orphans::Add(size_t slot, const FilePosition& position) {
  if (position.is_vacant()) return;
  by_head_[HeadOf(position)].emplace(Key(position.offset, position.tail_hash), slot);
}

void Orphans::Remove(size_t slot, const FilePosition& position) {
  const auto tails = by_head_.find(HeadOf(position));
  if (tails == by_head_.end()) return;
  tails->second.erase({Key(position.offset, position.tail_hash), slot});
  if (tails->second.empty()) by_head_.erase(tails);
}

std::vector<size_t> Orphans::FindIn(FileReading& reading) const {
  std::vector<size_t> found;
  bool has_moved = false;
  for (auto next = by_head_.begin(); next != by_head_.end();) {
    const int64_t head_bytes = next->first.first;
    next = by_head_.lower_bound({head_bytes + 1, 0});
    const auto alike = by_head_.find({head_bytes, reading.HeadHash(head_bytes)});
    if (alike == by_head_.end()) continue;
    has_moved = true;
    const Tails& tails = alike->second;
    for (auto first = tails.begin(); first != tails.end();) {
      const int64_t offset = first->first.first;
      const std::optional<uint32_t> hash = reading.TailHash(offset);
      if (!hash) break;
      const Key tail(offset, *hash);
      for (auto match = tails.lower_bound({tail, 0}); match != tails.end() && match->first == tail;
           ++match) {
        found.push_back(match->second);
      }
      first = tails.lower_bound({{offset + 1, 0}, 0});
    }
  }
  if (has_moved) reading.Rewind();
  std::ranges::reverse(found);
  return found;
}

}  // namespace silt
