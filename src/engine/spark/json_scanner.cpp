#include "engine/spark/json_scanner.h"

#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/format.h"
#include "engine/spark/digits.h"

namespace silt {
namespace {

constexpr int kMaxDepth = 1000;
constexpr std::string_view kEscapes = "\"\\bfnrt/'";
constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t/'";

void SkipBlanks(std::string_view& text) {
  while (!text.empty() &&
         (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r')) {
    text.remove_prefix(1);
  }
}

bool Accept(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

std::optional<uint16_t> HexAt(std::string_view text, size_t at) {
  uint16_t unit = 0;
  if (at + 4 > text.size()) return std::nullopt;
  const char* end = text.data() + at + 4;
  if (std::from_chars(end - 4, end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

bool SkipString(std::string_view& text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == text[0]) {
      text.remove_prefix(i + 1);
      return true;
    }
    if (text[i] != '\\') continue;
    ++i;
    if (i < text.size() && kEscapes.find(text[i]) == std::string_view::npos &&
        (text[i] != 'u' || !HexAt(text, i + 1))) {
      return false;
    }
  }
  return false;
}

bool SkipDigits(std::string_view& text) {
  const size_t size = text.size();
  while (!text.empty() && text[0] >= '0' && text[0] <= '9') text.remove_prefix(1);
  return text.size() < size;
}

bool SkipScalar(std::string_view& text) {
  const auto is_word = [&](std::string_view word) { return Accept(text, word); };
  if (text.empty()) return false;
  if (text[0] > '9' || text.starts_with("-I") || text.starts_with("+I")) {
    constexpr std::array kWords = {"null",     "true",      "false",    "NaN",
                                   "Infinity", "-Infinity", "+Infinity"};
    if (std::ranges::none_of(kWords, is_word)) return false;
  } else {
    Accept(text, "-");
    if (!Accept(text, "0") && !SkipDigits(text)) return false;
    if (Accept(text, ".") && !SkipDigits(text)) return false;
    if (Accept(text, "e") || Accept(text, "E")) {
      if (!Accept(text, "+")) Accept(text, "-");
      if (!SkipDigits(text)) return false;
    }
  }
  return text.empty() || std::string_view(",]} \n\t\r").find(text[0]) != std::string_view::npos;
}

bool SkipValue(std::string_view& text, int depth) {
  if (text.starts_with('"') || text.starts_with('\'')) return SkipString(text);
  const bool is_object = Accept(text, "{");
  if (!is_object && !Accept(text, "[")) return SkipScalar(text);
  const std::string_view end = is_object ? "}" : "]";
  SkipBlanks(text);
  if (Accept(text, end)) return true;
  do {
    SkipBlanks(text);
    if (is_object) {
      if (!SkipString(text)) return false;
      SkipBlanks(text);
      if (!Accept(text, ":")) return false;
      SkipBlanks(text);
    }
    if (depth >= kMaxDepth || !SkipValue(text, depth + 1)) return false;
    SkipBlanks(text);
  } while (Accept(text, ","));
  return Accept(text, end);
}

std::optional<std::string_view> TakeValue(std::string_view& text) {
  SkipBlanks(text);
  const std::string_view start = text;
  if (!SkipValue(text, 0)) return std::nullopt;
  return start.substr(0, start.size() - text.size());
}

std::string Unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      plain += text[i];
    } else if (text[++i] != 'u') {
      plain += kEscaped[kEscapes.find(text[i])];
    } else {
      UChar32 code = HexAt(text, i + 1).value_or(0);
      i += 4;
      if (U16_IS_LEAD(code) && text.substr(i + 1, 2) == "\\u") {
        if (const uint16_t low = HexAt(text, i + 3).value_or(0); U16_IS_TRAIL(low)) {
          code = U16_GET_SUPPLEMENTARY(code, low);
          i += 6;
        }
      }
      std::array<char, U8_MAX_LENGTH> bytes{};
      size_t size = 0;
      U8_APPEND_UNSAFE(bytes, size, U_IS_SURROGATE(code) ? '?' : code);
      plain.append(bytes.data(), size);
    }
  }
  return plain;
}

}  // namespace

std::optional<Json> Json::Parse(std::string_view text) {
  const std::optional<std::string_view> raw = TakeValue(text);
  return raw ? std::optional(Json(*raw)) : std::nullopt;
}

Json::Kind Json::kind() const {
  switch (raw_[0]) {
    case '{':
      return Kind::kObject;
    case '[':
      return Kind::kArray;
    case '"':
    case '\'':
      return Kind::kString;
    case 'n':
      return Kind::kNull;
    case 't':
    case 'f':
      return Kind::kBoolean;
    default:
      return raw_.find_first_of(".eEIN") == std::string_view::npos ? Kind::kInteger
                                                                   : Kind::kFraction;
  }
}

std::string Json::Text() const {
  if (kind() == Kind::kString) return Unescaped(raw_.substr(1, raw_.size() - 2));
  std::string text;
  AppendTo(text);
  return text;
}

void Json::AppendTo(std::string& out) const {
  const Kind type = kind();
  if (type == Kind::kString) return AppendJsonString(Text(), out);
  if (type == Kind::kFraction) {
    const double value = std::strtod(std::string(raw_).c_str(), nullptr);
    const std::string text = FormatLikeJava(value, false);
    out += std::isfinite(value) ? text : '"' + text + '"';
  } else if (type < Kind::kArray) {
    out += raw_ == "-0" ? "0" : raw_;
  } else {
    out += raw_.front();
    Members members(*this);
    for (const char* comma = ""; const std::optional<Json> member = members.Next(); comma = ",") {
      out += comma;
      if (type == Kind::kObject) {
        members.name().AppendTo(out);
        out += ':';
      }
      member->AppendTo(out);
    }
    out += raw_.back();
  }
}

std::optional<Json> Json::Members::Next() {
  std::optional<std::string_view> value = TakeValue(rest_);
  if (value && is_object_) {
    name_ = *value;
    rest_.remove_prefix(rest_.find(':') + 1);
    value = TakeValue(rest_);
  }
  if (!value) return std::nullopt;
  SkipBlanks(rest_);
  Accept(rest_, ",");
  return Json(*value);
}

bool Json::Members::HasName(std::string_view name) const {
  const std::string_view written = name_.substr(1, name_.size() - 2);
  return written.find('\\') == std::string_view::npos ? written == name
                                                      : Unescaped(written) == name;
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ') {
      out += c;
    } else if (const size_t known = kEscaped.find(c); known != std::string_view::npos) {
      out += {'\\', kEscapes[known]};
    } else {
      out += Format("\\u{:04X}", static_cast<int>(c));
    }
  }
  out += '"';
}

}  // namespace silt
