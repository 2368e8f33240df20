#include "data/lineage.h"

#include <arrow/array/array_primitive.h>

namespace silt {

void CopyPositions(const RowSet& from, uint64_t first, uint64_t count, RowSet& to,
                   uint64_t to_first) {
  if (count == 1) {
    if (from.contains(first)) to.add(to_first);
    return;
  }
  auto position = from.begin();
  position.move_equalorlarger(first);
  for (; position != from.end() && *position < first + count; ++position) {
    to.add(to_first + *position - first);
  }
}

void Origins::Append(Origin first, int64_t count) {
  if (count == 0) return;
  if (first != next_) {
    entries_.push_back(first);
    if (count > 1) entries_.push_back(-count);
  } else if (entries_.back() < 0) {
    entries_.back() -= count;
  } else {
    entries_.push_back(-count - 1);
  }
  next_ = first + count;
  rows_ += count;
}

void Origins::Append(const Origins& more) {
  more.ForEachRun([&](Origin first, int64_t count) { Append(first, count); });
}

void Origins::Append(const arrow::Array& origins) {
  const auto* values = origins.data()->GetValues<Origin>(1);
  for (int64_t row = 0; row < origins.length(); ++row) Append(values[row]);
}

void Origins::Append(Origin first, const Mask& keep, int64_t begin, int64_t end) {
  if (!keep) return Append(first + begin, end - begin);
  for (int64_t row = begin; row < end; begin = ++row) {
    while (row < end && keep->Value(row)) ++row;
    Append(first + begin, row - begin);
  }
}

Origin Lineage::AddSources(const std::vector<std::string>& names, bool is_updated) {
  const std::scoped_lock lock(mutex_);
  const int64_t first = std::ssize(sources_);
  if (first + std::ssize(names) > INT64_MAX >> kPositionBits) free_bytes_ = -1;
  if (free_bytes_ < 0) return kNone;
  for (const std::string& name : names) {
    sources_.push_back({numbers_.emplace(name, sources_.size())->first, is_updated});
  }
  return first << kPositionBits;
}

Lineage::Source Lineage::SourceOf(Origin origin) const {
  const std::scoped_lock lock(mutex_);
  return sources_.at(origin >> kPositionBits);
}

void Lineage::Record(const std::string& path, const Origins& origins) {
  const std::scoped_lock lock(mutex_);
  if (free_bytes_ >= 0) free_bytes_ -= origins.memory_bytes();
  if (free_bytes_ < 0) return files_.clear();
  files_[path].Append(origins);
}

Origins Lineage::Take(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  auto file = files_.extract(path);
  if (!file) return {};
  free_bytes_ += file.mapped().memory_bytes();
  return std::move(file.mapped());
}

bool Lineage::gave_up() const {
  const std::scoped_lock lock(mutex_);
  return free_bytes_ < 0;
}

void Lineage::Withdraw(const std::string& source, const std::optional<RowSet>& rows) {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = numbers_.equal_range(source);
  for (auto entry = first; entry != end; ++entry) {
    const auto [marked, is_new] = withdrawn_.try_emplace(entry->second, rows);
    if (is_new || !marked->second) continue;
    marked->second = rows ? std::optional(*marked->second | *rows) : std::nullopt;
  }
}

std::map<std::string, RowSet> Lineage::TakeWithdrawn() {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, RowSet> files;
  if (withdrawn_.empty()) return files;
  std::vector<const std::optional<RowSet>*> by_source(sources_.size());
  for (const auto& [source, rows] : withdrawn_) by_source[source] = &rows;
  for (const auto& [path, origins] : files_) {
    RowSet found;
    uint64_t place = 0;
    origins.ForEachRun([&](Origin first, uint64_t count) {
      const std::optional<RowSet>* rows = by_source[first >> kPositionBits];
      if (rows != nullptr && *rows) CopyPositions(**rows, PositionOf(first), count, found, place);
      if (rows != nullptr && !*rows) found.addRange(place, place + count);
      place += count;
    });
    if (!found.isEmpty()) files.emplace(path, std::move(found));
  }
  withdrawn_.clear();
  return files;
}

}  // namespace silt
