// Functions on text, and on bytes as if each were a character.

#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/stringoptions.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <numeric>

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/digits.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

template <typename String>
using Owned = std::conditional_t<std::is_same_v<String, Bytes>, Blob, std::string>;

template <typename String>
bool StartsCharacter(char c) {
  return std::is_same_v<String, Bytes> || !U8_IS_TRAIL(c);
}

template <typename String>
int64_t Length(String text) {
  return std::ranges::count_if(text, StartsCharacter<String>);
}

/// Where the character `position`, counted from 0, starts; else the end.
template <typename String>
size_t Offset(String text, int64_t position) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (StartsCharacter<String>(text[at]) && position-- <= 0) return at;
  }
  return text.size();
}

std::vector<Text> Characters(Text text) {
  std::vector<Text> characters;
  for (; !text.empty(); text.remove_prefix(characters.back().size())) {
    characters.push_back(text.substr(0, Offset(text, 1)));
  }
  return characters;
}

/// Position 0 is the first, and a negative one counts from the end, perhaps to before the start.
template <typename String>
String Substring(String text, int32_t position, int32_t length) {
  const int64_t start = position < 0 ? position + Length(text) : std::max(position - 1, 0);
  const size_t from = Offset(text, start);
  return {text.substr(from, std::max(Offset(text, start + length), from) - from)};
}

template <typename String>
Owned<String> Pad(String text, int32_t length, String padding, bool in_front) {
  const int64_t missing = length - Length(text);
  if (missing <= 0 || padding.empty()) return {std::string(text.substr(0, Offset(text, length)))};
  std::string filler;
  for (int64_t left = missing / Length(padding); left > 0; --left) filler += padding;
  filler += padding.substr(0, Offset(padding, missing % Length(padding)));
  return {filler.insert(in_front ? filler.size() : 0, text)};
}

bool HasBytes(Bytes bytes, Bytes part) { return bytes.find(part) != kNowhere; }

int32_t Locate(Text part, Text text, int32_t start) {
  if (start < 1) return 0;
  if (part.empty()) return 1;
  const size_t found = text.find(part, Offset(text, start - 1));
  return found == kNowhere ? 0 : static_cast<int32_t>(Length(text.substr(0, found))) + 1;
}

Text SubstringIndex(Text text, Text separator, int32_t count) {
  if (separator.empty() || count == 0) return {};
  size_t at = count > 0 ? kNowhere : text.size() - separator.size() + 1;
  for (int64_t left = std::abs(int64_t{count}); left > 0; --left) {
    if (count < 0 && at == 0) return text;
    at = count > 0 ? text.find(separator, at + 1) : text.rfind(separator, at - 1);
    if (at == kNowhere) return text;
  }
  return count > 0 ? text.substr(0, at) : text.substr(at + separator.size());
}

int32_t FindInSet(Text wanted, Text list) {
  const std::vector<std::string> parts = Split(list, ',');
  const auto found = std::ranges::find(parts, wanted);
  return found == parts.end() ? 0 : static_cast<int32_t>(found - parts.begin()) + 1;
}

bool IsAscii(Text text) { return std::accumulate(text.begin(), text.end(), 0, std::bit_or()) >= 0; }

template <bool kUpper>
std::string ChangeCase(Text text) {
  if (IsAscii(text)) return kUpper ? ToUpper(text) : ToLower(text);
  std::string changed;
  icu::StringByteSink sink(&changed);
  UErrorCode status = U_ZERO_ERROR;
  if (kUpper) icu::CaseMap::utf8ToUpper("", 0, text, sink, nullptr, status);
  if (!kUpper) icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, status);
  return changed;
}

std::string InitCap(Text text) {
  std::vector<std::string> words = Split(text, ' ');
  for (std::string& word : words) {
    std::string titled;
    icu::StringByteSink sink(&titled);
    UErrorCode status = U_ZERO_ERROR;
    icu::CaseMap::utf8ToTitle("", U_TITLECASE_WHOLE_STRING | U_TITLECASE_NO_BREAK_ADJUSTMENT,
                              nullptr, word, sink, nullptr, status);
    word = titled;
  }
  return Join(words, " ");
}

/// By code points, where DuckDB keeps graphemes whole.
std::string Reverse(Text text) {
  std::string reversed(text.size(), ' ');
  for (size_t end = text.size(); end > 0;) {
    const size_t size = Offset(text, 1);
    text.copy(&reversed[end -= size], size);
    text.remove_prefix(size);
  }
  return reversed;
}

/// Each of `masks` is a character, or empty to keep that kind.
std::string Mask(Text text, Text upper, Text lower, Text digit, Text other) {
  if (std::max({Length(upper), Length(lower), Length(digit), Length(other)}) > 1) {
    ThrowBadValue("mask replaces by single characters");
  }
  std::string masked;
  for (const Text character : Characters(text)) {
    UChar32 code = 0;
    U8_GET_UNSAFE(character, 0, code);
    // Java sees two halves of a character beyond the basic plane, and neither is a letter.
    const int8_t kind = U_IS_BMP(code) ? u_charType(code) : int8_t{U_SURROGATE};
    Text mask = kind == U_DECIMAL_DIGIT_NUMBER ? digit : other;
    if (kind == U_UPPERCASE_LETTER) mask = upper;
    if (kind == U_LOWERCASE_LETTER) mask = lower;
    masked.append(mask.empty() ? character : mask).append(kind == U_SURROGATE ? mask : "");
  }
  return masked;
}

/// By characters, where DuckDB counts bytes.
int32_t Levenshtein(Text left, Text right) {
  const std::vector<Text> others = Characters(right);
  std::vector<int32_t> costs(others.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const Text character : Characters(left)) {
    int32_t diagonal = costs[0]++;
    for (size_t i = 0; i < others.size(); ++i) {
      const int32_t replaced = diagonal + (character == others[i] ? 0 : 1);
      diagonal = std::exchange(costs[i + 1], std::min({replaced, costs[i] + 1, costs[i + 1] + 1}));
    }
  }
  return costs.back();
}

std::string Soundex(Text text) {
  // For A to Z. A vowel parts two equal codes, and H and W do not.
  constexpr Text kCodes = "0123012-02245501262301-202";
  const std::string letters = ToUpper(text);
  const auto code_of = [&](char c) { return c >= 'A' && c <= 'Z' ? kCodes[c - 'A'] : '\0'; };
  if (letters.empty() || code_of(letters[0]) == '\0') return std::string(text);
  std::string sound = {letters[0]};
  char last = code_of(letters[0]);
  for (const char c : letters.substr(1)) {
    const char code = code_of(c);
    if (code == '-') continue;
    if (code > '0' && code != last) sound += code;
    last = code;
  }
  sound.resize(4, '0');
  return sound;
}

bool PassesLuhn(Text text) {
  int sum = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const int digit = text[text.size() - 1 - i] - '0';
    if (digit < 0 || digit > 9) return false;
    sum = (sum + (i % 2 == 0 ? digit : (2 * digit) + (digit / 5))) % 10;
  }
  return !text.empty() && sum == 0;
}

std::string DoubleText(double value) { return FormatLikeJava(value, false); }
std::string FloatText(float value) { return FormatLikeJava(value, true); }

}  // namespace

void AddText(Kernels& kernels) {
  kernels.Add<Substring<Text>>("silt_substring");
  kernels.Add<Substring<Bytes>>("silt_substring");
  kernels.Add<Pad<Text>>("silt_pad");
  kernels.Add<Pad<Bytes>>("silt_pad");
  kernels.Add<HasBytes>("silt_contains");
  kernels.Add<Locate>("silt_locate");
  kernels.Add<SubstringIndex>("silt_substring_index");
  kernels.Add<FindInSet>("silt_find_in_set");
  kernels.Add<ChangeCase<true>>("silt_upper");
  kernels.Add<ChangeCase<false>>("silt_lower");
  kernels.Add<InitCap>("silt_initcap");
  kernels.Add<Reverse>("silt_reverse");
  kernels.Add<Mask>("silt_mask");
  kernels.Add<Levenshtein>("silt_levenshtein");
  kernels.Add<Soundex>("silt_soundex");
  kernels.Add<PassesLuhn>("silt_luhn");
  kernels.Add<DoubleText>("silt_number_text");
  kernels.Add<FloatText>("silt_number_text");
}

}  // namespace silt
