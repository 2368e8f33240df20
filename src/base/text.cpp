#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.h"
#include "base/names.h"

namespace silt {
namespace {

char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char Upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

}  // namespace

std::string ToLower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), Lower);
  return result;
}

std::string ToUpper(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), Upper);
  return result;
}

bool EqualsIgnoreCase(std::string_view left, std::string_view right) {
  const auto [one, other] = std::ranges::mismatch(left, right, {}, Lower, Lower);
  if (one == left.end() || other == right.end()) return left.size() == right.size();
  return ((*one | *other) & 0x80) != 0 && FoldCase(left) == FoldCase(right);
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string Count(int64_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatBytes(int64_t size_bytes) {
  if (size_bytes < 1024) return Format("{} B", size_bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = static_cast<double>(size_bytes) / 1024;
  size_t unit = 0;
  while (size >= 1024) {
    size /= 1024;
    ++unit;
  }
  return Format("{:.1f} {}", size, kUnits.at(unit));
}

std::optional<int64_t> ParseBytes(std::string_view text, bool binary) {
  text = Trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = ParseNumber<double>(text.substr(0, digits));
  std::string unit = ToLower(Trim(text.substr(digits)));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit.ends_with('i')) {
    unit.pop_back();
    binary = true;
  }
  const size_t power = unit.empty() ? 0 : std::string_view(" kmgt").find(unit);
  if (!number || unit.size() > 1 || power == std::string_view::npos) return std::nullopt;
  const double size = *number * std::pow(binary ? 1024 : 1000, power);
  if (size >= 9e18) return std::nullopt;
  return static_cast<int64_t>(size);
}

}  // namespace silt
