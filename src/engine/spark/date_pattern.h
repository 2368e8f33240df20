#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/spark/calendar.h"

namespace silt {

/// One of Spark's date patterns, such as dd/MM/yyyy. Names are English.
class DatePattern {
 public:
  /// Throws kUnsupported for letters that Spark does not take either.
  explicit DatePattern(std::string_view pattern);

  std::string Format(int64_t instant, std::string_view zone) const;
  /// Empty unless all of `text` fits, and names a time that exists.
  std::optional<ParsedTime> Parse(std::string_view text) const;

  /// A run of one letter, a bracket around an optional part, or text.
  struct Part {
    char letter = 0;
    size_t count = 0;
    std::string text;
  };

 private:
  std::vector<Part> parts_;
};

}  // namespace silt
