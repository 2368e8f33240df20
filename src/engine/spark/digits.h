#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace silt {

/// A number as decimal text. Spark rounds the digits that a double prints as, not its binary value.
struct Digits {
  enum Rounding { kHalfUp, kHalfEven, kCeiling, kFloor };

  /// Such as -1.5 or 2E-3.
  static std::optional<Digits> Parse(std::string_view text);

  /// Leaves exactly `scale` fraction digits. A negative scale rounds to tens, hundreds and so on.
  Digits& Round(int scale, Rounding rounding);
  bool is_zero() const { return (whole + fraction).find_first_not_of('0') == std::string::npos; }
  /// Without the sign. `separator` goes between thousands.
  std::string Magnitude(std::string_view separator = "") const;
  std::string ToString() const { return (is_negative && !is_zero() ? "-" : "") + Magnitude(); }

  bool is_negative = false;
  std::string whole;  ///< Without leading zeros.
  std::string fraction;
};

/// Java prints a decimal with an exponent once six zeros follow its point: 5E-18.
std::string DecimalLikeJava(const std::string& plain);
/// As Spark prints a DOUBLE or a FLOAT: 1.0, 1.0E10, NaN, Infinity.
std::string FormatLikeJava(double value, bool is_float);

}  // namespace silt
