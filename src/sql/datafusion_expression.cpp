#include "sql/datafusion_expression.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "engine/quote.h"
#include "silt/error.h"
#include "sql/datafusion_functions.h"
#include "sql/syntax.h"

namespace silt {
namespace {

using Kind = Token::Kind;

constexpr int kMaxDepth = 150;
/// Patterns that repeat an argument double the text at each level.
constexpr size_t kMaxEngineBytes = size_t{4} << 20;

/// Loosest first, as delta-rs parses them. The first level has the comparisons and their like.
constexpr std::array<std::string_view, 6> kOperators = {
    "= == <> != < <= > >= ~ !", "|", "^ << >", "&", "+ -", "* / % ||"};

constexpr auto kArrowTypes = std::to_array<std::pair<std::string_view, TypeId>>({
    {"BOOLEAN", TypeId::kBoolean},
    {"INT8", TypeId::kByte},
    {"INT16", TypeId::kShort},
    {"INT32", TypeId::kInteger},
    {"INT64", TypeId::kLong},
    {"FLOAT32", TypeId::kFloat},
    {"FLOAT64", TypeId::kDouble},
    {"UTF8 UTF8VIEW LARGEUTF8", TypeId::kString},
    {"BINARY BINARYVIEW LARGEBINARY", TypeId::kBinary},
    {"DATE32 DATE64", TypeId::kDate},
});

struct Node {
  std::string engine;
  /// Where it is evident. Integers divide without a remainder.
  DataType type;
  /// If it is a column or a field of one.
  ColumnPath path;
  /// If it is a string literal.
  std::optional<std::string> text;
};

Node Integer(std::string engine) { return {std::move(engine), {TypeId::kLong}}; }

class Parser {
 public:
  Parser(const TokenList& tokens, const Schema& schema)
      : in_(tokens), source_(tokens.source), schema_(schema) {}

  StoredExpression Parse() {
    result_.spark = source_;
    result_.engine = Or().engine;
    if (!in_.at_end()) RefuseNext();
    return result_;
  }

 private:
  [[noreturn]] void Refuse(const std::string& what) const {
    throw Error(ErrorKind::kUnsupported,
                Format("{} is not supported in an expression of delta-rs: {}", what, source_),
                "Define it anew in Spark SQL; docs/sql-language.md lists what that may use");
  }

  [[noreturn]] void RefuseNext() const {
    if (in_.at_end()) in_.FailExpecting("more of the expression");
    Refuse(Format("'{}'", in_.Peek().text));
  }

  Node Chain(std::string_view word, Node (Parser::*operand)()) {
    Node node = Nested(operand);
    if (!in_.Sees(word)) return node;
    std::string text = node.engine;
    while (in_.Accept(word)) text += Format(" {} {}", word, Nested(operand).engine);
    return {"(" + text + ")"};
  }

  /// An operator nests its left operand too, until the enclosing part ends.
  void Deepen() {
    if (++depth_ > 2 * kMaxDepth) Refuse("nesting this deep");
  }

  Node Nested(Node (Parser::*part)()) {
    const int outer = depth_;
    Deepen();
    Node node = (this->*part)();
    depth_ = outer;
    return node;
  }

  Node Or() { return Chain("OR", &Parser::And); }
  Node And() { return Chain("AND", &Parser::Not); }

  Node Not() {
    if (in_.Accept("NOT")) return {"(NOT " + Nested(&Parser::Not).engine + ")"};
    Node node = Binary(0);
    while (in_.Peek().IsAny("IS NOT BETWEEN IN LIKE ILIKE")) {
      Deepen();
      node = Binary(0, {"(" + node.engine + " " + Predicate() + ")"});
    }
    return node;
  }

  /// What follows the operand.
  std::string Predicate() {
    const bool is = in_.Accept("IS");
    const std::string start = std::string(is ? "IS " : "") + (in_.Accept("NOT") ? "NOT " : "");
    if (is && in_.Accept("DISTINCT FROM")) return start + "DISTINCT FROM " + Binary(0).engine;
    if (!in_.Peek().IsAny(is ? "NULL TRUE FALSE UNKNOWN" : "BETWEEN IN LIKE ILIKE")) RefuseNext();
    const std::string word = ToUpper(in_.Take().text);
    if (is) return start + word;
    if (word == "IN") return start + "IN (" + List(Arguments()) + ")";
    std::string text = start + word + " " + Binary(1).engine;
    if (word == "BETWEEN") {
      in_.Expect("AND");
      text += " AND " + Binary(1).engine;
    } else if (in_.Accept("ESCAPE")) {
      text += " ESCAPE " + QuoteString(in_.TakeString("a character"));
    }
    return text;
  }

  Node Binary(size_t level) {
    return level == kOperators.size() ? Unary() : Binary(level, Binary(level + 1));
  }

  Node Binary(size_t level, Node left) {
    // A shift to the right is two tokens.
    while (in_.Peek().IsAny(kOperators[level]) &&
           (!in_.Sees(">") || in_.Sees("> >") == (level > 0))) {
      Deepen();
      std::string symbol(in_.Take().text);
      if (symbol == "!") {
        in_.Expect("~");
        symbol += '~';
      }
      if (symbol == ">" && in_.Accept(">")) symbol += '>';
      if (symbol.ends_with('~') && in_.Accept("*")) symbol += '*';
      left = Operation(symbol, left, Binary(level + 1), /*compares=*/level == 0);
    }
    return left;
  }

  static Node Operation(const std::string& symbol, const Node& left, const Node& right,
                        bool compares) {
    if (symbol.find('~') != std::string::npos) {
      return {Format("({}regexp_matches({}, {}{}))", symbol[0] == '!' ? "NOT " : "", left.engine,
                     right.engine, symbol.ends_with('*') ? ", 'i'" : "")};
    }
    if (compares || symbol == "||" || !left.type.is_integral() || !right.type.is_integral()) {
      if (symbol == "-" && left.type.id == TypeId::kDate && right.type.is_integral()) {
        return {Format("date_sub({}, {})", left.engine, right.engine), left.type};
      }
      return {Format("({} {} {})", left.engine, symbol, right.engine)};
    }
    // An integer literal has 64 bits.
    const std::string wide = "CAST(" + left.engine + " AS BIGINT)";
    if (symbol == "^") return Integer(Format("xor({}, {})", wide, right.engine));
    return Integer(Format("({} {} {})", wide, symbol == "/" ? "//" : symbol, right.engine));
  }

  Node Unary() {
    if (in_.Peek().IsAny("- +")) {
      const std::string_view sign = in_.Take().text;
      const Node operand = Nested(&Parser::Unary);
      return {Format("({}{})", sign, operand.engine), operand.type};
    }
    Node node = Primary();
    while (true) {
      if (in_.Accept("::")) {
        Deepen();
        node = Cast(node, TakeSqlType());
      } else if (in_.Accept(".")) {
        node = Member(node, in_.TakeName("a field"));
      } else {
        if (!node.path.empty()) NoteRead(node.path);
        return node;
      }
    }
  }

  void NoteRead(const ColumnPath& path) {
    if (std::ranges::count(result_.columns, path) == 0) result_.columns.push_back(path);
  }

  Node Primary() {
    const Token& token = in_.Peek();
    if (token.IsAny("NULL TRUE FALSE")) return {std::string(in_.Take().text)};
    if (token.kind == Kind::kString) {
      const std::string text = in_.TakeString("a string");
      return {.engine = QuoteString(text), .type = {TypeId::kString}, .text = text};
    }
    if (token.kind == Kind::kNumber) {
      const std::string digits(in_.Take().text);
      if (ParseNumber<int64_t>(digits)) return Integer(digits);
      const std::optional<double> real = ParseNumber<double>(digits);
      if (!real) Refuse("the number " + digits);
      return {QuoteValue(*real, {TypeId::kDouble}), {TypeId::kDouble}};
    }
    if (in_.Accept("(")) {
      Node node = Or();
      in_.Expect(")");
      return node;
    }
    if (token.IsAny("SELECT WITH")) Refuse("a subquery");
    if (in_.Accept("CASE")) return Case();
    if (in_.Sees("NOT")) return Nested(&Parser::Not);
    if (token.kind == Kind::kWord && in_.Peek(1).Is("(")) return Call();
    if (!token.is_name()) RefuseNext();
    const Field& column = RequireField(schema_, {in_.TakeName("a column")});
    return {QuoteName(column.name), column.type, {column.name}};
  }

  Node Member(const Node& whole, const std::string& name) const {
    if (whole.type.id == TypeId::kMap) {
      return {Format("({}[{}])", whole.engine, QuoteString(name)), whole.type.children[1].type, {}};
    }
    ColumnPath path = whole.path;
    const Field& field = RequireField(whole.type.children, {name});
    if (!path.empty()) path.push_back(field.name);
    return {Format("struct_extract({}, {})", whole.engine, QuoteString(field.name)), field.type,
            path};
  }

  Node Case() {
    std::string text = "CASE " + (in_.Sees("WHEN") ? "" : Or().engine);
    std::vector<Node> results;
    do {
      in_.Expect("WHEN");
      text += " WHEN " + Or().engine;
      in_.Expect("THEN");
      text += " THEN " + results.emplace_back(Or()).engine;
    } while (in_.Sees("WHEN"));
    if (in_.Accept("ELSE")) text += " ELSE " + results.emplace_back(Or()).engine;
    in_.Expect("END");
    return {"(" + text + " END)", CommonType(results)};
  }

  static DataType CommonType(const std::vector<Node>& values) {
    const bool mixes = std::ranges::any_of(values, [](const Node& value) {
      return !value.type.is_integral() && !EqualsIgnoreCase(value.engine, "NULL");
    });
    return !mixes                         ? DataType{TypeId::kLong}
           : values[0].type.is_integral() ? DataType()
                                          : values[0].type;
  }

  DataType TakeSqlType() {
    const std::optional<DataType> type = AcceptType(in_);
    if (!type || type->is_nested()) RefuseNext();
    return *type;
  }

  Node Cast(const Node& value, const DataType& type) {
    if (!value.path.empty()) NoteRead(value.path);
    return {Format("CAST({} AS {})", value.engine, QuoteType(type)), type};
  }

  /// `name` is like Int64, Decimal128(10, 2), Timestamp(ns) or Timestamp(Microsecond, Some("UTC")).
  Node ArrowCast(const Node& value, const std::string& name) {
    const TokenList tokens(name, Dialect::kDataFusion);
    Cursor type(tokens);
    for (const auto& [names, id] : kArrowTypes) {
      if (type.Peek().IsAny(names)) return Cast(value, {id});
    }
    if (type.AcceptAny("UINT8 UINT16 UINT32 UINT64")) {
      return Integer("CAST(" + value.engine + " AS UBIGINT)");
    }
    if (type.AcceptAny("DECIMAL32 DECIMAL64 DECIMAL128")) {
      type.Expect("(");
      const auto precision = static_cast<int>(type.TakeInteger("a precision"));
      type.Expect(",");
      return Cast(value,
                  DataType::Decimal(precision, static_cast<int>(type.TakeInteger("a scale"))));
    }
    if (!type.Sees("TIMESTAMP")) Refuse("the type " + name);
    if (name.find('"') == std::string::npos) return Cast(value, {TypeId::kTimestampNtz});
    // A literal is printed in UTC, without saying so.
    return Cast(value.text ? Node{QuoteString(*value.text + "Z")} : value, {TypeId::kTimestamp});
  }

  std::vector<Node> Arguments() {
    std::vector<Node> arguments;
    in_.Expect("(");
    do {
      arguments.push_back(Or());
    } while (in_.Accept(","));
    in_.Expect(")");
    return arguments;
  }

  static std::string List(const std::vector<Node>& nodes) {
    std::vector<std::string> parts;
    parts.reserve(nodes.size());
    for (const Node& node : nodes) parts.push_back(node.engine);
    return Join(parts, ", ");
  }

  Node DatePart(const std::string& unit, const Node& time) const {
    for (const char* known : {"year", "quarter", "month", "week", "day", "doy", "dow", "hour",
                              "minute", "second", "epoch"}) {
      if (!EqualsIgnoreCase(unit, known)) continue;
      const std::string part = Format("system.date_part('{}', {})", known, time.engine);
      return EqualsIgnoreCase(unit, "epoch") ? Node{part} : Integer(part);
    }
    Refuse("the date part " + unit);
  }

  /// A generated column is stored as its author wrote it, and so may have these.
  Node SpecialCall(const Token& name) {
    in_.Expect("(");
    Node node;
    if (name.Is("CAST")) {
      node = Or();
      in_.Expect("AS");
      node = Cast(node, TakeSqlType());
    } else {
      const std::string unit = in_.TakeName("a date part");
      in_.Expect("FROM");
      node = DatePart(unit, Or());
    }
    in_.Expect(")");
    return node;
  }

  Node Call() {
    const Token& name = in_.Take();
    if (name.IsAny("CAST EXTRACT")) return SpecialCall(name);
    const std::vector<Node> arguments = Arguments();
    const Node& first = arguments[0];
    const std::optional<std::string>& last = arguments.back().text;
    if (name.Is("GET_FIELD") && std::all_of(arguments.begin() + 1, arguments.end(),
                                            [](const Node& key) { return key.text.has_value(); })) {
      Node node = first;
      for (size_t i = 1; i < arguments.size(); ++i) node = Member(node, *arguments[i].text);
      return node;
    }
    if (arguments.size() == 2) {
      if (name.Is("ARROW_CAST") && last) return ArrowCast(first, *last);
      if (name.Is("DECODE") && last == "hex") return {"from_hex(" + first.engine + ")"};
      if (name.IsAny("DATE_PART DATEPART") && first.text)
        return DatePart(*first.text, arguments[1]);
    }
    for (const DataFusionFunction& function : kDataFusionFunctions) {
      if (name.IsAny(function.names) && (function.arity == 0 || function.arity == arguments.size()))
        return Fill(function, arguments);
    }
    Refuse("the function " + ToLower(name.text));
  }

  Node Fill(const DataFusionFunction& function, const std::vector<Node>& arguments) const {
    using Gives = DataFusionFunction::Gives;
    Node node;
    for (size_t i = 0; i < function.pattern.size(); ++i) {
      if (function.pattern[i] != '$') {
        node.engine += function.pattern[i];
        continue;
      }
      const size_t number = function.pattern[++i] - '1';
      node.engine += function.arity == 0 ? List(arguments) : arguments[number].engine;
    }
    if (node.engine.size() > kMaxEngineBytes) Refuse("nesting this deep");
    if (function.gives == Gives::kInteger) node.type = {TypeId::kLong};
    if (function.gives == Gives::kFirstArgument) {
      const DataType& type = function.arity == 0 ? CommonType(arguments) : arguments[0].type;
      const bool is_element = type.id == TypeId::kArray && function.names.starts_with("ARRAY_");
      node.type = is_element ? type.children[0].type : type;
    }
    return node;
  }

  Cursor in_;
  std::string_view source_;
  const Schema& schema_;
  StoredExpression result_;
  int depth_ = 0;
};

/// Gathers what speaks for each dialect.
class Signs {
 public:
  Signs(const TokenList& tokens, const Schema& schema) : schema_(schema) {
    for (Cursor in(tokens); !in.at_end(); in.Take()) Look(in);
  }

  DataFusionSigns Verdict() const {
    if (has_spark_quotes_) return DataFusionSigns::kNone;
    if (has_own_words_) return DataFusionSigns::kClear;
    if (has_quoted_column_) {
      // As strings, they would leave it without a column.
      const bool is_clear = !has_bare_column_ || (is_printed_ && !has_needless_quotes_);
      return is_clear ? DataFusionSigns::kClear : DataFusionSigns::kNone;
    }
    if (!is_printed_) return DataFusionSigns::kNone;
    return has_habits_ ? DataFusionSigns::kLayoutAndHabits : DataFusionSigns::kLayout;
  }

 private:
  /// delta-rs prints any other name in quotes.
  static bool IsPlain(const std::string& name) {
    return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == std::string::npos &&
           name.find_first_of("0123456789") != 0;
  }

  void Look(const Cursor& in) {
    const Token& token = in.Peek();
    const Token& next = in.Peek(1);
    const bool is_call = token.kind == Kind::kWord && next.Is("(") &&
                         !token.IsAny("IN AND OR NOT WHEN THEN ELSE CASE FROM LIKE");
    // Spark stores a constraint with a space between any two tokens.
    const bool is_spaced = next.kind != Kind::kEnd && token.text.end() != next.text.begin();
    if (token.IsAny("<> == <=>") ||
        (is_spaced && (is_call || token.IsAny("( :: .") || next.Is(","))) ||
        (token.IsAny("AND OR NOT IN IS LIKE") && token.text != ToUpper(token.text))) {
      is_printed_ = false;
    }
    has_own_words_ |=
        (token.Is("~") && (in.FollowsOperand() || in.Previous().Is("!"))) ||
        (is_call && token.IsAny("ARROW_CAST GET_FIELD ARRAY_ELEMENT ARRAY_HAS ARRAY_LENGTH "
                                "STRPOS STARTS_WITH ENDS_WITH"));
    has_habits_ |= token.Is("::") || (is_call && token.IsAny(kAmbiguousFunctions));
    has_spark_quotes_ |= token.kind == Kind::kBackticked;
    if (!token.is_name() || is_call || in.Previous().Is(".")) return;
    const std::string name = token.name();
    const std::optional<size_t> column = FindField(schema_, name);
    if (token.kind == Kind::kDoubleQuoted) {
      has_spark_quotes_ |= !column || schema_[*column].name != name;
      has_quoted_column_ = true;
      has_needless_quotes_ |= IsPlain(name);
      // Nobody computes with a string that is no number, or takes a field of it.
      has_own_words_ |= next.IsAny("+ - * / % .") || in.Previous().IsAny("+ - * / %");
    } else if (column) {
      has_bare_column_ = true;
      // The operand of IN is printed as it is.
      is_printed_ &= IsPlain(name) || next.Is("IN") || (next.Is("NOT") && in.Peek(2).Is("IN"));
    }
  }

  const Schema& schema_;
  bool is_printed_ = true;
  bool has_own_words_ = false;
  bool has_habits_ = false;
  bool has_spark_quotes_ = false;
  bool has_quoted_column_ = false;
  bool has_needless_quotes_ = false;
  bool has_bare_column_ = false;
};

}  // namespace

DataFusionSigns FindDataFusionSigns(std::string_view text, const Schema& schema) {
  try {
    return Signs(TokenList(text, Dialect::kDataFusion), schema).Verdict();
  } catch (const Error&) {
    return DataFusionSigns::kNone;
  }
}

StoredExpression ReadDataFusionExpression(std::string_view text, const Schema& schema) {
  return Parser(TokenList(text, Dialect::kDataFusion), schema).Parse();
}

}  // namespace silt
