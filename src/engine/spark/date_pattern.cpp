#include "engine/spark/date_pattern.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "silt/error.h"

namespace silt {
namespace {

using Part = DatePattern::Part;
using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 12> kMonths = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
constexpr std::array<std::string_view, 2> kHalves = {"AM", "PM"};
constexpr std::array<std::string_view, 4> kQuarters = {"1st quarter", "2nd quarter", "3rd quarter",
                                                       "4th quarter"};

/// Each letter, and how often it may be repeated.
constexpr std::string_view kLetters = "GyMLdDQqFEahKkHmsSVzOXxZ";
constexpr std::string_view kLongest = "464423441412222229244555";

[[noreturn]] void Refuse(const Part& part, std::string_view use = "") {
  throw Error(
      ErrorKind::kUnsupported,
      Format("the date pattern '{}' is not supported{}", std::string(part.count, part.letter), use),
      part.letter == 'Y' ? "Write y for the year" : "");
}

bool IsNumeric(const Part& part) {
  const bool may_be_name = std::string_view("MLQq").find(part.letter) != std::string_view::npos;
  return may_be_name ? part.count < 3
                     : std::string_view("ydDFhKkHmsS").find(part.letter) != std::string_view::npos;
}

std::string Padded(int64_t number, size_t width) {
  std::string digits = std::to_string(std::abs(number));
  digits.insert(0, width - std::min(width, digits.size()), '0');
  return number < 0 ? "-" + digits : digits;
}

std::string OffsetText(const Part& part, int64_t seconds) {
  const std::string sign = seconds < 0 ? "-" : "+";
  const int64_t size = std::abs(seconds);
  const bool is_named = part.letter == 'O' || (part.letter == 'Z' && part.count == 4);
  const size_t form = part.letter == 'Z' && part.count < 4 ? 2 : part.count;
  if (seconds == 0 && is_named) return "GMT";
  if (seconds == 0 && (part.letter == 'X' || (part.letter == 'Z' && form == 5))) return "Z";
  const std::string colon = is_named || form == 3 || form == 5 ? ":" : "";
  std::string text =
      (is_named ? "GMT" : "") + sign + Padded(size / 3600, is_named && form == 1 ? 1 : 2);
  const bool has_seconds = size % 60 != 0 && (is_named || form > 3);
  if (form > 1 || size / 60 % 60 != 0 || has_seconds) text += colon + Padded(size / 60 % 60, 2);
  return has_seconds ? text + colon + Padded(size % 60, 2) : text;
}

/// Reads one text by a pattern's parts.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  /// Up to the end, or the bracket that closes an optional part.
  bool Read(std::span<const Part> parts) {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].letter == '[') {
        const size_t start = i + 1;
        for (int open = 1; open > 0 && ++i < parts.size();) {
          open += (parts[i].letter == '[' ? 1 : 0) - (parts[i].letter == ']' ? 1 : 0);
        }
        if (Reader attempt = *this; attempt.Read(parts.subspan(start, i - start))) *this = attempt;
      } else if (!ReadPart(parts[i], parts.subspan(i + 1))) {
        return false;
      }
    }
    return true;
  }

  std::optional<ParsedTime> Finish() const {
    CivilDay date{Get('y', 1970), Get('M', 1), Get('d', 1)};
    if (Has('G') && Get('G', 1) == 0) date.year = 1 - date.year;
    std::optional<int64_t> days = date.Days();
    if (Has('D') && days) {
      days = CivilDay{date.year}.Days().value_or(0) + std::clamp<int64_t>(Get('D', 1), 0, 367) - 1;
      const CivilDay found = CivilDay::Of(*days);
      if (found.year != date.year || Get('M', found.month) != found.month ||
          Get('d', found.day) != found.day) {
        return std::nullopt;
      }
    }
    if (!days || !rest_.empty() || Get('h', 1) < 1 || Get('h', 1) > 12 || Get('K', 0) > 11 ||
        Get('k', 1) < 1 || Get('k', 1) > 24 || Get('H', 0) > 23 || Get('m', 0) > 59 ||
        Get('s', 0) > 59) {
      return std::nullopt;
    }
    const int64_t hour = Get('H', Get('k', (Get('h', Get('K', 0)) % 12) + (12 * Get('a', 0))) % 24);
    if (Get('a', hour / 12) != hour / 12) return std::nullopt;
    const int64_t seconds = (hour * 3600) + (Get('m', 0) * 60) + Get('s', 0);
    return ParsedTime{(*days * kMicrosPerDay) + (seconds * kMicrosPerSecond) + Get('S', 0), zone_};
  }

 private:
  bool Has(char letter) const { return fields_[kLetters.find(letter)].has_value(); }
  int64_t Get(char letter, int64_t otherwise) const {
    return fields_[kLetters.find(letter)].value_or(otherwise);
  }
  /// A field that is given twice must agree.
  bool Set(char letter, int64_t value) {
    std::optional<int64_t>& field = fields_[kLetters.find(letter == 'L' ? 'M' : letter)];
    return std::exchange(field, value).value_or(value) == value;
  }

  bool Accept(std::string_view text) {
    if (!rest_.starts_with(text) && ToLower(rest_.substr(0, text.size())) != ToLower(text)) {
      return false;
    }
    rest_.remove_prefix(text.size());
    return true;
  }

  bool ReadName(const Part& part, Names names, int64_t first) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (Accept(part.count < 4 ? names[i].substr(0, 3) : names[i])) {
        return Set(part.letter, first + static_cast<int64_t>(i));
      }
    }
    return false;
  }

  bool ReadPart(const Part& part, std::span<const Part> later) {
    if (part.letter == 0) return Accept(part.text);
    if (std::string_view("EFQq").find(part.letter) != std::string_view::npos) {
      Refuse(part, " for parsing");
    }
    if (IsNumeric(part)) return ReadNumber(part, later);
    if (part.letter == 'M' || part.letter == 'L') return ReadName(part, kMonths, 1);
    if (part.letter == 'a') return ReadName(part, kHalves, 0);
    if (part.letter == 'G') {
      return ReadName(part, std::array<std::string_view, 2>{"BC", "AD"}, 0);
    }
    return part.letter == 'V' || part.letter == 'z' ? ReadZoneName() : ReadOffset(part);
  }

  bool ReadNumber(const Part& part, std::span<const Part> later) {
    const bool is_year = part.letter == 'y' && part.count != 2;
    const bool is_negative = is_year && Accept("-");
    const bool has_plus = is_year && part.count > 3 && !is_negative && Accept("+");
    const bool is_open = is_year || part.count == 1 || part.letter == 'S';
    size_t size = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (part.letter == 'S' || !is_open) {
      size = std::min(size, part.letter == 'D' ? 3 : part.count);
    } else {
      // In yyyyMMdd, the year leaves four digits for what follows.
      for (const Part& next : later) {
        // Spark reads a fraction with any number of digits.
        if (!IsNumeric(next) || next.count == 1 || next.letter == 'S') break;
        size -= std::min(size, next.count);
      }
    }
    if (size < (part.letter == 'S' ? 1 : part.count) || size > 18 ||
        (is_year && part.count > 3 && !is_negative && has_plus != (size > part.count))) {
      return false;
    }
    std::string digits(rest_.substr(0, size));
    rest_.remove_prefix(size);
    if (part.letter == 'S') digits.resize(6, '0');
    const int64_t number = ParseNumber<int64_t>(digits).value_or(0);
    if (part.letter == 'y' && !is_year) return Set('y', 2000 + number);
    return Set(part.letter, is_negative ? -number : number);
  }

  bool ReadZoneName() {
    // Summer time's abbreviations stand for their region, as in Java.
    static const std::map<std::string_view, std::string_view> regions = {
        {"EST", "America/New_York"}, {"EDT", "America/New_York"}, {"CDT", "America/Chicago"},
        {"MST", "America/Denver"},   {"MDT", "America/Denver"},   {"PDT", "America/Los_Angeles"},
        {"CEST", "Europe/Paris"},    {"BST", "Europe/London"}};
    const std::string_view name = rest_.substr(0, rest_.find_first_of(" ])"));
    const auto region = regions.find(name);
    zone_ = Zone::Find(region == regions.end() ? name : region->second);
    rest_.remove_prefix(name.size());
    return zone_ != nullptr;
  }

  /// An offset is read only as the pattern would print it, or as the same with zero minutes.
  bool ReadOffset(const Part& part) {
    for (size_t size = std::min<size_t>(rest_.size(), 12); size > 0; --size) {
      const std::string text = ToUpper(rest_.substr(0, size));
      const Zone* zone = text.find_first_of("+-ZG") == 0 ? Zone::Find(text) : nullptr;
      const std::optional<int64_t> offset = zone != nullptr ? zone->fixed_offset() : std::nullopt;
      if (!offset) continue;
      const int64_t seconds = *offset / kMicrosPerSecond;
      std::string unsigned_text = text;
      if (seconds == 0) std::ranges::replace(unsigned_text, '-', '+');
      const Part numeric{part.letter == 'X' || part.count == 5 ? 'x' : part.letter, part.count};
      if (text != OffsetText(part, seconds) && unsigned_text != OffsetText(numeric, seconds) &&
          (part.count != 1 || text != OffsetText({'x', 2}, seconds))) {
        continue;
      }
      zone_ = zone;
      rest_.remove_prefix(size);
      return true;
    }
    return false;
  }

  std::string_view rest_;
  std::array<std::optional<int64_t>, kLetters.size()> fields_;
  const Zone* zone_ = nullptr;
};

struct Moment {
  int64_t days;
  CivilDay date;
  int64_t micros;  ///< Since midnight.
  bool has_era;

  int64_t hour() const { return micros / kMicrosPerSecond / 3600; }

  int64_t Number(char letter) const {
    switch (letter) {
      case 'y':
        return has_era && date.year < 1 ? 1 - date.year : date.year;
      case 'M':
      case 'L':
        return date.month;
      case 'd':
        return date.day;
      case 'D':
        return days - CivilDay{date.year}.Days().value_or(0) + 1;
      case 'F':
        return ((date.day - 1) % 7) + 1;
      case 'H':
        return hour();
      case 'h':
        return ((hour() + 11) % 12) + 1;
      case 'K':
        return hour() % 12;
      case 'k':
        return ((hour() + 23) % 24) + 1;
      case 'm':
        return micros / kMicrosPerSecond / 60 % 60;
      case 's':
        return micros / kMicrosPerSecond % 60;
      default:
        return (date.month + 2) / 3;
    }
  }

  std::string NumberText(const Part& part) const {
    if (part.letter == 'S') {
      return (Padded(micros % kMicrosPerSecond, 6) + "000").substr(0, part.count);
    }
    const int64_t number = Number(part.letter);
    if (part.letter == 'y' && part.count == 2) return Padded(std::abs(number) % 100, 2);
    const std::string text = Padded(number, part.count);
    return part.count > 3 && number > 0 && text.size() > part.count ? "+" + text : text;
  }

  std::string_view Name(const Part& part) const {
    const bool in_full = part.count == 4;
    const size_t size = in_full ? std::string_view::npos : 3;
    if (part.letter == 'E') return kWeekdays.at(Weekday(days)).substr(0, size);
    if (part.letter == 'a') return kHalves.at(hour() / 12);
    if (part.letter != 'G') return kMonths.at(date.month - 1).substr(0, size);
    if (date.year < 1) return in_full ? "Before Christ" : "BC";
    return in_full ? "Anno Domini" : "AD";
  }
};

}  // namespace

DatePattern::DatePattern(std::string_view pattern) {
  bool is_quoted = false;
  int open = 0;
  for (size_t i = 0; i < pattern.size();) {
    const char c = pattern[i];
    const bool is_doubled_quote = pattern.substr(i, 2) == "''";
    Part part{c, is_doubled_quote ? 2U : 1U};
    if (c == '\'' && !is_doubled_quote) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && (std::isalpha(static_cast<unsigned char>(c)) != 0 ||
                              std::string_view("[]{}#").find(c) != std::string_view::npos)) {
      if (c == '[' || c == ']') {
        open += c == '[' ? 1 : -1;
        if (open < 0 || open > 20) Refuse(part);
      } else {
        part.count = std::min(pattern.find_first_not_of(c, i), pattern.size()) - i;
        const size_t known = kLetters.find(c);
        if (known == std::string_view::npos || part.count + '0' > size_t(kLongest[known])) {
          Refuse(part);
        }
      }
      parts_.push_back(part);
    } else {
      if (parts_.empty() || parts_.back().letter != 0) parts_.emplace_back();
      parts_.back().text += c;
    }
    i += part.count;
  }
  if (is_quoted) Refuse({'\'', 1}, " without a second one");
}

std::string DatePattern::Format(int64_t instant, std::string_view zone) const {
  const Zone& rules = Zone::Named(zone);
  const int64_t local = rules.ToLocal(instant);
  const int64_t days = FloorDivide(local, kMicrosPerDay);
  const Moment moment{days, CivilDay::Of(days), local - (days * kMicrosPerDay),
                      std::ranges::count(parts_, 'G', &Part::letter) > 0};
  std::string text;
  for (const Part& part : parts_) {
    if (part.letter == 0 || part.letter == '[' || part.letter == ']') {
      text += part.text;
    } else if (IsNumeric(part)) {
      text += moment.NumberText(part);
    } else if (part.letter == 'Q' || part.letter == 'q') {
      const std::string_view quarter = kQuarters.at(moment.Number('Q') - 1);
      text += part.count == 4 ? std::string(quarter) : std::string{'Q', quarter[0]};
    } else if (std::string_view("GMLEa").find(part.letter) != std::string_view::npos) {
      text += moment.Name(part);
    } else if (part.letter == 'V') {
      text += zone;
    } else if (part.letter == 'z') {
      text += rules.DisplayName(instant, part.count == 4);
    } else {
      text += OffsetText(part, (local - instant) / kMicrosPerSecond);
    }
  }
  return text;
}

std::optional<ParsedTime> DatePattern::Parse(std::string_view text) const {
  Reader reader(text);
  return reader.Read(parts_) ? reader.Finish() : std::nullopt;
}

}  // namespace silt
