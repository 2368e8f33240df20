#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace silt {

enum class Dialect {
  /// Double quotes hold a name, or else a string. A backslash that Spark would drop is refused.
  kUser,
  /// The same for a condition from Python, where double quotes hold only names, as in `deltalake`.
  kCondition,
  /// Exactly as Spark reads it: text from a table's log, and a user's who has asked for that.
  kSpark,
  /// What delta-rs has stored. Double quotes hold a name, and a backslash is no escape.
  kDataFusion,
};

struct Token {
  enum class Kind {
    kEnd,
    kWord,
    kBackticked,
    kDoubleQuoted,
    kString,  ///< '...' or r'...'.
    kBytes,   ///< X'41'.
    kNumber,  ///< With any letters that follow it.
    kParameter,
    kSymbol,
    kUnclosed,  ///< A quote or comment that the text ends in.
  };

  Kind kind = Kind::kEnd;
  /// A view into the source, quotes included.
  std::string_view text;
  /// For an opening bracket, how many tokens later it closes.
  size_t span = 0;
  /// A parameter's value, once bound.
  const arrow::Scalar* value = nullptr;

  /// Whether this is the given symbol or unquoted word, which must be in upper case.
  bool Is(std::string_view word) const;
  /// The same for any of several, separated by spaces.
  bool IsAny(std::string_view words) const;
  bool is_name() const { return kind >= Kind::kWord && kind <= Kind::kDoubleQuoted; }
  /// A name without its quotes.
  std::string name() const;
};

/// The tokens of one statement, without comments and final semicolons, then a kEnd. Throws for
/// unclosed quotes, unbalanced brackets and text past the limits.
std::vector<Token> Tokenize(std::string_view source, Dialect dialect);

/// The value of a kString, kDoubleQuoted or kBytes token.
std::string Unescape(std::string_view source, const Token& token, Dialect dialect);

/// Throws kInvalidInput with the place of `token` in `source`.
[[noreturn]] void FailAt(std::string_view source, const Token& token, const std::string& cause,
                         const std::string& remedy = "");

}  // namespace silt
