// Character sets, Base64, hexadecimal digits and URLs.

#include <arrow/util/base64.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsLetterOrDigit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Stops at what the character set cannot hold.
class Charset {
 public:
  explicit Charset(Text name) : name_(ToUpper(name)) {
    if (std::ranges::count(kKnown, name_) == 0) {
      throw Error(ErrorKind::kUnsupported, Format("there is no character set '{}'", name),
                  "Use " + Join({kKnown.begin(), kKnown.end()}, ", "));
    }
  }

  Blob Encode(Text text) const {
    // Java writes the most significant byte first, and a mark only for UTF-16.
    const bool is_wide = name_ == "UTF-16" || name_ == "UTF-32";
    const std::string mark = name_ == "UTF-16" && !text.empty() ? "\xFE\xFF" : "";
    return {mark + Convert(text, "UTF-8", is_wide ? name_ + "BE" : name_)};
  }
  std::string Decode(Bytes bytes) const { return Convert(bytes, name_, "UTF-8"); }

 private:
  static constexpr std::array kKnown = {"UTF-8",    "US-ASCII", "ISO-8859-1", "UTF-16",
                                        "UTF-16BE", "UTF-16LE", "UTF-32"};

  std::string Convert(Text input, const std::string& from, const std::string& to) const {
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUConverterPointer reader(ucnv_open(from.c_str(), &status));
    const icu::LocalUConverterPointer writer(ucnv_open(to.c_str(), &status));
    ucnv_setToUCallBack(reader.getAlias(), UCNV_TO_U_CALLBACK_STOP, {}, {}, {}, &status);
    ucnv_setFromUCallBack(writer.getAlias(), UCNV_FROM_U_CALLBACK_STOP, {}, {}, {}, &status);
    const icu::UnicodeString text(input.data(), static_cast<int32_t>(input.size()),
                                  reader.getAlias(), status);
    std::string output((4 * input.size()) + 4, '\0');
    output.resize(text.extract(output.data(), static_cast<int32_t>(output.size()),
                               writer.getAlias(), status));
    if (U_FAILURE(status) != 0) ThrowBadValue("the value cannot be converted in " + name_);
    return output;
  }

  std::string name_;
};

Blob Encode(Text text, Text charset) { return Cached<Charset>(charset).Encode(text); }
std::string Decode(Bytes bytes, Text charset) { return Cached<Charset>(charset).Decode(bytes); }

/// With U+FFFD for what is not UTF-8.
std::string MakeValid(Bytes bytes) {
  std::string text;
  return icu::UnicodeString::fromUTF8(Text(bytes)).toUTF8String(text);
}

/// In lines of 76 characters, as MIME has them.
std::string ToBase64(Bytes bytes) {
  constexpr size_t kLineBytes = 57;
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    text += (at > 0 ? "\r\n" : "") + arrow::util::base64_encode(bytes.substr(at, kLineBytes));
  }
  return text;
}

/// Other characters are skipped, unless `is_strict`; white space always is.
Blob FromBase64(Text text, bool is_strict) {
  constexpr Text kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  Blob bytes;
  size_t count = 0;
  size_t padding = 0;
  size_t bits = 0;
  bool is_valid = true;
  for (const char c : text) {
    if (const size_t value = kAlphabet.find(c); value != kNowhere) {
      is_valid = is_valid && padding == 0;
      bits = (bits << 6) | value;
      if (++count % 4 != 1) bytes += static_cast<char>(bits >> (2 * ((4 - (count % 4)) % 4)));
    } else if (c == '=') {
      ++padding;
    } else if (is_strict && std::isspace(static_cast<unsigned char>(c)) == 0) {
      is_valid = false;
    }
  }
  const size_t missing = (4 - (count % 4)) % 4;
  if (!is_valid || missing == 3 || (padding > 0 && (missing == 0 || padding < missing))) {
    ThrowBadValue("the text is not Base64");
  }
  return bytes;
}

std::optional<char> HexByte(Text digits) {
  uint8_t byte = 0;
  if (digits.empty() ||
      std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
    return std::nullopt;
  }
  return static_cast<char>(byte);
}

std::optional<Blob> FromHex(Text text) {
  Blob bytes;
  for (size_t size = 2 - (text.size() % 2); !text.empty();
       text.remove_prefix(std::exchange(size, 2))) {
    const std::optional<char> byte = HexByte(text.substr(0, size));
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::optional<char> EscapeAt(Text text, size_t at) {
  return at + 2 < text.size() ? HexByte(text.substr(at + 1, 2)) : std::nullopt;
}

std::string UrlEncode(Text text) {
  std::string encoded;
  for (const char c : text) {
    if (IsLetterOrDigit(c) || Text(".-*_ ").find(c) != kNowhere) {
      encoded += c == ' ' ? '+' : c;
    } else {
      encoded += Format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return encoded;
}

std::optional<std::string> UrlDecode(Text text, bool is_strict) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      bytes += text[at] == '+' ? ' ' : text[at];
    } else if (const std::optional<char> byte = EscapeAt(text, at)) {
      bytes += *byte;
      at += 2;
    } else if (is_strict) {
      ThrowBadValue(Format("'{}' has a % without two digits; try_url_decode gives NULL", text));
    } else {
      return std::nullopt;
    }
  }
  return MakeValid({bytes});
}

/// The parts that Java's URI finds. URL libraries follow later standards, and mend what it refuses.
struct Url {
  using Part = std::optional<Text>;
  Part scheme, authority, user, host, path, query, fragment;

  /// Whether `text` has only letters, digits, escapes, marks and the characters of `others`.
  static bool Fits(Part text, Text others) {
    for (size_t at = 0; text && at < text->size(); ++at) {
      const char c = (*text)[at];
      if (!IsLetterOrDigit(c) && c >= 0 && Text("_-!.~'()*;:@&=+$,").find(c) == kNowhere &&
          others.find(c) == kNowhere && !(c == '%' && EscapeAt(*text, at))) {
        return false;
      }
    }
    return true;
  }

  static Part CutAt(Text& text, size_t at) {
    if (at == kNowhere) return std::nullopt;
    return std::exchange(text, text.substr(0, at)).substr(at + 1);
  }

  static bool IsHost(Text name) {
    if (name.starts_with('[')) return name.ends_with(']');
    std::vector<std::string> labels = Split(name, '.');
    const auto is_byte = [](const std::string& label) { return ParseNumber<uint8_t>(label); };
    if (labels.size() == 4 && std::ranges::all_of(labels, [&](auto& l) { return !!is_byte(l); })) {
      return true;
    }
    if (labels.size() > 1 && labels.back().empty()) labels.pop_back();
    return std::ranges::all_of(labels,
                               [](const std::string& label) {
                                 return !label.empty() && label[0] != '-' && label.back() != '-' &&
                                        std::ranges::all_of(label, [](char c) {
                                          return c == '-' || IsLetterOrDigit(c);
                                        });
                               }) &&
           (labels.size() == 1 || labels.back()[0] > '9');
  }

  /// An authority that is not user@host:port has neither part.
  bool ReadAuthority(Text text) {
    authority = text;
    const size_t at = text.find('@');
    Text name = text.substr(at + 1);
    const size_t colon = name.find(':', name.starts_with('[') ? name.find(']') : 0);
    const Text port = CutAt(name, colon).value_or("");
    if (IsHost(name) && port.find_first_not_of("0123456789") == kNowhere) {
      host = name;
      if (at != kNowhere) user = text.substr(0, at);
    }
    return Fits(authority, host ? "[]" : "");
  }

  bool Read(Text text) {
    fragment = CutAt(text, text.find('#'));
    if (!Fits(fragment, "/?[]")) return false;
    if (const size_t end = text.find_first_of(":/?"); end != kNowhere && text[end] == ':') {
      scheme = text.substr(0, end);
      text.remove_prefix(end + 1);
      const auto is_plain = [](char c) {
        return IsLetterOrDigit(c) || Text("+-.").find(c) != kNowhere;
      };
      if (end == 0 || (*scheme)[0] <= '9' || !std::ranges::all_of(*scheme, is_plain)) return false;
      if (!text.starts_with('/')) return !text.empty() && Fits(text, "/?[]");
    }
    query = CutAt(text, text.find('?'));
    if (text.starts_with("//")) {
      const size_t end = std::min(text.find('/', 2), text.size());
      if (end > 2 ? !ReadAuthority(text.substr(2, end - 2))
                  : end == text.size() && !query && !fragment) {
        return false;
      }
      text.remove_prefix(end);
    }
    path = text;
    return Fits(path, "/") && Fits(query, "/?[]");
  }
};

std::optional<std::string> ParseUrl(Text text, Text part, bool is_strict) {
  Url url;
  if (!url.Read(text)) {
    if (!is_strict) return std::nullopt;
    ThrowBadValue(Format("'{}' is not a valid URL; try_parse_url gives NULL", text));
  }
  if (part == "FILE" && url.path) {
    return std::string(*url.path) + (url.query ? "?" + std::string(*url.query) : "");
  }
  using Named = std::pair<Text, Url::Part>;
  for (const auto& [name, value] :
       {Named{"PROTOCOL", url.scheme}, Named{"AUTHORITY", url.authority},
        Named{"USERINFO", url.user}, Named{"HOST", url.host}, Named{"PATH", url.path},
        Named{"QUERY", url.query}, Named{"REF", url.fragment}}) {
    if (name == part && value) return std::string(*value);
  }
  return std::nullopt;
}

}  // namespace

void AddEncodings(Kernels& kernels) {
  kernels.Add<Encode>("silt_encode");
  kernels.Add<Decode>("silt_decode");
  kernels.Add<MakeValid>("silt_make_valid");
  kernels.Add<ToBase64>("silt_base64");
  kernels.Add<FromBase64>("silt_unbase64");
  kernels.Add<FromHex>("silt_unhex");
  kernels.Add<UrlEncode>("silt_url_encode");
  kernels.Add<UrlDecode>("silt_url_decode");
  kernels.Add<ParseUrl>("silt_parse_url");
}

}  // namespace silt
