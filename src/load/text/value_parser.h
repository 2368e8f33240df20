#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/time_format.h"
#include "load/text/format_options.h"
#include "silt/error.h"

namespace silt {

/// Reads text as a value of a primitive type, exactly or not at all. Thread-safe.
class ValueParser {
 public:
  /// `time_zone` is that of timestamps that name none.
  ValueParser(const FormatOptions& options, const std::string& time_zone);

  /// Appends the value as Arrow stores it, a boolean as one byte. False if `text` is no such value.
  bool Append(std::string_view text, const DataType& type, std::string& bytes) const;
  /// Why Append refused, and the option that would settle it.
  Error Explain(std::string_view text, const DataType& type, const std::string& column) const;

 private:
  bool AppendNumber(std::string_view text, const DataType& type, std::string& bytes) const;
  std::optional<std::string> WithoutSeparators(std::string_view text) const;
  std::optional<int64_t> ParseDay(std::string_view text) const;
  std::optional<int64_t> ParseTime(std::string_view text, bool is_instant) const;
  std::string Remedy(std::string_view text, const DataType& type) const;

  FormatOptions options_;
  std::optional<TimeFormat> date_format_;
  std::optional<TimeFormat> timestamp_format_;
  std::string time_zone_;  ///< Empty for UTC.
};

/// The start of a text, for a message.
std::string Excerpt(std::string_view text);

/// 1.000 is one in some countries and a thousand in others.
bool MayHaveThousandsPoint(std::string_view text);

}  // namespace silt
