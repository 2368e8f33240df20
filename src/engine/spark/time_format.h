#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace silt {

/// For text that DuckDB would date to the first century: 04/03/25 under a pattern with a full
/// year, and the same without a pattern.
bool HasFourDigits(std::string_view text);
bool StartsWithShortNumber(std::string_view text);

/// One of Java's date patterns, such as dd/MM/yyyy, as strftime or strptime spells it. Throws
/// kInvalidInput for letters that they lack.
std::string StrftimePattern(const std::string& java, bool for_parsing);

/// Reads dates and times by a pattern: strptime's if it has a '%', else Java's. Thread-safe.
class TimeFormat {
 public:
  explicit TimeFormat(const std::string& pattern);

  /// Microseconds since the epoch; in UTC if has_zone(), else on the clock of whoever wrote it.
  std::optional<int64_t> Parse(std::string_view text) const;
  bool has_zone() const { return has_zone_; }

 private:
  struct Parser;
  std::shared_ptr<const Parser> parser_;
  bool has_zone_ = false;
};

}  // namespace silt
