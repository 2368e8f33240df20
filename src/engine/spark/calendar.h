#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/spark/zone.h"

// Days and local times in the proleptic Gregorian calendar, and their text in Spark's casts.
namespace silt {

struct CivilDay {
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;

  static CivilDay Of(int64_t days);
  /// Since the epoch. Empty if there is no such day, or it is too far off for a timestamp.
  std::optional<int64_t> Days() const;
  int64_t DaysInMonth() const;
};

/// 0 for a Monday.
inline int64_t Weekday(int64_t days) { return ((days % 7) + 10) % 7; }

struct ParsedTime {
  int64_t local = 0;
  const Zone* zone = nullptr;  ///< If the text names one.

  int64_t Instant(const Zone& otherwise) const {
    return (zone != nullptr ? *zone : otherwise).ToInstant(local);
  }
};

/// 2025, 2025-3 or 2025-03-04, and then anything after a space or a T.
std::optional<int64_t> ParseSparkDate(std::string_view text);
/// Such a date, perhaps with a time, of which the end may be left out, and a zone.
std::optional<ParsedTime> ParseSparkTime(std::string_view text);
/// Spark refuses 2025/03/04, which can mean only one day. This gives 2025-03-04.
std::string WithDashes(std::string_view text);

/// 2025-03-04 05:06:07.12, without final zeros.
std::string SparkTimeText(int64_t local);

/// Without the spaces and control characters at its ends, as Spark's casts read text.
std::string_view TrimControls(std::string_view text);

}  // namespace silt
