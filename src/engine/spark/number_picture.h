#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/spark/digits.h"

namespace silt {

/// A format of to_char and to_number, such as $9,999.00S.
class NumberPicture {
 public:
  /// Throws kUnsupported for one that Spark does not take either.
  explicit NumberPicture(std::string_view format);

  int precision() const;
  int scale() const { return static_cast<int>(fraction_.size()); }

  /// Digits that do not fit are shown as #.
  std::string Print(Digits number) const;
  std::optional<Digits> Read(std::string_view text) const;

 private:
  /// What stands before and after the digits: S, M for MI, P for PR, and $.
  std::string before_;
  std::string after_;
  std::string whole_;  ///< Of 0, 9 and commas.
  std::string fraction_;
  bool has_point_ = false;
};

}  // namespace silt
