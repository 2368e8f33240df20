// Dates and times. A zone is an argument, so that the same expression always has the same value.

#include "base/time.h"

#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/date_pattern.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

using duckdb::LogicalType;

constexpr int64_t kMicrosPerHour = 3600 * kMicrosPerSecond;

/// A margin keeps a zone's offset from overflowing.
int64_t Checked(Int128 micros) {
  constexpr int64_t kLargest = INT64_MAX - (2 * kMicrosPerDay);
  if (micros > kLargest || micros < -kLargest) ThrowOverflow(LogicalType::TIMESTAMP_TZ);
  return static_cast<int64_t>(micros);
}

int64_t DayOf(int64_t local) { return FloorDivide(local, kMicrosPerDay); }
int64_t TimeOfDay(int64_t local) { return local - (DayOf(local) * kMicrosPerDay); }

Local ToLocal(Instant time, Text zone) { return {Zone::Named(zone).ToLocal(Checked(time.micros))}; }
Instant ToInstant(Local time, Text zone) {
  return {Zone::Named(zone).ToInstant(Checked(time.micros))};
}

/// What a cast gives. `is_strict` makes it an error, not NULL, if `read` cannot read the text.
template <typename Read>
auto Cast(Text text, bool is_strict, Text type, const Read& read) {
  auto value = read(text);
  if (value || !is_strict) return value;
  value = read(WithDashes(text));
  if (value) return value;
  ThrowBadValue(
      Format("the STRING value '{}' cannot be cast to {}: it must start with its year, as "
             "in '2025-03-04 05:06:07'",
             text, type));
}

std::optional<Day> ToDate(Text text, bool is_strict) {
  const std::optional<int64_t> days = Cast(text, is_strict, "DATE", ParseSparkDate);
  return days ? std::optional(Day{static_cast<int32_t>(*days)}) : std::nullopt;
}

std::optional<Local> ToLocalTime(Text text, bool is_strict) {
  const std::optional<ParsedTime> time = Cast(text, is_strict, "a timestamp", ParseSparkTime);
  return time ? std::optional(Local{time->local}) : std::nullopt;
}

std::optional<Instant> ToTimestamp(Text text, Text zone, bool is_strict) {
  // Spark takes a time alone for one of today, which would change from run to run.
  if (const Text time = TrimControls(text);
      time.find(':') < 4 && time.find('-') > time.find(':') &&
      ParseSparkTime("2000-01-01 " + std::string(time.substr(time.starts_with('T') ? 1 : 0)))) {
    throw Error(ErrorKind::kUnsupported, Format("the time '{}' has no date", text),
                "Put one in front, as in concat(current_date, ' ', time)");
  }
  const std::optional<ParsedTime> time = Cast(text, is_strict, "a timestamp", ParseSparkTime);
  return time ? std::optional(Instant{time->Instant(Zone::Named(zone))}) : std::nullopt;
}

std::string TimeText(Local time) { return SparkTimeText(time.micros); }
std::string DateText(Day day) { return FormatDate(day.days); }

std::string FormatTime(Instant time, Text pattern, Text zone) {
  return Cached<DatePattern>(pattern).Format(Checked(time.micros), zone);
}

/// Without a zone, it gives the local time, whatever zone the text names.
std::optional<Instant> ParseTime(Text text, Text pattern, Text zone, bool is_strict) {
  if (const std::optional<ParsedTime> time = Cached<DatePattern>(pattern).Parse(text)) {
    return Instant{zone.empty() ? time->local : time->Instant(Zone::Named(zone))};
  }
  if (!is_strict) return std::nullopt;
  const auto is_digit = [](char c, bool) { return c >= '0' && c <= '9'; };
  const bool lacks_year =
      pattern.find("yyyy") != Text::npos && std::ranges::search_n(text, 4, true, is_digit).empty();
  ThrowBadValue(Format("'{}' does not fit the date pattern '{}'{}", text, pattern,
                       lacks_year ? ", whose year has four digits" : ""));
}

/// 60 seconds are the next minute.
Local MakeLocal(int32_t year, int32_t month, int32_t day, int32_t hour, int32_t minute,
                int64_t micros) {
  const std::optional<int64_t> days = CivilDay{year, month, day}.Days();
  if (!days || hour < 0 || hour > 23 || minute < 0 || minute > 59 || micros < 0 ||
      micros > 60 * kMicrosPerSecond) {
    ThrowBadValue(Format("there is no time {}-{}-{} {}:{}:{}", year, month, day, hour, minute,
                         micros / kMicrosPerSecond));
  }
  return {(*days * kMicrosPerDay) + (((hour * 60) + minute) * (kMicrosPerHour / 60)) + micros};
}

/// Whole days count on the calendar, even if they were given as hours; the rest is a duration.
Instant Shift(Instant time, Interval interval, Text zone) {
  const Zone& rules = Zone::Named(zone);
  const bool is_mixed = interval.months != 0;
  const Int128 length = (Int128{interval.days} * kMicrosPerDay) + interval.micros;
  const Int128 days = is_mixed ? interval.days : length / kMicrosPerDay;
  const int64_t offset = rules.OffsetAt(Checked(time.micros));
  int64_t local = time.micros + offset;
  if (is_mixed)
    local = duckdb::Interval::Add(duckdb::timestamp_t(local), {interval.months, 0, 0}).value;
  return {Checked(rules.ToInstant(Checked(local + (days * kMicrosPerDay)), offset) + length -
                  (days * kMicrosPerDay))};
}

Interval DaysBetween(Day end, Day start) { return {0, end.days - start.days, 0}; }

/// A unit of date_trunc, timestampadd and their like.
struct Unit {
  explicit Unit(Text name) {
    const std::string word = " " + ToUpper(name) + " ";
    const auto is = [&](Text words) { return words.find(word) != Text::npos; };
    if (name.find(' ') != Text::npos) return;
    if (is(" YEAR YYYY YY ")) months = 12;
    if (is(" QUARTER ")) months = 3;
    if (is(" MONTH MON MM ")) months = 1;
    if (is(" WEEK ")) micros = 7 * kMicrosPerDay;
    if (is(" DAY DD DAYOFYEAR ")) micros = kMicrosPerDay;
    if (is(" HOUR ")) micros = kMicrosPerHour;
    if (is(" MINUTE ")) micros = kMicrosPerHour / 60;
    if (is(" SECOND ")) micros = kMicrosPerSecond;
    if (is(" MILLISECOND ")) micros = 1000;
    if (is(" MICROSECOND ")) micros = 1;
  }

  static const Unit& Named(Text name) {
    const Unit& unit = Cached<Unit>(name);
    if (unit.months == 0 && unit.micros == 0)
      ThrowBadValue(Format("'{}' is no unit of time", name));
    return unit;
  }

  int64_t Truncate(int64_t local) const {
    if (months == 0) {
      constexpr int64_t kMonday = -3 * kMicrosPerDay;
      return (FloorDivide(local - kMonday, micros) * micros) + kMonday;
    }
    const CivilDay date = CivilDay::Of(DayOf(local));
    return CivilDay{date.year, date.month - ((date.month - 1) % months)}.Days().value_or(0) *
           kMicrosPerDay;
  }

  int64_t months = 0;
  int64_t micros = 0;
};

std::optional<Instant> TruncateTime(Text name, Instant time, Text zone) {
  const Unit& unit = Cached<Unit>(name);
  if (unit.months == 0 && unit.micros == 0) return std::nullopt;
  const Zone& rules = Zone::Named(zone);
  const int64_t offset = rules.OffsetAt(Checked(time.micros));
  const bool is_within_day = unit.months == 0 && unit.micros <= kMicrosPerDay;
  return Instant{rules.ToInstant(unit.Truncate(time.micros + offset),
                                 is_within_day ? std::optional(offset) : std::nullopt)};
}

std::optional<Day> TruncateDate(Day day, Text name) {
  const Unit& unit = Cached<Unit>(name);
  if (unit.months == 0 && unit.micros <= kMicrosPerDay) return std::nullopt;
  return Day{static_cast<int32_t>(DayOf(unit.Truncate(Checked(Int128{day.days} * kMicrosPerDay))))};
}

Interval Units(Text name, int64_t count) {
  const Unit& unit = Unit::Named(name);
  const Int128 months = Int128{unit.months} * count;
  if (months != static_cast<int32_t>(months)) ThrowOverflow(LogicalType::INTERVAL);
  return {static_cast<int32_t>(months), 0, Checked(Int128{unit.micros} * count)};
}

int64_t MonthsApart(const CivilDay& from, const CivilDay& to) {
  return ((to.year - from.year) * 12) + to.month - from.month;
}

/// Whole units only.
int64_t CountUnits(Text name, Local from, Local to) {
  const Unit& unit = Unit::Named(name);
  if (unit.months == 0) return Checked(Int128{to.micros} - from.micros) / unit.micros;
  const int64_t first_day = DayOf(from.micros);
  int64_t last_day = DayOf(to.micros);
  const int64_t time = TimeOfDay(to.micros) - TimeOfDay(from.micros);
  if (last_day > first_day && time < 0) --last_day;
  if (last_day < first_day && time > 0) ++last_day;
  const CivilDay first = CivilDay::Of(first_day);
  const CivilDay last = CivilDay::Of(last_day);
  return ((MonthsApart(first, last) * 32) + last.day - first.day) / 32 / unit.months;
}

/// A part of a month counts in months of 31 days.
double MonthsBetween(Instant end, Instant start, bool rounds, Text zone) {
  const Zone& rules = Zone::Named(zone);
  const auto locate = [&](Instant time) {
    const int64_t day = DayOf(rules.ToLocal(Checked(time.micros)));
    return std::pair(CivilDay::Of(day),
                     (time.micros - rules.ToInstant(day * kMicrosPerDay)) / kMicrosPerSecond);
  };
  const auto [last, last_seconds] = locate(end);
  const auto [first, first_seconds] = locate(start);
  const auto months = static_cast<double>(MonthsApart(first, last));
  if (first.day == last.day ||
      (first.day == first.DaysInMonth() && last.day == last.DaysInMonth())) {
    return months;
  }
  const int64_t seconds = ((last.day - first.day) * 86400) + last_seconds - first_seconds;
  const double exact = months + (static_cast<double>(seconds) / (31 * 86400));
  return rounds ? std::floor((exact * 1e8) + 0.5) / 1e8 : exact;
}

Day NextDay(Day day, Text name) {
  const std::string word = ToUpper(name);
  int64_t wanted = 0;
  for (const Text weekday :
       {"MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"}) {
    if (word == weekday || word == weekday.substr(0, 2) || word == weekday.substr(0, 3)) {
      return {static_cast<int32_t>(day.days + 1 + ((wanted - Weekday(day.days) + 6) % 7))};
    }
    ++wanted;
  }
  ThrowBadValue(Format("'{}' is no day of the week", name));
}

/// At least as many steps as fit between two times.
int64_t CountSteps(Local from, Local to, Interval step) {
  const Int128 length = (((Int128{step.months} * 28) + step.days) * kMicrosPerDay) + step.micros;
  const Int128 distance = Int128{to.micros} - from.micros;
  if (distance == 0) return 1;
  if (length == 0 || (distance < 0) != (length < 0)) {
    ThrowBadValue("the step of a sequence must lead from its start to its end");
  }
  return Checked((distance + (length < 0 ? -kMicrosPerHour : kMicrosPerHour)) / length) + 1;
}

/// Spark rounds months and microseconds, where DuckDB passes a month's fraction on to the days.
Interval Scale(Interval interval, double factor, double divisor) {
  if (divisor == 0) ThrowBadValue("division by zero; try_divide gives NULL instead");
  const auto scaled = [&](Int128 value, long double limit) {
    const long double result = std::roundl(static_cast<long double>(value) * factor / divisor);
    if (!(std::abs(result) < limit)) ThrowOverflow(LogicalType::INTERVAL);
    return static_cast<int64_t>(result);
  };
  const int64_t micros = scaled((Int128{interval.days} * kMicrosPerDay) + interval.micros, 0x1p63L);
  return {static_cast<int32_t>(scaled(interval.months, 0x1p31L)),
          static_cast<int32_t>(micros / kMicrosPerDay), micros % kMicrosPerDay};
}

}  // namespace

void AddTime(Kernels& kernels) {
  kernels.Add<ToLocal>("silt_local");
  kernels.Add<ToInstant>("silt_instant");
  kernels.Add<ToDate>("silt_to_date");
  kernels.Add<ToLocalTime>("silt_to_local");
  kernels.Add<ToTimestamp>("silt_to_instant");
  kernels.Add<TimeText>("silt_time_text");
  kernels.Add<DateText>("silt_time_text");
  kernels.Add<FormatTime>("silt_format_time");
  kernels.Add<ParseTime>("silt_parse_time");
  kernels.Add<MakeLocal>("silt_make_local");
  kernels.Add<DaysBetween>("silt_days_between");
  kernels.Add<Shift>("silt_shift_time");
  kernels.Add<TruncateTime>("silt_truncate_time");
  kernels.Add<TruncateDate>("silt_truncate_date");
  kernels.Add<Units>("silt_units");
  kernels.Add<CountUnits>("silt_count_units");
  kernels.Add<MonthsBetween>("silt_months_between");
  kernels.Add<NextDay>("silt_next_day");
  kernels.Add<CountSteps>("silt_count_steps");
  kernels.Add<Scale>("silt_scale_interval");
}

}  // namespace silt
