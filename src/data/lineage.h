#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <roaring/roaring64map.hh>
#include <string>
#include <vector>

#include "data/arrays.h"

namespace silt {

/// Positions of physical rows within one data file.
using RowSet = roaring::Roaring64Map;

/// An input row of a transaction: the number of its source above kPositionBits, and its position.
using Origin = int64_t;
inline constexpr int kPositionBits = 40;

inline uint64_t PositionOf(Origin origin) { return origin & ((Origin{1} << kPositionBits) - 1); }

/// Adds to `to` what `from` has of the `count` positions from `first` on, moved to `to_first`.
void CopyPositions(const RowSet& from, uint64_t first, uint64_t count, RowSet& to,
                   uint64_t to_first);

/// The origins of a sequence of rows. Consecutive ones take no room.
class Origins {
 public:
  void Append(Origin first, int64_t count = 1);
  void Append(const Origins& more);
  /// An int64 array without NULL.
  void Append(const arrow::Array& origins);
  /// Those of the rows `begin` to before `end` that `keep` leaves, where row 0 is from `first`.
  void Append(Origin first, const Mask& keep, int64_t begin, int64_t end);

  int64_t rows() const { return rows_; }
  int64_t memory_bytes() const { return std::ssize(entries_) * int64_t{sizeof(Origin)}; }

  /// Calls `visit(first, count)` for each run of consecutive origins.
  template <typename Visit>
  void ForEachRun(const Visit& visit) const {
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Origin first = entries_[i];
      visit(first, i + 1 < entries_.size() && entries_[i + 1] < 0 ? -entries_[++i] : 1);
    }
  }

 private:
  std::vector<int64_t> entries_;  ///< An origin, then the negated length of its run if above 1.
  Origin next_ = -1;
  int64_t rows_ = 0;
};

/// Knows which input row each row of a transaction's new files was made from, so that the work on
/// rows that a concurrent commit has taken away can be withdrawn. Thread-safe.
class Lineage {
 public:
  /// The origin of rows that were made from none.
  static constexpr Origin kNone = 0;

  struct Source {
    std::string_view name;  ///< A path in the log. Empty for rows that are new to the table.
    /// The rows made from it have new values. A file can be a source both ways.
    bool is_updated = false;
  };

  /// It gives up, rather than take more memory than that.
  explicit Lineage(int64_t max_bytes) : free_bytes_(max_bytes) {}

  /// Numbers sources one after another. Returns the origin of the first row of the first.
  Origin AddSources(const std::vector<std::string>& names, bool is_updated = false);
  Source SourceOf(Origin origin) const;
  /// Notes the next rows of the new file `path`.
  void Record(const std::string& path, const Origins& origins);
  /// Forgets the new file `path`, and returns what it knew.
  Origins Take(const std::string& path);
  bool gave_up() const;

  /// Marks what has so far been made from `rows` of a source; without `rows`, from any.
  void Withdraw(const std::string& source, const std::optional<RowSet>& rows);
  /// The positions of the marked rows in each new file that has any. Clears the marks.
  std::map<std::string, RowSet> TakeWithdrawn();

 private:
  mutable std::mutex mutex_;
  int64_t free_bytes_;
  std::multimap<std::string, int64_t> numbers_;
  std::deque<Source> sources_ = {{}};  ///< By number.
  std::map<std::string, Origins> files_;
  std::map<int64_t, std::optional<RowSet>> withdrawn_;  ///< By source.
};

}  // namespace silt
