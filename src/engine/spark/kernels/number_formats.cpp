// format_string, format_number, to_char and to_number.

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/digits.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/spark/number_picture.h"

namespace silt {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// One % of Java's Formatter, as in %2$-10.3f.
class Field {
 public:
  /// Takes it off the front of `rest`, which starts after the %.
  explicit Field(Text& rest) {
    const Text all = rest;
    const auto take = [&](Text allowed) {
      const size_t size = std::min(rest.find_first_not_of(allowed), rest.size());
      return std::exchange(rest, rest.substr(size)).substr(0, size);
    };
    const auto take_number = [&] { return ParseNumber<uint16_t>(take("0123456789")); };
    position = take_number();
    if (take("$").empty()) {
      position.reset();
      rest = all;
    }
    flags_ = take("-+ 0,");
    width_ = take_number().value_or(0);
    if (!take(".").empty()) precision_ = take_number();
    letter = rest.empty() ? '\0' : rest[0];
    rest.remove_prefix(std::min<size_t>(rest.size(), 1));
    if (letter == '\0' || Text("sSdxXofeEb%n").find(letter) == kNowhere) {
      throw Error(ErrorKind::kUnsupported, Format("the format '%{}' is not supported",
                                                  all.substr(0, all.size() - rest.size())));
    }
  }

  /// `value` has a first letter for its type: l for a BIGINT, i for an INT, and so on.
  std::string Print(const std::optional<std::string>& value) const {
    std::string sign;
    std::string text = value ? value->substr(1) : "null";
    if (value && (*value)[0] == 'd') text = DecimalLikeJava(text);
    if (letter == 'b') text = value && *value != "bfalse" ? "true" : "false";
    if (value && Text("dxXofeE").find(letter) != kNowhere) {
      text = Number(
          (*value)[0],
          (*value)[0] == 'F' ? FormatLikeJava(std::strtof(text.c_str(), nullptr), false) : text,
          sign);
    } else if (precision_) {
      size_t characters = 0;
      text.erase(
          std::ranges::find_if(
              text, [&](char c) { return (c & 0xC0) != 0x80 && ++characters > *precision_; }),
          text.end());
    }
    const size_t size =
        sign.size() + std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
    const std::string filler(width_ - std::min(width_, size), Has('0') && value ? '0' : ' ');
    if (letter < 'a')
      icu::UnicodeString::fromUTF8(std::exchange(text, {}))
          .toUpper(icu::Locale::getRoot())
          .toUTF8String(text);
    if (Has('-')) return sign + text + filler;
    return Has('0') ? sign + filler + text : filler + sign + text;
  }

  std::optional<size_t> position;
  char letter;

 private:
  bool Has(char flag) const { return flags_.find(flag) != kNowhere; }

  std::string Number(char type, const std::string& text, std::string& sign) const {
    const bool is_whole = Text("dxXo").find(letter) != kNowhere;
    std::optional<Digits> digits = Digits::Parse(text);
    if (Text(is_whole ? "yhil" : "dfFyhil").find(type) == kNowhere) {
      ThrowBadValue(Format("the format '%{}' does not fit the value '{}'", letter, text));
    }
    if (!digits) return text;
    if (is_whole && letter != 'd') {
      const size_t unused = 64 - (size_t{8} << Text("yhil").find(type));
      const uint64_t bits = static_cast<uint64_t>(std::stoll(text)) << unused >> unused;
      return letter == 'o' ? Format("{:o}", bits) : Format("{:x}", bits);
    }
    if (Has('+') || Has(' ')) sign = Has('+') ? "+" : " ";
    if (digits->is_negative) sign = "-";
    const int scale = is_whole ? 0 : static_cast<int>(precision_.value_or(6));
    if (letter != 'e' && letter != 'E') {
      return digits->Round(scale, Digits::kHalfUp).Magnitude(Has(',') ? "," : "");
    }
    const std::string all = digits->whole + digits->fraction;
    const size_t first = digits->is_zero() ? 0 : all.find_first_not_of('0');
    int64_t exponent =
        digits->is_zero() ? 0 : std::ssize(digits->whole) - static_cast<int64_t>(first) - 1;
    Digits mantissa{.whole = all.substr(first, 1),
                    .fraction = all.substr(std::min(first + 1, all.size()))};
    if (mantissa.Round(scale, Digits::kHalfUp).whole == "10") {
      mantissa.whole = "1";
      ++exponent;
    }
    return Format("{}e{:+03}", mantissa.Magnitude(), exponent);
  }

  Text flags_;
  size_t width_ = 0;
  std::optional<size_t> precision_;
};

std::string FormatString(Text format, const Texts& values) {
  std::string text;
  size_t next = 0;
  for (size_t at = 0; (at = format.find('%')) != kNowhere;) {
    text += format.substr(0, at);
    format.remove_prefix(at + 1);
    const Field field(format);
    if (field.letter == '%' || field.letter == 'n') {
      text += field.letter == 'n' ? '\n' : '%';
      continue;
    }
    const size_t position = field.position ? *field.position - 1 : next++;
    if (position >= values.size())
      ThrowBadValue("the format has more fields than there are values");
    text += field.Print(values[position]);
  }
  return text.append(format);
}

/// `pattern` is Java's DecimalFormat with digits, commas and a point, perhaps between other text.
std::string FormatNumber(Text number, Text pattern) {
  if (pattern.empty()) pattern = "#,##0";
  const size_t start = pattern.find_first_of("#0,.");
  const size_t end = std::min(pattern.find_first_not_of("#0,.", start), pattern.size());
  const Text body = pattern.substr(std::min(start, end), end - start);
  const Text whole = body.substr(0, body.find('.'));
  const Text fraction = body.substr(std::min(whole.size() + 1, body.size()));
  const bool is_grouped = whole.find(',') != kNowhere;
  if (body.empty() || pattern.find_first_of("%E;'\xC2\xE2") != kNowhere ||
      pattern.find_first_of("#0,.", end) != kNowhere ||
      (is_grouped && whole.rfind(',') + 4 != whole.size())) {
    throw Error(ErrorKind::kUnsupported,
                Format("the number format '{}' is not supported", pattern));
  }
  std::optional<Digits> digits = Digits::Parse(number);
  if (!digits && number == "NaN") return "NaN";
  std::string text = "∞";
  if (digits) {
    digits->Round(static_cast<int>(fraction.size()), Digits::kHalfEven);
    const size_t least = std::ranges::count(fraction, '0');
    digits->fraction.resize(std::max(least, digits->fraction.find_last_not_of('0') + 1));
    const size_t width = std::ranges::count(whole, '0');
    digits->whole.insert(0, width - std::min(width, digits->whole.size()), '0');
    text = digits->Magnitude(is_grouped ? "," : "");
    // Java drops the zero of 0.5 only if the pattern asks for a digit after the point.
    if (digits->whole.empty() && least > 0) text.erase(0, 1);
  }
  return Format("{}{}{}{}", number.starts_with('-') ? "-" : "", pattern.substr(0, start), text,
                pattern.substr(end));
}

/// All digits of the binary value, which decide a tie: 0.15 is a little less, and gives 0.1.
std::string ExactText(double value) {
  if (!std::isfinite(value) || std::abs(value) >= 0x1p53) return FormatLikeJava(value, false);
  std::string text = FormatLikeJava(value, false);
  const std::optional<Digits> shortest = Digits::Parse(text);
  if (!shortest || !shortest->fraction.ends_with('5')) return text;
  return Format("{:.{}f}", value, shortest->fraction.size() + 40);
}

std::string ToChar(Text number, Text format) {
  const std::optional<Digits> digits = Digits::Parse(number);
  if (!digits) ThrowBadValue(Format("to_char cannot print {}", number));
  return Cached<NumberPicture>(format).Print(*digits);
}

std::optional<std::string> ToNumber(Text text, Text format, bool is_strict) {
  const std::optional<Digits> digits = Cached<NumberPicture>(format).Read(text);
  if (digits) return digits->ToString();
  if (!is_strict) return std::nullopt;
  ThrowBadValue(
      Format("'{}' does not fit the format '{}'; try_to_number gives NULL", text, format));
}

}  // namespace

void AddNumberFormats(Kernels& kernels) {
  kernels.Add<FormatString>("silt_format_string");
  kernels.Add<FormatNumber>("silt_format_number");
  kernels.Add<ExactText>("silt_exact_text");
  kernels.Add<ToChar>("silt_to_char");
  kernels.Add<ToNumber>("silt_to_number");
}

}  // namespace silt
