#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/schema.h"
#include "silt/session.h"
#include "sql/tokenizer.h"

namespace silt {

/// The tokens of one statement, with its parameters bound. The text and the parameters must
/// outlive it.
struct TokenList {
  TokenList(std::string_view source, Dialect dialect, const Parameters& parameters = {});

  std::string_view source;
  Dialect dialect;
  std::vector<Token> tokens;
};

/// Reads a run of tokens. Copies are cheap and independent, which is how parsers look ahead.
/// A `phrase` is upper-case words or symbols in sequence, and `words` are alternatives; both are
/// separated by spaces.
class Cursor {
 public:
  explicit Cursor(const TokenList& list);

  bool at_end() const { return at_ == end_; }
  Dialect dialect() const { return list_->dialect; }
  /// A kEnd past the run's end.
  const Token& Peek(size_t ahead = 0) const;
  /// The token before the next, also outside the run; a kEnd at the statement's start.
  const Token& Previous() const;
  const Token& Take();
  /// Passes one token, or a bracket with all that it holds.
  void Skip();

  bool Sees(std::string_view phrase) const;
  bool Accept(std::string_view phrase);
  bool AcceptAny(std::string_view words);
  void Expect(std::string_view phrase);
  void ExpectEnd() const;

  /// Passes the bracket that comes next and returns what it holds.
  Cursor TakeBracket(std::string_view opening = "(");
  /// What lies between this cursor and a later copy of it.
  Cursor Until(const Cursor& later) const;
  Cursor TakeRest();

  std::string TakeName(std::string_view what);
  ColumnPath TakePath(std::string_view what);
  /// A quoted string or a string parameter.
  bool SeesString() const;
  /// Joins adjacent strings.
  std::string TakeString(std::string_view what);
  /// The value of the kBytes token that comes next.
  std::string TakeBytes();
  int64_t TakeInteger(std::string_view what);

  /// Whether a query starts here, perhaps in brackets.
  bool SeesQuery() const;
  /// Whether the previous token ends an operand, so that an operator or an alias may follow.
  bool FollowsOperand() const;
  /// Whether what is `back` tokens behind starts an item of a list, such as a result column.
  bool StartsItem(size_t back) const;
  /// Whether the next token is in the list of an IN, after only single tokens.
  bool IsInList() const;
  /// The rest of the run as it was written.
  std::string_view text() const;

  /// A translated WITH clause that stood before the statement, for its subqueries.
  std::string_view named_queries() const { return named_queries_; }
  void set_named_queries(std::string_view with) { named_queries_ = with; }

  [[noreturn]] void Fail(const std::string& cause, const std::string& remedy = "") const;
  [[noreturn]] void FailExpecting(std::string_view what) const;

 private:
  const TokenList* list_;
  const Token* at_;
  const Token* end_;
  std::string_view named_queries_;
};

/// Whether an operand, rather than an operator, a keyword or the end, starts with `token`.
bool StartsOperand(const Token& token);

}  // namespace silt
