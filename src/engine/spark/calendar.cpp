#include "engine/spark/calendar.h"

#include <algorithm>
#include <duckdb/common/types/date.hpp>
#include <utility>

#include "base/time.h"

namespace silt {
namespace {

constexpr int64_t kLastYear = 290'000;

bool Accept(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

size_t CountDigits(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
}

bool TakeNumber(std::string_view& text, size_t least, size_t most, int64_t& number) {
  const size_t size = CountDigits(text);
  if (size < least || size > most) return false;
  number = 0;
  for (const char c : text.substr(0, size)) number = (number * 10) + (c - '0');
  text.remove_prefix(size);
  return true;
}

/// Only a whole date may leave anything in `text`.
std::optional<int64_t> TakeDate(std::string_view& text) {
  CivilDay date;
  const bool is_negative = Accept(text, '-');
  if (!is_negative) Accept(text, '+');
  if (!TakeNumber(text, 4, 7, date.year)) return std::nullopt;
  if (is_negative) date.year = -date.year;
  for (int64_t* part : {&date.month, &date.day}) {
    if (!text.empty() && !(Accept(text, '-') && TakeNumber(text, 1, 2, *part))) return std::nullopt;
  }
  if (!text.empty() && text[0] != ' ' && text[0] != 'T') return std::nullopt;
  return date.Days();
}

}  // namespace

CivilDay CivilDay::Of(int64_t days) {
  int32_t year = 0;
  int32_t month = 0;
  int32_t day = 0;
  duckdb::Date::Convert(duckdb::date_t(static_cast<int32_t>(days)), year, month, day);
  return {year, month, day};
}

std::optional<int64_t> CivilDay::Days() const {
  if (std::abs(year) > kLastYear || month < 1 || month > 12 || day < 1 || day > DaysInMonth()) {
    return std::nullopt;
  }
  return duckdb::Date::FromDate(static_cast<int32_t>(year), static_cast<int32_t>(month),
                                static_cast<int32_t>(day))
      .days;
}

int64_t CivilDay::DaysInMonth() const {
  return duckdb::Date::MonthDays(static_cast<int32_t>(year), static_cast<int32_t>(month));
}

std::string_view TrimControls(std::string_view text) {
  const auto is_blank = [](unsigned char c) { return c <= ' ' || c == 0x7F; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<int64_t> ParseSparkDate(std::string_view text) {
  text = TrimControls(text);
  return TakeDate(text);
}

std::optional<ParsedTime> ParseSparkTime(std::string_view text) {
  text = TrimControls(text);
  const std::optional<int64_t> days = TakeDate(text);
  if (!days) return std::nullopt;
  ParsedTime time{.local = *days * kMicrosPerDay};
  char separator = text.empty() ? ' ' : text[0];
  for (const int64_t seconds : {3600, 60, 1}) {
    if (text.empty()) return time;
    int64_t number = 0;
    if (!Accept(text, std::exchange(separator, ':')) || !TakeNumber(text, 1, 2, number) ||
        number > (seconds == 3600 ? 23 : 59)) {
      return std::nullopt;
    }
    time.local += number * seconds * kMicrosPerSecond;
  }
  if (Accept(text, '.')) {
    int64_t unit = kMicrosPerSecond;
    const size_t size = CountDigits(text);
    for (const char c : text.substr(0, size)) time.local += (c - '0') * (unit /= 10);
    text.remove_prefix(size);
  }
  if (text.empty()) return time;
  time.zone = Zone::Find(TrimControls(text));
  return time.zone != nullptr ? std::optional(time) : std::nullopt;
}

std::string WithDashes(std::string_view text) {
  std::string dashed(TrimControls(text));
  const size_t end = std::min(dashed.find_first_of(" T"), dashed.size());
  std::replace(dashed.begin(), dashed.begin() + static_cast<ptrdiff_t>(end), '/', '-');
  return dashed;
}

std::string SparkTimeText(int64_t local) {
  std::string text = FormatTimestamp(local, ' ', 6);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace silt
