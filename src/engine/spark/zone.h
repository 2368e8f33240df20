#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace silt {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;

/// A time zone. An instant counts microseconds since the epoch, and a local time counts them as the
/// zone's clocks would if they had never changed. One thread at a time.
class Zone {
 public:
  /// By a name such as Asia/Kolkata, or an offset such as +05:30 or UTC+8. Null if there is no such
  /// zone. The calling thread keeps it.
  static const Zone* Find(std::string_view name);
  /// The same, but throws kInvalidInput.
  static const Zone& Named(std::string_view name);

  ~Zone();

  /// Set if the name is an offset, or UTC.
  std::optional<int64_t> fixed_offset() const;
  int64_t OffsetAt(int64_t instant) const;
  int64_t ToLocal(int64_t instant) const { return instant + OffsetAt(instant); }
  /// A time that the clocks skip or repeat takes the offset from before the change, unless it
  /// exists with the offset `preferred`.
  int64_t ToInstant(int64_t local, std::optional<int64_t> preferred = {}) const;
  /// Such as PST or Pacific Standard Time.
  std::string DisplayName(int64_t instant, bool in_full) const;

 private:
  Zone();

  struct Rules;
  std::unique_ptr<Rules> rules_;  ///< Null for a fixed offset.
  /// The last answer, and the instants for which it holds.
  mutable int64_t offset_ = 0;
  mutable int64_t from_ = INT64_MIN;
  mutable int64_t until_ = INT64_MAX;
};

}  // namespace silt
