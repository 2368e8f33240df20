#include "sql/stored_expression.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "engine/spark/registry.h"
#include "sql/datafusion_expression.h"
#include "sql/syntax.h"
#include "sql/translator.h"

namespace silt {
namespace {

using Kind = Token::Kind;

/// Leaves room below kMaxStatementDepth, since each level becomes a bracket.
constexpr int kMaxHeight = 150;

/// Loosest first.
constexpr std::array<std::string_view, 7> kBinaryOperators = {
    "= == <> != < <= > >= <=> !< !>", "|", "^", "&", "<<", "+ - ||", "* / % DIV"};

struct Node {
  /// For the log, with the user's brackets.
  std::string spark;
  /// Spark SQL too, with every grouping and conversion spelled out that DuckDB might do otherwise.
  std::string explicit_form;
  /// Where it is evident.
  std::optional<TypeId> type;
  int height = 0;
};

/// delta-rs folds unquoted names to lower case.
std::string SparkName(const Token& written, const std::string& name) {
  const bool is_plain =
      written.kind == Kind::kWord &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == std::string::npos;
  return is_plain ? name : Backticked(name);
}

Node Leaf(const std::string& text, std::optional<TypeId> type = {}) { return {text, text, type}; }

/// Spark compares a FLOAT as a DOUBLE, where DuckDB would round the other side to a FLOAT.
void Widen(Node& node) {
  if (node.type == TypeId::kFloat)
    node.explicit_form = "CAST(" + node.explicit_form + " AS DOUBLE)";
}

class ExpressionParser {
 public:
  ExpressionParser(const TokenList& tokens, const Schema& schema)
      : in_(tokens), source_(tokens.source), schema_(schema) {}

  StoredExpression Parse() {
    const Node root = Or();
    if (!in_.at_end()) RefuseNext();
    result_.spark = root.spark;
    const TokenList tokens(root.explicit_form, Dialect::kSpark);
    result_.engine = Translate(Cursor(tokens), Fragment::kExpression).engine;
    return result_;
  }

 private:
  [[noreturn]] void Refuse(const std::string& what) const {
    throw Error(ErrorKind::kUnsupported,
                Format("{} is not supported in a constraint, generated column or default: {}", what,
                       source_),
                "docs/functions.md lists what is");
  }

  [[noreturn]] void RefuseNext() const {
    if (in_.at_end()) in_.FailExpecting("more of the expression");
    Refuse(Format("'{}'", in_.Peek().text));
  }

  void Expect(std::string_view phrase) {
    if (!in_.Accept(phrase)) RefuseNext();
  }

  /// Writes `text`, then `part`, at the end of `node`.
  void Append(Node& node, std::string_view text, const Node& part = {}) const {
    node.spark.append(text).append(part.spark);
    node.explicit_form.append(text).append(part.explicit_form);
    node.height = std::max(node.height, part.height + 1);
  }

  Node Grouped(Node node, std::optional<TypeId> type = {}) const {
    if (++node.height > kMaxHeight) Refuse("nesting this deep");
    node.explicit_form = "(" + node.explicit_form + ")";
    node.type = type;
    return node;
  }

  Node Chain(std::string_view word, Node (ExpressionParser::*operand)()) {
    Node node = (this->*operand)();
    if (!in_.Sees(word)) return node;
    while (in_.Accept(word)) Append(node, Format(" {} ", word), (this->*operand)());
    return Grouped(node);
  }

  Node Or() { return Chain("OR", &ExpressionParser::And); }
  Node And() { return Chain("AND", &ExpressionParser::Not); }

  Node Not() {
    int count = 0;
    while (in_.AcceptAny("NOT !")) ++count;
    Node node = Predicate();
    for (; count > 0; --count) node = Prefixed("NOT ", node);
    return node;
  }

  Node Prefixed(std::string_view text, const Node& operand, std::optional<TypeId> type = {}) const {
    Node node;
    Append(node, text, operand);
    node.height = operand.height;
    return Grouped(node, type);
  }

  Node Predicate() {
    Node node = Binary(0);
    if (in_.Accept("IS")) return Is(node);
    if (!in_.Peek().IsAny("NOT BETWEEN IN LIKE ILIKE RLIKE REGEXP")) return node;
    Widen(node);
    if (in_.Accept("NOT")) Append(node, " NOT");
    if (in_.Accept("BETWEEN")) {
      Append(node, " BETWEEN ", Binary(0));
      Expect("AND");
      Append(node, " AND ", Binary(0));
    } else if (in_.Accept("IN")) {
      Append(node, " IN ");
      AppendArguments(node);
    } else if (in_.AcceptAny("RLIKE REGEXP")) {
      Append(node, " RLIKE ", Binary(0));
    } else {
      if (!in_.Peek().IsAny("LIKE ILIKE")) RefuseNext();
      const std::string word = ToUpper(in_.Take().text);
      Append(node, " " + word + " ", Binary(0));
      if (in_.Accept("ESCAPE"))
        Append(node, " ESCAPE " + SparkString(in_.TakeString("a character")));
    }
    return Grouped(node);
  }

  Node Is(Node node) {
    Append(node, in_.Accept("NOT") ? " IS NOT " : " IS ");
    if (in_.Accept("DISTINCT FROM")) {
      Widen(node);
      Append(node, "DISTINCT FROM ", Binary(0));
    } else {
      if (!in_.Peek().IsAny("NULL TRUE FALSE UNKNOWN")) RefuseNext();
      Append(node, ToUpper(in_.Take().text));
    }
    return Grouped(node);
  }

  Node Binary(size_t level) {
    if (level == kBinaryOperators.size()) return Unary();
    Node left = Binary(level + 1);
    while (in_.Peek().IsAny(kBinaryOperators[level])) {
      if (in_.Sees("<<") || in_.Sees("> >")) Refuse("a shift operator");
      const std::string symbol = in_.Accept("==") ? "=" : ToUpper(in_.Take().text);
      Node right = Binary(level + 1);
      if (level == 0) {
        Widen(left);
        Widen(right);
      }
      const bool keeps_type =
          level > 0 && left.type == right.type && symbol != "/" && symbol != "||";
      Append(left, " " + symbol + " ", right);
      left = Grouped(left, keeps_type ? right.type : std::nullopt);
    }
    return left;
  }

  Node Unary() {
    std::vector<std::string> signs;
    while (in_.Peek().IsAny("- + ~") && !SeesNumber()) signs.emplace_back(in_.Take().text);
    Node node = Postfix();
    for (; !signs.empty(); signs.pop_back()) {
      // Two minus signs would start a comment.
      const bool needs_space = node.spark.find_first_of("-+~") == 0;
      node = Prefixed(signs.back() + (needs_space ? " " : ""), node, node.type);
    }
    return node;
  }

  bool SeesNumber() const { return in_.Peek(in_.Sees("-") ? 1 : 0).kind == Kind::kNumber; }

  Node Postfix() {
    Node node = Primary();
    while (true) {
      if (in_.Accept("::")) {
        node = Cast("CAST", node);
      } else if (in_.Accept("[")) {
        Append(node, "[", Nested());
        Expect("]");
        Append(node, "]");
        node = Grouped(node);
      } else {
        return node;
      }
    }
  }

  /// An expression inside another. CASE nests without brackets, so their limit does not cover it.
  Node Nested() {
    if (in_.Peek().IsAny("SELECT WITH")) Refuse("a subquery");
    if (++depth_ > kMaxHeight) Refuse("nesting this deep");
    Node node = Or();
    --depth_;
    return node;
  }

  Node Primary() {
    if (auto literal = Literal()) return *std::move(literal);
    if (in_.Accept("(")) {
      Node node = Nested();
      Expect(")");
      node.spark = "(" + node.spark + ")";
      return node;
    }
    if (in_.Accept("CASE")) return Case();
    if (in_.Peek().kind == Kind::kWord && in_.Peek(1).Is("(")) return Call();
    if (!in_.Peek().is_name()) RefuseNext();
    const bool is_column = FindField(schema_, in_.Peek().name()).has_value();
    if (!is_column && SeesContextFunction()) return ContextFunction();
    return Column();
  }

  std::optional<Node> Literal() {
    const Token& token = in_.Peek();
    if (token.IsAny("NULL TRUE FALSE")) return Leaf(ToUpper(in_.Take().text));
    if (token.kind == Kind::kBytes) return Leaf(std::string(in_.Take().text));
    if (SeesNumber()) {
      const NumberLiteral number = TakeNumber(in_);
      const std::string_view text = in_.Previous().text;
      const size_t suffix = number.has_suffix ? text.find_last_of(".0123456789") + 1 : text.size();
      Node node = Leaf(number.digits + ToUpper(text.substr(suffix)), number.type.id);
      node.explicit_form = "(" + node.explicit_form + ")";
      return node;
    }
    if (const auto type = AcceptLiteralType(in_)) {
      return Leaf(ToUpper(TypeName(*type)) + " " + SparkString(in_.TakeString("a value")));
    }
    if (const auto interval = AcceptInterval(in_))
      return Leaf("INTERVAL " + SparkString(*interval));
    const bool is_column = token.kind == Kind::kDoubleQuoted && in_.dialect() == Dialect::kUser &&
                           FindField(schema_, token.name());
    if (is_column || !in_.SeesString()) return std::nullopt;
    return Leaf(SparkString(in_.TakeString("a string")));
  }

  Node Column() {
    std::vector<const Token*> written;
    ColumnPath path;
    do {
      written.push_back(&in_.Peek());
      path.push_back(in_.TakeName("a column name"));
    } while (in_.Accept("."));
    Node node{.type = RequireField(schema_, path).type.id};
    ColumnPath spelled;
    for (size_t i = 0; i < path.size(); ++i) {
      spelled.push_back(path[i]);
      const std::string& name = spelled.back() = RequireField(schema_, spelled).name;
      node.spark += (i == 0 ? "" : ".") + SparkName(*written[i], name);
      // DuckDB would take s.a for a column of a table s, if the query has one.
      node.explicit_form =
          i == 0 ? Backticked(name)
                 : Format("struct_extract({}, {})", node.explicit_form, SparkString(name));
    }
    if (std::ranges::count(result_.columns, spelled) == 0) result_.columns.push_back(spelled);
    return node;
  }

  Node Case() {
    Node node = Leaf("CASE");
    if (!in_.Sees("WHEN")) Append(node, " ", Nested());
    do {
      Expect("WHEN");
      Append(node, " WHEN ", Nested());
      Expect("THEN");
      Append(node, " THEN ", Nested());
    } while (in_.Sees("WHEN"));
    if (in_.Accept("ELSE")) Append(node, " ELSE ", Nested());
    Expect("END");
    Append(node, " END");
    return Grouped(node);
  }

  Node Cast(const std::string& word, const Node& value) {
    const auto type = AcceptType(in_);
    if (!type) RefuseNext();
    const bool is_of_nested = value.type && DataType{*value.type}.is_nested();
    const bool is_to_list = type->id == TypeId::kArray && !type->children[0].type.is_nested();
    if (!is_to_list && (is_of_nested || type->is_nested())) Refuse("a cast of a nested value");
    Node node;
    Append(node, word + "(", value);
    Append(node, " AS " + ToUpper(TypeName(*type)) + ")");
    node.height = value.height + 1;
    return Grouped(node, type->id);
  }

  /// Returns their number.
  size_t AppendArguments(Node& node) {
    Expect("(");
    Append(node, "(");
    size_t count = 0;
    for (; !in_.Accept(")"); ++count) {
      if (count > 0) Expect(",");
      Append(node, count > 0 ? ", " : "", Nested());
    }
    Append(node, ")");
    return count;
  }

  bool SeesContextFunction() const {
    return in_.Peek().IsAny("CURRENT_TIMESTAMP CURRENT_DATE CURRENT_USER") || in_.Sees("NOW (");
  }

  Node ContextFunction() {
    result_.deterministic = false;
    Node node = Leaf(ToLower(in_.Take().text) + "()");
    if (in_.Accept("(")) Expect(")");
    return node;
  }

  Node Call() {
    if (SeesContextFunction()) return ContextFunction();
    const Token& name = in_.Take();
    if (name.IsAny("CAST TRY_CAST")) {
      Expect("(");
      const Node value = Nested();
      Expect("AS");
      Node node = Cast(ToUpper(name.text), value);
      Expect(")");
      return node;
    }
    if (name.Is("EXTRACT")) return Extract();
    const std::string lower = ToLower(name.text);
    const auto rows = FindFunction(lower);
    if (std::ranges::none_of(rows, [](const SparkFunction* row) { return IsStorable(*row); }))
      Refuse("the function " + lower);
    // With a space, whoever reads it back cannot take it for delta-rs's.
    Node node = Leaf(name.IsAny(kAmbiguousFunctions) ? lower + " " : lower);
    const size_t count = AppendArguments(node);
    // Spark has the text second, and the others first.
    if (count == 2 && name.IsAny("TRIM LTRIM RTRIM"))
      Refuse("the function " + lower + " with 2 arguments");
    const auto takes = [&](const SparkFunction* row) { return row->Takes(count); };
    if (std::ranges::none_of(rows, takes) ||
        std::ranges::any_of(
            rows, [&](const SparkFunction* row) { return takes(row) && !IsStorable(*row); })) {
      Refuse(
          Format("the function {} with {}", lower, Count(static_cast<int64_t>(count), "argument")));
    }
    return Grouped(node);
  }

  Node Extract() {
    Expect("(");
    if (!in_.Peek().IsAny("YEAR QUARTER MONTH DAY HOUR MINUTE")) RefuseNext();
    const std::string field = ToUpper(in_.Take().text);
    Expect("FROM");
    Node node = Nested();
    Expect(")");
    node.spark = Format("EXTRACT({} FROM {})", field, node.spark);
    node.explicit_form = Format("{}({})", field, node.explicit_form);
    return Grouped(node);
  }

  Cursor in_;
  std::string_view source_;
  const Schema& schema_;
  StoredExpression result_;
  int depth_ = 0;
};

StoredExpression ReadSparkExpression(std::string_view spark, const Schema& schema) {
  const TokenList tokens(spark, Dialect::kSpark);
  StoredExpression expression = ExpressionParser(tokens, schema).Parse();
  expression.spark = spark;
  return expression;
}

/// Such an expression is stored as its author wrote it, so its layout says nothing.
bool BelongsToField(std::string_view text, const Schema& fields) {
  return std::ranges::any_of(fields, [&](const Field& field) {
    return field.GetText(kGenerationKey) == text || field.invariant() == text ||
           BelongsToField(text, field.type.children);
  });
}

}  // namespace

std::string SparkString(std::string_view value) {
  std::string text = "'";
  for (const char c : value) {
    if (c == '\'' || c == '\\') text += '\\';
    text += c == '\0' ? std::string("\\u0000") : std::string(1, c);
  }
  return text + "'";
}

std::string Backticked(std::string_view name) {
  std::string text = "`";
  for (const char c : name) text.append(c == '`' ? 2 : 1, c);
  return text + "`";
}

StoredExpression ReadStoredExpression(std::string_view spark, const Schema& schema) {
  const DataFusionSigns signs =
      schema.empty() ? DataFusionSigns::kNone : FindDataFusionSigns(spark, schema);
  if (signs == DataFusionSigns::kClear) return ReadDataFusionExpression(spark, schema);
  if (signs == DataFusionSigns::kNone || BelongsToField(spark, schema)) {
    return ReadSparkExpression(spark, schema);
  }
  // Spark spaces a constraint out, and silt stores none that it cannot read.
  try {
    if (signs != DataFusionSigns::kLayoutAndHabits) return ReadSparkExpression(spark, schema);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kSchemaMismatch) throw;
  }
  return ReadDataFusionExpression(spark, schema);
}

StoredExpression DefineStoredExpression(std::string_view written, const Schema& schema) {
  const TokenList tokens(written, Dialect::kUser);
  return ExpressionParser(tokens, schema).Parse();
}

}  // namespace silt
