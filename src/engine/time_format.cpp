#include "engine/time_format.h"

#include <algorithm>
#include <array>
#include <duckdb/function/scalar/strftime_format.hpp>

#include "base/format.h"
#include "silt/error.h"

namespace silt {
namespace {

std::string StrftimeField(std::string_view letters) {
  constexpr auto kFields = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"yyyy", "%Y"}, {"y", "%Y"},    {"yy", "%y"}, {"MMMM", "%B"},   {"MMM", "%b"}, {"MM", "%m"},
      {"M", "%-m"},   {"dd", "%d"},   {"d", "%-d"}, {"DDD", "%j"},    {"D", "%-j"},  {"HH", "%H"},
      {"H", "%-H"},   {"hh", "%I"},   {"h", "%-I"}, {"mm", "%M"},     {"m", "%-M"},  {"ss", "%S"},
      {"s", "%-S"},   {"SSS", "%g"},  {"a", "%p"},  {"SSSSSS", "%f"}, {"E", "%a"},   {"EE", "%a"},
      {"EEE", "%a"},  {"EEEE", "%A"},
  });
  if (letters[0] == 'X' || letters[0] == 'Z') return "%z";
  for (const auto& [java, c] : kFields) {
    // Two digits would be read as a year from 1969, and by Spark as one from 2000.
    if (java == letters && java != "yy") return std::string(c);
  }
  throw Error(ErrorKind::kInvalidInput, Format("the date pattern '{}' is not supported", letters));
}

/// One of Java's date patterns, such as dd/MM/yyyy, as strptime spells it.
std::string StrftimePattern(const std::string& java) {
  std::string pattern;
  bool quoted = false;
  for (size_t i = 0; i < java.size();) {
    const char c = java[i];
    size_t size = 1;
    if (java.compare(i, 2, "''") == 0) {
      pattern += c;
      size = 2;
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (!quoted && (duckdb::StringUtil::CharacterIsAlpha(c) || c == '[' || c == ']')) {
      size = std::min(java.find_first_not_of(c, i), java.size()) - i;
      pattern += StrftimeField(std::string_view(java).substr(i, size));
    } else {
      pattern.append(c == '%' ? 2 : 1, c);
    }
    i += size;
  }
  return pattern;
}

/// strptime would date 04/03/25 to the first century.
bool HasFourDigits(std::string_view text) {
  const auto is_digit = [](char c, bool) { return c >= '0' && c <= '9'; };
  return !std::ranges::search_n(text, 4, true, is_digit).empty();
}

}  // namespace

struct TimeFormat::Parser {
  duckdb::StrpTimeFormat format;
  bool has_full_year = false;
};

TimeFormat::TimeFormat(const std::string& pattern) {
  auto parser = std::make_shared<Parser>();
  std::string problem = duckdb::StrTimeFormat::ParseFormatSpecifier(
      pattern.find('%') == std::string::npos ? StrftimePattern(pattern) : pattern, parser->format);
  if (parser->format.HasFormatSpecifier(duckdb::StrTimeSpecifier::TZ_NAME)) {
    problem = "%Z is not supported, as the names of zones are ambiguous";
  }
  if (!problem.empty()) {
    throw Error(ErrorKind::kInvalidInput, Format("the date pattern '{}': {}", pattern, problem));
  }
  has_zone_ = parser->format.HasFormatSpecifier(duckdb::StrTimeSpecifier::UTC_OFFSET);
  parser->has_full_year = parser->format.HasFormatSpecifier(duckdb::StrTimeSpecifier::YEAR_DECIMAL);
  parser_ = std::move(parser);
}

std::optional<int64_t> TimeFormat::Parse(std::string_view text) const {
  if (has_zone_ && text.ends_with('Z'))
    return Parse(std::string(text.substr(0, text.size() - 1)) + "+00");
  duckdb::StrpTimeFormat::ParseResult parts{};
  duckdb::timestamp_t time;
  if (parser_->has_full_year && !HasFourDigits(text)) return std::nullopt;
  if (!parser_->format.Parse(text.data(), text.size(), parts) || parts.is_special ||
      !parts.TryToTimestamp(time)) {
    return std::nullopt;
  }
  return time.value;
}

}  // namespace silt
