#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace silt {

/// Reads the dates and times of loaded files by a pattern: strptime's if it has a '%', else Java's.
/// It is more lenient than SQL's to_date, as files often leave out leading zeros. Thread-safe.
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
