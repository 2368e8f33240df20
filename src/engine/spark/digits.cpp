#include "engine/spark/digits.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace silt {
namespace {

/// Past the range of a double.
constexpr int kMaxExponent = 400;

}  // namespace

std::optional<Digits> Digits::Parse(std::string_view text) {
  Digits number{.is_negative = text.starts_with('-')};
  if (number.is_negative || text.starts_with('+')) text.remove_prefix(1);
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  std::string_view power = e == text.size() ? "0" : text.substr(e + 1);
  if (power.starts_with('+') && !power.starts_with("+-")) power.remove_prefix(1);
  const std::optional<int> exponent = ParseNumber<int>(power);
  std::string digits(text.substr(0, e));
  auto point = static_cast<int64_t>(std::min(digits.find('.'), digits.size()));
  digits.erase(point, 1);
  if (!exponent || digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  point += std::clamp(*exponent, -kMaxExponent, kMaxExponent);
  digits.insert(0, std::max<int64_t>(-point, 0), '0');
  point = std::max<int64_t>(point, 0);
  digits.resize(std::max<size_t>(digits.size(), point), '0');
  number.fraction = digits.substr(point);
  number.whole = digits.substr(0, point);
  number.whole.erase(0, number.whole.find_first_not_of('0'));
  return number;
}

Digits& Digits::Round(int scale, Rounding rounding) {
  scale = std::clamp(scale, -kMaxExponent, kMaxExponent);
  const size_t tens = std::max(-scale, 0);
  const size_t places = std::max(scale, 0);
  // The zeros in front take a carry.
  std::string digits = std::string(tens + 1, '0') + whole + fraction + std::string(places + 1, '0');
  const size_t kept = whole.size() + 1 + places;
  const bool has_more = digits.find_first_not_of('0', kept + 1) != std::string::npos;
  const bool is_odd = digits[kept - 1] % 2 != 0;
  bool carry = digits[kept] >= '5';
  if (rounding == kHalfEven && digits[kept] == '5') carry = has_more || is_odd;
  if (rounding >= kCeiling) {
    carry = (has_more || digits[kept] != '0') && is_negative == (rounding == kFloor);
  }
  digits.resize(kept);
  for (size_t i = kept; carry && i-- > 0;) {
    carry = digits[i] == '9';
    digits[i] = carry ? '0' : static_cast<char>(digits[i] + 1);
  }
  fraction = digits.substr(kept - places);
  whole = digits.substr(0, kept - places) + std::string(tens, '0');
  whole.erase(0, whole.find_first_not_of('0'));
  return *this;
}

std::string Digits::Magnitude(std::string_view separator) const {
  std::string text = whole.empty() ? "0" : whole;
  for (size_t at = text.size(); !separator.empty() && at > 3;) text.insert(at -= 3, separator);
  return fraction.empty() ? text : text + "." + fraction;
}

std::string DecimalLikeJava(const std::string& plain) {
  const Digits digits = Digits::Parse(plain).value_or(Digits());
  if (!digits.whole.empty() || digits.fraction.empty()) return plain;
  const size_t first = std::min(digits.fraction.find_first_not_of('0'), digits.fraction.size() - 1);
  if (first < 6) return plain;
  std::string text = digits.fraction.substr(first);
  if (text.size() > 1) text.insert(1, ".");
  return (digits.is_negative ? "-" : "") + text + "E-" + std::to_string(first + 1);
}

std::string FormatLikeJava(double value, bool is_float) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const bool is_plain = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e7);
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 32> buffer{};
  char* end =
      is_float ? std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value), format).ptr
               : std::to_chars(buffer.begin(), buffer.end(), value, format).ptr;
  char* exponent = std::find(buffer.begin(), end, 'e');
  std::string text(buffer.begin(), exponent);
  if (text.find('.') == std::string::npos) text += ".0";
  return is_plain ? text : text + "E" + std::to_string(std::stoi(std::string(exponent + 1, end)));
}

}  // namespace silt
