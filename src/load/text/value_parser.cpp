#include "load/text/value_parser.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <chrono>

#include "base/format.h"
#include "base/time.h"
#include "engine/spark/zone.h"

namespace silt {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";
constexpr int kMostDigits = 38;

template <typename Value>
bool Store(const std::optional<Value>& value, std::string& bytes) {
  if (value) bytes.append(reinterpret_cast<const char*>(&*value), sizeof(Value));
  return value.has_value();
}

template <typename Narrow>
bool StoreAs(const std::optional<int64_t>& value, std::string& bytes) {
  return value && std::in_range<Narrow>(*value) &&
         Store(std::optional(static_cast<Narrow>(*value)), bytes);
}

/// `text` times 10 to the power of `scale`, if that is a whole number of at most `precision`
/// digits.
std::optional<__int128> ParseScaled(std::string_view text, int precision, int scale) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  int64_t shift = scale;
  if (const size_t mark = text.find_first_of("eE"); mark != kNowhere) {
    const auto exponent =
        ParseNumber<int32_t>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
    if (!exponent) return std::nullopt;
    shift += *exponent;
    text = text.substr(0, mark);
  }
  std::string digits(text);
  if (const size_t point = digits.find('.'); point != kNowhere) {
    digits.erase(point, 1);
    shift -= static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || digits.find_first_not_of(kDigits) != kNowhere) return std::nullopt;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return 0;
  for (; digits.back() == '0'; ++shift) digits.pop_back();
  if (shift < 0 || std::ssize(digits) + shift > precision) return std::nullopt;
  __int128 value = 0;
  for (const char digit : digits.append(shift, '0')) value = (value * 10) + (digit - '0');
  return negative ? -value : value;
}

/// Also 12.0 and 1.2e1.
std::optional<int64_t> ParseInteger(std::string_view text) {
  if (const auto plain = ParseNumber<int64_t>(text)) return plain;
  const auto wide = ParseScaled(text, kMostDigits, 0);
  if (!wide || *wide != static_cast<int64_t>(*wide)) return std::nullopt;
  return static_cast<int64_t>(*wide);
}

std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = ToLower(text);
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  return std::nullopt;
}

bool AppendBase64(std::string_view text, std::string& bytes) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const size_t end = std::min(text.find_first_not_of(kAlphabet), text.size());
  const std::string_view padding = text.substr(end);
  if (text.size() % 4 != 0 || !(padding.empty() || padding == "=" || padding == "==")) return false;
  const arrow::Result<std::string> decoded = arrow::util::base64_decode(text);
  if (decoded.ok()) bytes += *decoded;
  return decoded.ok();
}

bool HasNanoseconds(std::string_view time) {
  const size_t point = time.find('.');
  if (point == kNowhere) return false;
  const size_t end = std::min(time.find_first_not_of(kDigits, point + 1), time.size());
  return time.substr(0, end).find_first_not_of('0', point + 7) != kNowhere;
}

/// ISO 8601, and its unambiguous cousins: 2025/03/04, and a space or UTC before the offset.
std::optional<int64_t> ParseIsoTime(std::string_view text) {
  if (const auto micros = ParseTimestamp(text)) return micros;
  std::string spelled(text);
  if (spelled.size() > 4 && spelled[4] == '/') std::ranges::replace(spelled, '/', '-');
  if (spelled.ends_with(" UTC")) spelled.replace(spelled.size() - 4, 4, "Z");
  if (const size_t sign = spelled.find_last_of("+-");
      sign != kNowhere && sign > 0 && spelled[sign - 1] == ' ') {
    spelled.erase(sign - 1, 1);
  }
  return ParseTimestamp(spelled);
}

bool NamesZone(std::string_view time) {
  return time.find_first_of("Z+-U", time.find_first_of("T ")) != kNowhere;
}

}  // namespace

bool MayHaveThousandsPoint(std::string_view text) {
  return text.size() > 4 && text[text.size() - 4] == '.' && text.find_first_of("eE") == kNowhere &&
         ParseNumber<int>(text.substr(0, text.size() - 4)).value_or(0) != 0 &&
         text.size() <= (text[0] == '-' ? 8U : 7U);
}

std::string Excerpt(std::string_view text) {
  size_t size = 80;
  if (text.size() <= size) return std::string(text);
  while (size > 0 && (text[size] & 0xC0) == 0x80) --size;
  return std::string(text.substr(0, size)) + "...";
}

ValueParser::ValueParser(const FormatOptions& options, const std::string& time_zone)
    : options_(options), time_zone_(EqualsIgnoreCase(time_zone, "UTC") ? "" : time_zone) {
  if (!options.date_format.empty()) date_format_.emplace(options.date_format);
  if (!options.timestamp_format.empty()) timestamp_format_.emplace(options.timestamp_format);
}

std::optional<std::string> ValueParser::WithoutSeparators(std::string_view text) const {
  const std::string& thousands = options_.thousands;
  std::string plain(text);
  for (size_t at = 0; !thousands.empty() && (at = plain.find(thousands)) != kNowhere;) {
    plain.erase(at, thousands.size());
    if (std::min(plain.find_first_not_of(kDigits, at), plain.size()) != at + 3) return std::nullopt;
  }
  if (options_.decimal_separator == ",") {
    if (plain.find('.') != kNowhere) return std::nullopt;
    std::ranges::replace(plain, ',', '.');
  }
  return plain;
}

bool ValueParser::AppendNumber(std::string_view text, const DataType& type,
                               std::string& bytes) const {
  std::optional<std::string> plain;
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (!options_.thousands.empty() || !options_.decimal_separator.empty()) {
    plain = WithoutSeparators(text);
    if (!plain) return false;
    text = *plain;
  } else if (options_.format == FileFormat::kCsv && type.is_integral() &&
             MayHaveThousandsPoint(text)) {
    return false;
  }
  switch (type.id) {
    case TypeId::kByte:
      return StoreAs<int8_t>(ParseInteger(text), bytes);
    case TypeId::kShort:
      return StoreAs<int16_t>(ParseInteger(text), bytes);
    case TypeId::kInteger:
      return StoreAs<int32_t>(ParseInteger(text), bytes);
    case TypeId::kLong:
      return Store(ParseInteger(text), bytes);
    case TypeId::kFloat:
      return Store(ParseNumber<float>(text), bytes);
    case TypeId::kDouble:
      return Store(ParseNumber<double>(text), bytes);
    default:
      return Store(ParseScaled(text, type.precision, type.scale), bytes);
  }
}

std::optional<int64_t> ValueParser::ParseDay(std::string_view text) const {
  std::optional<int64_t> micros;
  if (date_format_) {
    micros = date_format_->Parse(text);
  } else if (const auto days = ParseDate(text)) {
    return days;
  } else if (!NamesZone(text) || text.ends_with('Z')) {
    micros = ParseIsoTime(text);
  }
  if (!micros || *micros % kMicrosPerDay != 0) return std::nullopt;
  return *micros / kMicrosPerDay;
}

std::optional<int64_t> ValueParser::ParseTime(std::string_view text, bool is_instant) const {
  std::optional<int64_t> micros = timestamp_format_ ? timestamp_format_->Parse(text) : std::nullopt;
  const bool is_patterned = micros.has_value();
  // With its T, ISO 8601 is not mistaken for a pattern's misfit, and may be in another column.
  if (!micros && (!timestamp_format_ || text.find('T') == 10) && !HasNanoseconds(text)) {
    micros = ParseIsoTime(text);
  }
  if (!micros || (is_instant && time_zone_.empty())) return micros;
  if (is_patterned ? timestamp_format_->has_zone() : NamesZone(text)) {
    return is_instant || text.ends_with('Z') ? micros : std::nullopt;
  }
  return is_instant ? Zone::Named(time_zone_).ToInstant(*micros) : *micros;
}

bool ValueParser::Append(std::string_view text, const DataType& type, std::string& bytes) const {
  if (type.id == TypeId::kBinary && options_.format == FileFormat::kJson) {
    return AppendBase64(text, bytes);
  }
  if (type.id == TypeId::kString || type.id == TypeId::kBinary) {
    bytes += text;
    return true;
  }
  if (!text.empty() && (text.front() <= ' ' || text.back() <= ' ')) text = Trim(text);
  switch (type.id) {
    case TypeId::kBoolean:
      return Store(ParseBoolean(text), bytes);
    case TypeId::kDate:
      return StoreAs<int32_t>(ParseDay(text), bytes);
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return Store(ParseTime(text, type.id == TypeId::kTimestamp), bytes);
    default:
      return type.id >= TypeId::kByte && type.id <= TypeId::kDecimal &&
             AppendNumber(text, type, bytes);
  }
}

std::string ValueParser::Remedy(std::string_view text, const DataType& type) const {
  const bool is_csv = options_.format == FileFormat::kCsv;
  if (is_csv && text.find_first_of(kDigits) == kNowhere) {
    return "If that stands for no value, give it as the option 'nullValue'";
  }
  if (type.id == TypeId::kBinary) return "JSON holds binary values in Base64";
  if (type.id == TypeId::kDate) {
    return "Say how dates are written, and whether day or month comes first, with the option "
           "'dateFormat', such as 'dd/MM/yyyy'";
  }
  if (type.id == TypeId::kTimestamp || type.id == TypeId::kTimestampNtz) {
    if (!timestamp_format_ && ParseIsoTime(text)) {
      return HasNanoseconds(text) ? "Delta keeps microseconds; to round to them, set the option "
                                    "'timestampFormat' to '%Y-%m-%dT%H:%M:%S.%n%z'"
                                  : "The column has no time zone, so the offset would be lost";
    }
    return "Say how times are written, and whether day or month comes first, with the option "
           "'timestampFormat', such as 'dd/MM/yyyy HH:mm:ss'";
  }
  if (type.id < TypeId::kByte || type.id > TypeId::kDecimal) return "Correct the value";
  if (ParseNumber<double>(text) && !(is_csv && type.is_integral() && MayHaveThousandsPoint(text))) {
    return "It would have to be rounded or cut; correct it, or use a type that can hold it";
  }
  if (is_csv && text.find_first_not_of("0123456789+-.,' \xC2\xA0\xE2\x80\xAF") == kNowhere) {
    return "Say what its separators mean with the options 'decimal_separator' and 'thousands'";
  }
  return "Correct the value";
}

Error ValueParser::Explain(std::string_view text, const DataType& type,
                           const std::string& column) const {
  return {ErrorKind::kSchemaMismatch,
          Format("column '{}' ({}) cannot hold '{}'", column, TypeName(type), Excerpt(text)),
          Remedy(Trim(text), type)};
}

}  // namespace silt
