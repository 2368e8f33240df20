#include "sql/tokenizer.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/format.h"
#include "sql/parser.h"

namespace silt {
namespace {

using Kind = Token::Kind;

constexpr size_t kExcerptBytes = 40;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// Text pasted from a page or a Chinese editor has these.
constexpr std::array<std::string_view, 3> kWideBlanks = {kByteOrderMark, "\xC2\xA0",
                                                         "\xE3\x80\x80"};
// Longest first. ">>" is two tokens, since it also closes nested types.
constexpr std::array<std::string_view, 17> kLongSymbols = {
    "<=>", "->>", "<=", ">=", "<>", "!=", "==", "!<", "!>",
    "||",  "::",  ":=", "=>", "->", "<<", "//", "**"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool IsContinuationByte(char c) { return (c & 0xC0) == 0x80; }
char Upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool IsWordByte(char c) {
  return (Upper(c) >= 'A' && Upper(c) <= 'Z') || IsDigit(c) || c == '_' || (c & 0x80) != 0;
}

class Scanner {
 public:
  Scanner(std::string_view source, Dialect dialect) : source_(source), dialect_(dialect) {}

  Token Next() {
    while (true) {
      while (const size_t size = BlankSize()) at_ += size;
      const size_t start = at_;
      if (Sees("--")) {
        at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
      } else if (!Sees("/*")) {
        const Kind kind = Scan();
        return {kind, source_.substr(start, at_ - start)};
      } else if (!SkipComment()) {
        return {Kind::kUnclosed, source_.substr(start)};
      }
    }
  }

 private:
  char Peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  bool Sees(std::string_view text) const { return source_.substr(at_).starts_with(text); }

  size_t BlankSize() const {
    if ((Peek() & 0x80) == 0) return IsBlank(Peek()) ? 1 : 0;
    for (const std::string_view blank : kWideBlanks) {
      if (Sees(blank)) return blank.size();
    }
    return 0;
  }

  bool SkipComment() {
    for (size_t depth = 0; at_ < source_.size();) {
      const bool opens = Sees("/*");
      const bool closes = Sees("*/");
      at_ += opens || closes ? 2 : 1;
      if (opens) ++depth;
      if (closes && --depth == 0) return true;
    }
    return false;
  }

  Kind Scan() {
    if (at_ == source_.size()) return Kind::kEnd;
    const char c = Upper(Peek());
    if (c == '\'') return ScanQuoted(Kind::kString, dialect_ != Dialect::kDataFusion);
    if (c == '"') return ScanQuoted(Kind::kDoubleQuoted, dialect_ == Dialect::kSpark);
    if (c == '`') return ScanQuoted(Kind::kBackticked, false);
    if ((c == 'R' || c == 'X') && (Peek(1) == '\'' || Peek(1) == '"')) {
      ++at_;
      return ScanQuoted(c == 'R' ? Kind::kString : Kind::kBytes, false);
    }
    // In t.1inch, a name starts with a digit.
    const char before = at_ > 0 ? source_[at_ - 1] : ' ';
    if (std::exchange(after_dot_, false) && IsDigit(c)) return ScanWord(Kind::kWord);
    after_dot_ = c == '.' && (IsWordByte(before) || before == '`') && IsNameAt(1);
    if (IsDigit(c) || (c == '.' && IsDigit(Peek(1)) && !after_dot_)) return ScanNumber();
    if (IsWordByte(c)) return ScanWord(Kind::kWord);
    if (c == '?' || (c == '$' && IsWordByte(Peek(1)))) {
      ++at_;
      return c == '?' ? Kind::kParameter : ScanWord(Kind::kParameter);
    }
    const auto* symbol = std::ranges::find_if(kLongSymbols, [&](auto text) { return Sees(text); });
    at_ += symbol == kLongSymbols.end() ? 1 : symbol->size();
    return Kind::kSymbol;
  }

  /// Whether a word that starts with a digit goes on as no number does.
  bool IsNameAt(size_t ahead) const {
    const size_t start = ahead;
    while (IsDigit(Peek(ahead))) ++ahead;
    return ahead > start && IsWordByte(Peek(ahead));
  }

  Kind ScanWord(Kind kind) {
    while (IsWordByte(Peek()) && BlankSize() == 0) ++at_;
    return kind;
  }

  Kind ScanQuoted(Kind kind, bool backslash_escapes) {
    const char quote = source_[at_++];
    while (at_ < source_.size()) {
      const char c = source_[at_++];
      if (c == quote && Peek() != quote) return kind;
      if (c == quote || (c == '\\' && backslash_escapes)) ++at_;
    }
    at_ = source_.size();
    return Kind::kUnclosed;
  }

  Kind ScanNumber() {
    while (IsDigit(Peek()) || Peek() == '_') ++at_;
    if (Peek() == '.') ++at_;
    while (IsDigit(Peek())) ++at_;
    if (Upper(Peek()) == 'E' && (Peek(1) == '+' || Peek(1) == '-') && IsDigit(Peek(2))) at_ += 2;
    return ScanWord(Kind::kNumber);
  }

  std::string_view source_;
  Dialect dialect_;
  size_t at_ = 0;
  bool after_dot_ = false;
};

void CheckText(std::string_view source) {
  if (source.size() > kMaxStatementBytes) {
    throw Error(ErrorKind::kInvalidInput,
                "the statement is longer than " + FormatBytes(kMaxStatementBytes),
                "Load large data with COPY INTO");
  }
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(source)) {
    throw Error(ErrorKind::kInvalidInput, "the statement is not valid UTF-8", "Save it as UTF-8");
  }
}

/// DuckDB's own limit on depth does not cover them, and their cost grows with the square.
void CheckUnions(std::string_view source, const std::vector<Token>& tokens) {
  constexpr int kMaxUnions = 5000;
  int unions = 0;
  for (const Token& token : tokens) {
    if (token.Is("UNION") && ++unions > kMaxUnions) {
      FailAt(source, token, Format("the statement has more than {} UNIONs", kMaxUnions),
             "List rows with VALUES");
    }
  }
}

void MatchBrackets(std::string_view source, std::vector<Token>& tokens) {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  std::vector<size_t> open;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].kind != Kind::kSymbol) continue;
    const char c = tokens[i].text[0];
    if (c == ';') FailAt(source, tokens[i], "only one statement can stand here");
    if (kOpening.find(c) != std::string_view::npos) {
      open.push_back(i);
      if (open.size() > kMaxStatementDepth) {
        FailAt(source, tokens[i], Format("brackets nest more than {} deep", kMaxStatementDepth));
      }
    } else if (const size_t shape = kClosing.find(c); shape != std::string_view::npos) {
      if (open.empty() || tokens[open.back()].text[0] != kOpening[shape]) {
        FailAt(source, tokens[i], "this bracket closes none");
      }
      tokens[open.back()].span = i - open.back();
      open.pop_back();
    }
  }
  if (!open.empty()) FailAt(source, tokens[open.back()], "this bracket is never closed");
}

/// Takes exactly `digits` digits off the front of `text`, or nothing.
std::optional<uint32_t> TakeDigits(std::string_view& text, size_t digits, int base) {
  if (text.size() < digits) return std::nullopt;
  uint32_t value = 0;
  const char* end = text.begin() + digits;
  if (std::from_chars(text.begin(), end, value, base).ptr != end) return std::nullopt;
  text.remove_prefix(digits);
  return value;
}

/// Takes the rest of \101, \u0041, \U00000041 or a surrogate pair off the front of `text`.
std::optional<uint32_t> TakeCodePoint(std::string_view& text) {
  if (text[0] == '0' || text[0] == '1') return TakeDigits(text, 3, 8);
  if (Upper(text[0]) != 'U') return std::nullopt;
  std::string_view rest = text.substr(1);
  auto code = TakeDigits(rest, text[0] == 'u' ? 4 : 8, 16);
  if (code && *code >> 10 == 0xD800 >> 10 && rest.starts_with("\\u")) {
    rest.remove_prefix(2);
    const uint32_t low = TakeDigits(rest, 4, 16).value_or(0);
    if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((*code & 0x3FF) << 10) + (low & 0x3FF);
  }
  if (!code || *code >> 11 == 0xD800 >> 11 || *code > 0x10FFFF) return std::nullopt;
  text = rest;
  return code;
}

void AppendUtf8(uint32_t code, std::string& text) {
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(extra == 0 ? code : (0xFF80 >> extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

/// Takes what follows a backslash off `rest`. False if Spark knows no such escape.
bool AppendEscape(std::string_view& rest, std::string& value) {
  constexpr std::string_view kLetters = "0bnrtZ\\'\"";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1A\\'\"", kLetters.size());
  if (rest.empty()) return false;
  if (const auto code = TakeCodePoint(rest)) {
    AppendUtf8(*code, value);
  } else if (rest[0] == '%' || rest[0] == '_') {
    value += '\\';  // Kept for LIKE.
  } else if (const size_t known = kLetters.find(rest[0]); known != std::string_view::npos) {
    value += kMeanings[known];
    rest.remove_prefix(1);
  } else {
    return false;
  }
  return true;
}

std::string DecodeHex(std::string_view source, const Token& token) {
  std::string bytes;
  for (std::string_view rest = token.text.substr(2, token.text.size() - 3); !rest.empty();) {
    const auto byte = TakeDigits(rest, 2 - (rest.size() % 2), 16);
    if (!byte) FailAt(source, token, "a binary literal holds only hexadecimal digits");
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

}  // namespace

bool Token::Is(std::string_view word) const {
  return (kind == Kind::kWord || kind == Kind::kSymbol) &&
         std::ranges::equal(text, word, {}, Upper);
}

bool Token::IsAny(std::string_view words) const {
  if (kind != Kind::kWord && kind != Kind::kSymbol) return false;
  for (size_t start = 0; start < words.size();) {
    const size_t end = std::min(words.find(' ', start), words.size());
    if (end - start == text.size() && Is(words.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

std::string Token::name() const {
  if (kind == Kind::kWord) return std::string(text);
  std::string name;
  for (size_t i = 1; i + 1 < text.size(); i += text[i] == text[0] ? 2 : 1) name += text[i];
  return name;
}

std::string SubstituteVariables(std::string_view text, const StringMap& variables) {
  const auto escaped = [](std::string_view value, char quote, bool has_escapes) {
    std::string spelled;
    for (const char c : value) spelled.append(c == quote || (c == '\\' && has_escapes) ? 2 : 1, c);
    return spelled;
  };
  std::string result;
  size_t copied = 0;
  Scanner scanner(text, Dialect::kUser);
  for (Token token = scanner.Next(); token.kind != Kind::kEnd; token = scanner.Next()) {
    const size_t start = token.text.begin() - text.begin();
    const bool is_quoted = token.kind >= Kind::kBackticked && token.kind <= Kind::kString;
    for (size_t at = start; at < start + (is_quoted ? token.text.size() : 1); ++at) {
      if (at < copied || (text[at] != '$' && text[at] != ':')) continue;
      const bool is_braced = text.substr(at, 2) == "${";
      if (!is_braced && (is_quoted || token.Is("::") || token.Is(":=") ||
                         (at > 0 && (IsWordByte(text[at - 1]) || text[at - 1] == ')'))))
        continue;
      const std::string_view rest = text.substr(at + (is_braced ? 2 : 1));
      const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, IsWordByte));
      const auto found = variables.find(std::string(name));
      if (found == variables.end() || (is_braced && !rest.substr(name.size()).starts_with('}')))
        continue;
      const std::string& value = found->second;
      const bool is_plain = is_braced && !value.empty() && std::ranges::all_of(value, [](char c) {
                              return IsWordByte(c) || c == '.';
                            });
      result += text.substr(copied, at - copied);
      if (is_quoted) {
        result += escaped(value, token.text.back(), token.text[0] == '\'');
      } else {
        result += is_plain ? value : "'" + escaped(value, '\'', true) + "'";
      }
      copied = at + name.size() + (is_braced ? 3 : 1);
    }
  }
  return result.append(text.substr(copied));
}

std::vector<Token> Tokenize(std::string_view source, Dialect dialect) {
  CheckText(source);
  Scanner scanner(source, dialect);
  std::vector<Token> tokens;
  Token token = scanner.Next();
  for (; token.kind != Kind::kEnd; token = scanner.Next()) {
    if (token.kind == Kind::kUnclosed) {
      const bool escaped = token.text.find("\\'") != std::string_view::npos;
      FailAt(source, token,
             token.text[0] == '/' ? "this comment is never closed" : "this quote is never closed",
             escaped ? "A backslash escapes a quote; write \\\\ for a backslash" : "");
    }
    tokens.push_back(token);
  }
  while (!tokens.empty() && tokens.back().Is(";")) tokens.pop_back();
  tokens.push_back(token);
  MatchBrackets(source, tokens);
  CheckUnions(source, tokens);
  return tokens;
}

std::string Unescape(std::string_view source, const Token& token, Dialect dialect) {
  if (token.kind == Kind::kBytes) return DecodeHex(source, token);
  const bool raw = Upper(token.text[0]) == 'R';
  std::string_view rest = token.text.substr(raw ? 2 : 1);
  rest.remove_suffix(1);
  std::string value;
  while (!rest.empty()) {
    const char c = rest[0];
    rest.remove_prefix(std::min<size_t>(c == token.text.back() ? 2 : 1, rest.size()));
    if (c != '\\' || raw || dialect == Dialect::kDataFusion) {
      value += c;
    } else if (!AppendEscape(rest, value) && dialect != Dialect::kSpark) {
      FailAt(source, token, "this string has a backslash that starts no escape",
             "Write \\\\ for a backslash, or use a raw string such as r'\\d+'");
    }
  }
  return value;
}

void FailAt(std::string_view source, const Token& token, const std::string& cause,
            const std::string& remedy) {
  const std::string_view before(source.begin(), token.text.begin());
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const std::string_view rest = source.substr(before.size());
  size_t size =
      std::min({rest.find_first_of(std::string_view("\r\n\0", 3)), rest.size(), kExcerptBytes});
  while (size < rest.size() && IsContinuationByte(rest[size])) ++size;
  const std::string excerpt =
      token.kind == Kind::kEnd ? "at the end" : Format("near \"{}\"", rest.substr(0, size));
  throw Error(
      ErrorKind::kInvalidInput,
      Format("line {}, column {}, {}: {}", std::ranges::count(before, '\n') + 1,
             line.size() - std::ranges::count_if(line, IsContinuationByte) + 1, excerpt, cause),
      remedy);
}

Script SplitScript(std::string_view text) {
  Script script;
  Scanner scanner(text, Dialect::kUser);
  const char* start = nullptr;
  for (Token token = scanner.Next(); token.kind != Kind::kEnd; token = scanner.Next()) {
    if (!token.Is(";")) {
      if (start == nullptr) start = token.text.begin();
    } else if (start != nullptr) {
      script.statements.emplace_back(start, token.text.begin());
      start = nullptr;
    }
  }
  if (start != nullptr) script.unterminated = {start, text.end()};
  return script;
}

}  // namespace silt
