#include "data/lineage.h"

#include <arrow/array/array_primitive.h>

namespace silt {
namespace {

constexpr Origin kPositionMask = (Origin{1} << kPositionBits) - 1;

/// Adds to `found` the places, from `place` on, of those of a run of positions that are in `rows`.
void FindInRun(const RowSet& rows, uint64_t first, uint64_t count, uint64_t place, RowSet& found) {
  if (count == 1) {
    if (rows.contains(first)) found.add(place);
    return;
  }
  RowSet run;
  run.addRange(first, first + count);
  for (const uint64_t position : run& rows) found.add(place + position - first);
}

}  // namespace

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

void Origins::Append(Origin first, int64_t count, const Mask& keep) {
  if (!keep) return Append(first, count);
  for (int64_t start = 0, end = 0; start < count; start = ++end) {
    while (end < count && keep->Value(end)) ++end;
    Append(first + start, end - start);
  }
}

Origin Lineage::AddSources(const std::vector<std::string>& names) {
  const std::scoped_lock lock(mutex_);
  const int64_t first = last_source_ + 1;
  for (const std::string& name : names) sources_.emplace(name, ++last_source_);
  if (last_source_ > INT64_MAX >> kPositionBits) {
    free_bytes_ = -1;
    return kNone;
  }
  return first << kPositionBits;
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
  const auto [first, end] = sources_.equal_range(source);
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
  std::vector<const std::optional<RowSet>*> by_source(last_source_ + 1);
  for (const auto& [source, rows] : withdrawn_) by_source[source] = &rows;
  for (const auto& [path, origins] : files_) {
    RowSet found;
    uint64_t place = 0;
    origins.ForEachRun([&](Origin first, uint64_t count) {
      const std::optional<RowSet>* rows = by_source[first >> kPositionBits];
      if (rows != nullptr && *rows) FindInRun(**rows, first & kPositionMask, count, place, found);
      if (rows != nullptr && !*rows) found.addRange(place, place + count);
      place += count;
    });
    if (!found.isEmpty()) files.emplace(path, std::move(found));
  }
  withdrawn_.clear();
  return files;
}

}  // namespace silt
