#include "sql/cursor.h"

#include <arrow/scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "base/format.h"

namespace silt {
namespace {

using Kind = Token::Kind;

constexpr Token kNoToken;

/// Words that are never an operand, nor the end of one.
bool IsKeyword(const Token& token) {
  return token.IsAny(
      "SELECT FROM WHERE AND OR ON AS BY IN IS LIKE ILIKE BETWEEN WHEN THEN ELSE DISTINCT ALL "
      "HAVING QUALIFY JOIN USING LIMIT OFFSET UNION INTERSECT EXCEPT GROUP ORDER ASC DESC ESCAPE "
      "INTO TO");
}

bool EndsOperand(const Token* token, const Token* first) {
  if (token->kind == Kind::kSymbol) return token->IsAny(") ] }");
  if (token != first && token[-1].Is(".")) return true;
  return !IsKeyword(*token) && !token->IsAny("NOT CASE VALUES OF RLIKE REGEXP DIV INTERVAL");
}

/// A colon also stands in STRUCT<a:INT>, {a:b} and x[a:b].
bool StartsColonParameter(const Token* colon, const Token* first) {
  if (!colon->Is(":") || colon[1].kind != Kind::kWord) return false;
  if (colon->text.end() != colon[1].text.begin()) return false;
  if (colon == first) return true;
  const Token* before = colon - 1;
  if (before->kind == Kind::kWord) {
    const bool is_field = before != first && before[-1].IsAny("< { ,");
    return before->text.end() != colon->text.begin() && !is_field;
  }
  return !EndsOperand(before, first);
}

void JoinColonParameters(std::vector<Token>& tokens) {
  bool found = false;
  for (Token& token : tokens) {
    if (!StartsColonParameter(&token, tokens.data())) continue;
    Token& name = *(&token + 1);
    token = {Kind::kParameter, {token.text.begin(), name.text.end()}};
    name.kind = Kind::kUnclosed;
    found = true;
  }
  if (!found) return;
  std::erase_if(tokens, [](const Token& token) { return token.kind == Kind::kUnclosed; });
  std::vector<Token*> open;
  for (Token& token : tokens) {
    if (token.span > 0) open.push_back(&token);
    if (!token.IsAny(") ] }")) continue;
    open.back()->span = &token - open.back();
    open.pop_back();
  }
}

void BindParameters(TokenList& list, const Parameters& parameters) {
  std::set<std::string> used;
  size_t question_marks = 0;
  for (Token& token : list.tokens) {
    if (token.kind != Kind::kParameter) continue;
    const std::string name =
        token.text == "?" ? std::to_string(++question_marks) : std::string(token.text.substr(1));
    const size_t number = ParseNumber<size_t>(name).value_or(0);
    if (number > 0 && number <= parameters.positional.size()) {
      token.value = parameters.positional[number - 1].get();
    } else if (const auto named = parameters.named.find(name); named != parameters.named.end()) {
      token.value = named->second.get();
    }
    if (token.value == nullptr) FailAt(list.source, token, "no value was given for this parameter");
    used.insert(name);
  }
  const auto require = [&](const std::string& name) {
    if (used.contains(name)) return;
    throw Error(ErrorKind::kInvalidInput, "the statement does not use parameter " + name);
  };
  for (size_t i = 1; i <= parameters.positional.size(); ++i) require(std::to_string(i));
  for (const auto& [name, value] : parameters.named) require(name);
}

}  // namespace

TokenList::TokenList(std::string_view source, Dialect dialect, const Parameters& parameters)
    : source(source), dialect(dialect), tokens(Tokenize(source, dialect)) {
  JoinColonParameters(tokens);
  BindParameters(*this, parameters);
}

Cursor::Cursor(const TokenList& list)
    : list_(&list), at_(list.tokens.data()), end_(&list.tokens.back()) {}

const Token& Cursor::Peek(size_t ahead) const {
  return ahead < static_cast<size_t>(end_ - at_) ? at_[ahead] : kNoToken;
}

const Token& Cursor::Previous() const { return at_ == list_->tokens.data() ? kNoToken : at_[-1]; }

const Token& Cursor::Take() {
  if (at_end()) Fail("something is missing here");
  return *at_++;
}

void Cursor::Skip() {
  const size_t span = Take().span;
  at_ += span;
}

bool Cursor::Sees(std::string_view phrase) const { return Cursor(*this).Accept(phrase); }

bool Cursor::Accept(std::string_view phrase) {
  size_t count = 0;
  for (size_t start = 0; start < phrase.size(); ++count) {
    const size_t end = std::min(phrase.find(' ', start), phrase.size());
    if (!Peek(count).Is(phrase.substr(start, end - start))) return false;
    start = end + 1;
  }
  at_ += count;
  return true;
}

bool Cursor::AcceptAny(std::string_view words) {
  if (!Peek().IsAny(words)) return false;
  ++at_;
  return true;
}

void Cursor::Expect(std::string_view phrase) {
  if (!Accept(phrase)) FailExpecting(phrase.size() == 1 ? Format("'{}'", phrase) : phrase);
}

void Cursor::ExpectEnd() const {
  if (!at_end()) Fail("syntax error, this does not belong here");
}

Cursor Cursor::TakeBracket(std::string_view opening) {
  Cursor inside = *this;
  inside.Expect(opening);
  Skip();
  inside.end_ = at_ - 1;
  return inside;
}

Cursor Cursor::Until(const Cursor& later) const {
  Cursor part = *this;
  part.end_ = later.at_;
  return part;
}

Cursor Cursor::TakeRest() {
  const Cursor rest = *this;
  at_ = end_;
  return rest;
}

std::string Cursor::TakeName(std::string_view what) {
  if (!Peek().is_name()) FailExpecting(what);
  std::string name = Peek().name();
  if (name.empty()) Fail("a name cannot be empty");
  if (name.find('\0') != std::string::npos) Fail("a name cannot hold a NUL character");
  ++at_;
  return name;
}

ColumnPath Cursor::TakePath(std::string_view what) {
  ColumnPath path = {TakeName(what)};
  while (Accept(".")) path.push_back(TakeName(what));
  return path;
}

bool Cursor::SeesString() const {
  const Token& token = Peek();
  if (token.value != nullptr) {
    const arrow::Type::type type = token.value->type->id();
    return token.value->is_valid && (arrow::is_string(type) || type == arrow::Type::STRING_VIEW);
  }
  return token.kind == Kind::kString || token.kind == Kind::kDoubleQuoted;
}

std::string Cursor::TakeString(std::string_view what) {
  if (!SeesString()) FailExpecting(Format("{} in quotes", what));
  if (Peek().value != nullptr) return Take().value->ToString();
  std::string value = Unescape(list_->source, Take(), dialect());
  while (Peek().kind == Kind::kString) value += Unescape(list_->source, Take(), dialect());
  return value;
}

std::string Cursor::TakeBytes() { return Unescape(list_->source, Take(), dialect()); }

int64_t Cursor::TakeInteger(std::string_view what) {
  const Cursor start = *this;
  std::string text = Accept("-") ? "-" : "";
  if (text.empty()) Accept("+");
  if (Peek().value != nullptr) {
    text += Peek().value->ToString();
  } else if (Peek().kind == Kind::kNumber) {
    text += Peek().text;
    if (text.back() == 'L' || text.back() == 'l') text.pop_back();
  }
  const auto number = ParseNumber<int64_t>(text);
  if (!number) start.FailExpecting(Format("{}, a whole number", what));
  ++at_;
  return *number;
}

bool Cursor::SeesQuery() const {
  size_t ahead = 0;
  while (Peek(ahead).Is("(")) ++ahead;
  if (Peek(ahead).Is("VALUES")) return StartsOperand(Peek(ahead + 1));
  return Peek(ahead).IsAny("SELECT WITH FROM TABLE PIVOT UNPIVOT");
}

bool Cursor::FollowsOperand() const {
  return at_ != list_->tokens.data() && EndsOperand(at_ - 1, list_->tokens.data());
}

bool Cursor::StartsItem(size_t back) const {
  return at_ - list_->tokens.data() > static_cast<ptrdiff_t>(back) &&
         (at_ - back - 1)->IsAny("SELECT DISTINCT ALL FROM JOIN ,");
}

bool Cursor::IsInList() const {
  const Token* first = list_->tokens.data();
  const Token* opening = std::max(at_, first + 1) - 1;
  while (opening - first > 1 && opening->Is(",")) opening -= 2;
  return opening > first && opening->Is("(") && opening[-1].Is("IN");
}

std::string_view Cursor::text() const {
  if (at_end()) return {};
  return {at_->text.begin(), end_[-1].text.end()};
}

void Cursor::Fail(const std::string& cause, const std::string& remedy) const {
  FailAt(list_->source, *at_, cause, remedy);
}

void Cursor::FailExpecting(std::string_view what) const {
  Fail(Format("syntax error, expected {}", what));
}

bool StartsOperand(const Token& token) {
  if (token.kind == Kind::kSymbol) return token.IsAny("( [ { - + ~ !");
  return token.kind != Kind::kEnd && !IsKeyword(token);
}

}  // namespace silt
