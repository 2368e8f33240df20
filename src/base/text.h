#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace silt {

using StringMap = std::map<std::string, std::string>;

/// These two change ASCII letters only.
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
/// Folds all of Unicode; see base/names.h.
bool EqualsIgnoreCase(std::string_view left, std::string_view right);

std::string_view Trim(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> Split(std::string_view text, char separator);

/// Empty unless all of `text` is a number of that type.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// "1 file", "2 files".
std::string Count(int64_t count, std::string_view noun);
/// "512 B", "1.5 MiB".
std::string FormatBytes(int64_t size_bytes);
/// "1024", "512k", "1.5 GB" (powers of 1024 when `binary`, else of 1000), "2GiB".
std::optional<int64_t> ParseBytes(std::string_view text, bool binary);

}  // namespace silt
