// Rewrites that depend on their arguments' types. Each rule returns a pattern, which takes the
// call's place when it is bound, so the optimiser and the scans see DuckDB's own expressions.

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/bound_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/scope.h"
#include "engine/sealed_expression.h"
#include "engine/spark/internal.h"
#include "engine/spark/time_format.h"

namespace silt {
namespace {

using duckdb::DecimalType;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::make_uniq;
using duckdb::Value;
using Bound = duckdb::unique_ptr<duckdb::Expression>;
using Pattern = std::string;

constexpr int kMaxPrecision = 38;

/// The arguments of a rule, counted from 1 as in its pattern.
struct Call {
  duckdb::ClientContext& context;
  duckdb::vector<Bound>& arguments;

  size_t count() const { return arguments.size() - 1; }
  const LogicalType& type(size_t number) const { return arguments[number]->return_type; }
  bool Is(size_t number, LogicalTypeId id) const { return type(number).id() == id; }
  bool IsString(size_t number) const { return Is(number, LogicalTypeId::VARCHAR); }
  bool IsList(size_t number) const { return Is(number, LogicalTypeId::LIST); }
  bool IsDecimal(size_t number) const { return Is(number, LogicalTypeId::DECIMAL); }
  bool IsVariant(size_t number) const { return type(number) == VariantType(); }

  /// NULL unless the argument is constant.
  Value Constant(size_t number) const {
    Value value;
    const bool known =
        arguments[number]->IsFoldable() &&
        duckdb::ExpressionExecutor::TryEvaluateScalar(context, *arguments[number], value);
    return known ? value : Value();
  }

  std::optional<double> Number(size_t number) const {
    const Value value = Constant(number);
    if (value.IsNull() || !value.type().IsNumeric()) return std::nullopt;
    return value.GetValue<double>();
  }
};

std::string Argument(size_t number) { return "$" + std::to_string(number); }

Pattern Scalar(const Call& call) { return call.IsVariant(1) ? "silt_variant_text($1)" : "$1"; }

/// DuckDB derives a cast's bounds by rounding, whatever cast is registered, and then trusts them.
Pattern Whole(const Call& call) {
  if (call.Is(1, LogicalTypeId::TIMESTAMP_TZ))
    return "epoch_us(date_trunc('second', $1)) // 1000000";
  return call.type(1).IsFloating() || call.IsDecimal(1) ? "trunc($1)" : Scalar(call);
}

/// Spark rounds the digits that a double prints as, not its binary value.
Pattern Digits(const Call& call) {
  return call.type(1).IsFloating() ? "CAST(CAST($1 AS DOUBLE) AS VARCHAR)" : Scalar(call);
}

Pattern Dated(const Call& call) { return call.IsString(1) ? "silt_date_text($1)" : Scalar(call); }

Pattern TextOf(const Call& call, size_t number) {
  std::string value = Argument(number);
  if (call.IsString(number)) return value;
  if (call.IsVariant(number)) return "silt_variant_text(" + value + ")";
  if (call.type(number).IsFloating()) return "silt_number_text(" + value + ")";
  if (call.Is(number, LogicalTypeId::TIMESTAMP_TZ)) value = "CAST(" + value + " AS TIMESTAMP)";
  value = "CAST(" + value + " AS VARCHAR)";
  const bool lacks_zero = call.IsDecimal(number) && DecimalType::GetWidth(call.type(number)) ==
                                                        DecimalType::GetScale(call.type(number));
  return lacks_zero ? "replace(" + value + ", '.', '0.')" : value;
}

/// Balanced, since DuckDB limits an expression's depth.
Pattern JoinWithBars(const std::vector<std::string>& parts, size_t first, size_t count) {
  if (count == 1) return parts[first];
  const size_t half = count / 2;
  return "(" + JoinWithBars(parts, first, half) + " || " +
         JoinWithBars(parts, first + half, count - half) + ")";
}

Pattern Concat(const Call& call) {
  if (call.count() == 0) return "''";
  bool any_binary = false;
  bool all_binary = true;
  bool any_list = false;
  for (size_t i = 1; i <= call.count(); ++i) {
    all_binary &= call.Is(i, LogicalTypeId::BLOB) || call.Is(i, LogicalTypeId::SQLNULL);
    any_binary |= call.Is(i, LogicalTypeId::BLOB);
    any_list |= call.IsList(i);
  }
  const bool is_text = !any_list && !(any_binary && all_binary);
  std::vector<std::string> parts;
  for (size_t i = 1; i <= call.count(); ++i)
    parts.push_back(is_text ? TextOf(call, i) : Argument(i));
  const Pattern joined = JoinWithBars(parts, 0, parts.size());
  return is_text ? "CAST(" + joined + " AS VARCHAR)" : joined;
}

Pattern ConcatWithSeparator(const Call& call) {
  std::vector<std::string> parts = {"$1"};
  for (size_t i = 2; i <= call.count(); ++i) {
    parts.push_back(call.IsList(i) ? "list_aggregate(" + Argument(i) + ", 'string_agg', $1)"
                                   : TextOf(call, i));
  }
  return "concat_ws(" + Join(parts, ", ") + (call.count() == 1 ? ", NULL)" : ")");
}

Pattern Divisor(const Call& call) {
  const bool is_safe = call.Number(1).value_or(0) != 0 || call.Is(1, LogicalTypeId::SQLNULL);
  if (call.IsString(1)) return "silt_nonzero(CAST($1 AS BIGINT))";
  return is_safe ? "$1" : "silt_nonzero($1)";
}

/// Spark gives a literal only as many digits as it has.
LogicalType DecimalTypeOf(const Call& call, size_t number) {
  uint8_t width = 0;
  uint8_t scale = 0;
  call.type(number).GetDecimalProperties(width, scale);
  if (call.Is(number, LogicalTypeId::BIGINT)) width = 20;
  if (call.arguments[number]->GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT) {
    std::string digits = call.Constant(number).ToString();
    digits.erase(0, digits.find_first_not_of("-0."));
    std::erase(digits, '.');
    width = std::max({static_cast<uint8_t>(digits.size()), scale, uint8_t{1}});
  }
  return LogicalType::DECIMAL(std::min<int>(width, kMaxPrecision), scale);
}

Pattern AsDecimal(const Call& call, size_t number) {
  return Format("CAST(${} AS {})", number, DecimalTypeOf(call, number).ToString());
}

/// Both arguments are exact numbers, and one at least a decimal.
bool AreDecimals(const Call& call) {
  const auto is_exact = [&](size_t n) { return call.IsDecimal(n) || call.type(n).IsIntegral(); };
  return (call.IsDecimal(1) || call.IsDecimal(2)) && is_exact(1) && is_exact(2);
}

/// DuckDB keeps a FLOAT beside an exact number, and a small integer beside a literal, as it is.
Pattern Widened(const Call& call, size_t number) {
  const LogicalType& other = call.type(3 - number);
  if (call.Is(number, LogicalTypeId::FLOAT) && other.IsNumeric() && other != LogicalType::FLOAT) {
    return "CAST(" + Argument(number) + " AS DOUBLE)";
  }
  const bool is_small =
      call.Is(number, LogicalTypeId::TINYINT) || call.Is(number, LogicalTypeId::SMALLINT);
  return is_small && other == LogicalType::INTEGER ? "CAST(" + Argument(number) + " AS INTEGER)"
                                                   : Argument(number);
}

Pattern Arithmetic(const Call& call, const std::string& symbol) {
  return Widened(call, 1) + symbol + Widened(call, 2);
}

Pattern Multiply(const Call& call) {
  if (!AreDecimals(call)) return Arithmetic(call, " * ");
  const LogicalType left = DecimalTypeOf(call, 1);
  const LogicalType right = DecimalTypeOf(call, 2);
  const int width = DecimalType::GetWidth(left) + DecimalType::GetWidth(right) + 1;
  const int scale = DecimalType::GetScale(left) + DecimalType::GetScale(right);
  // Past 38 digits, Spark gives up fraction digits down to six.
  const int kept = std::clamp(kMaxPrecision - (width - scale), std::min(scale, 6), scale);
  // DuckDB would keep a product of narrow factors within 18 digits, and overflow.
  const int left_width = std::max<int>(DecimalType::GetWidth(left), width > 19 ? 19 : 0);
  return Format("CAST(CAST($1 AS DECIMAL({}, {})) * {} AS DECIMAL({}, {}))", left_width,
                int{DecimalType::GetScale(left)}, AsDecimal(call, 2),
                std::min(width, kMaxPrecision), kept);
}

Pattern Divide(const Call& call) {
  if (call.Is(1, LogicalTypeId::INTERVAL)) return "$1 / typed.divisor($2)";
  if (AreDecimals(call)) {
    return "silt_divide_decimals(" + AsDecimal(call, 1) + ", " + AsDecimal(call, 2) + ")";
  }
  if (call.Number(2).value_or(0) != 0) return "CAST($1 AS DOUBLE) / CAST($2 AS DOUBLE)";
  return "silt_divide(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))";
}

Pattern Quotient(const Call& call) {
  if (call.type(1).IsFloating() || call.type(2).IsFloating()) {
    throw duckdb::BinderException("DIV takes integers and decimals; use / for other numbers");
  }
  if (call.IsDecimal(1) || call.IsDecimal(2)) {
    return "CAST(silt_divide_decimals(CAST($1 - $1 % typed.divisor($2) AS " +
           LogicalType::ForceMaxLogicalType(call.type(1), call.type(2)).ToString() + "), " +
           AsDecimal(call, 2) + ") AS BIGINT)";
  }
  return call.Is(1, LogicalTypeId::HUGEINT) || call.Is(1, LogicalTypeId::UBIGINT)
             ? "$1 // typed.divisor($2)"
             : "CAST($1 AS BIGINT) // typed.divisor($2)";
}

Pattern RoundWith(const Call& call, const std::string& function) {
  if (call.IsDecimal(1)) return function + "($1)";
  if (call.type(1).IsIntegral()) return "CAST($1 AS BIGINT)";
  return "CAST(" + function + "(CAST($1 AS DOUBLE)) AS BIGINT)";
}

/// The plain operator is faster, and lets prefixes skip files.
Pattern Like(const Call& call) {
  const Value pattern = call.Constant(2);
  const bool is_plain = !pattern.IsNull() && pattern.ToString().find('\\') == std::string::npos;
  return is_plain ? TextOf(call, 1) + " LIKE $2" : "like_escape(" + TextOf(call, 1) + ", $2, '\\')";
}

Pattern Length(const Call& call) {
  if (call.IsList(1)) return "CAST(length($1) AS INTEGER)";
  if (call.Is(1, LogicalTypeId::MAP)) return "CAST(cardinality($1) AS INTEGER)";
  if (call.Is(1, LogicalTypeId::BLOB)) return "CAST(octet_length($1) AS INTEGER)";
  return "CAST(length(" + TextOf(call, 1) + ") AS INTEGER)";
}

Pattern Substring(const Call& call) {
  if (call.Is(1, LogicalTypeId::BLOB)) return "silt_substring($1, $2, $3)";
  const bool is_plain = call.Number(2).value_or(0) > 0 && call.Number(3).value_or(0) > 0;
  return (is_plain ? "substring(" : "silt_substring(") + TextOf(call, 1) + ", $2, $3)";
}

/// Java's $1 is RE2's \1.
Pattern Replacement(const Call& call) {
  const Value constant = call.Constant(1);
  if (constant.IsNull()) return R"(regexp_replace($1, '\$(\d)', '\\\1', 'g'))";
  const std::string java = constant.ToString();
  std::string text;
  for (size_t i = 0; i < java.size(); ++i) {
    const bool is_escaped = java[i] == '\\' && i + 1 < java.size();
    if (is_escaped) ++i;
    if (java[i] == '\\') text += '\\';
    text += java[i] == '$' && !is_escaped ? '\\' : java[i];
  }
  return QuoteString(text);
}

Pattern Subscript(const Call& call) {
  if (!call.IsList(1)) return "$1[$2]";
  return "list_extract($1, silt_position($2, length($1), 0))";
}

Pattern ElementAt(const Call& call) {
  return call.IsList(1) ? "list_extract($1, silt_position($2, length($1), 1))" : "$1[$2]";
}

/// Argument 2, one of Java's date patterns, as a constant for strftime or strptime.
std::string TimePattern(const Call& call, bool for_parsing) {
  const Value constant = call.Constant(2);
  if (constant.IsNull()) throw duckdb::BinderException("a date pattern must be a constant");
  return QuoteString(Guarded([&] { return StrftimePattern(constant.ToString(), for_parsing); }));
}

Pattern TimeUnit(const Call& call) {
  const std::string unit = ToLower(call.Constant(1).ToString());
  if (unit == "yyyy" || unit == "yy") return "'year'";
  if (unit == "mm") return "'month'";
  return unit == "dd" ? "'day'" : "$1";
}

Pattern ShiftByDays(const Call& call, const std::string& sum) {
  return call.Is(1, LogicalTypeId::DATE) ? "CAST(" + sum + " AS DATE)" : sum;
}

Pattern Instant(const Call& call) {
  if (call.type(1).IsFloating()) return "make_timestamptz(CAST(trunc($1 * 1e6) AS BIGINT))";
  if (call.IsDecimal(1)) {
    return "make_timestamptz(CAST(CAST($1 AS DECIMAL(24,6)) * 1000000 AS BIGINT))";
  }
  if (call.type(1).IsIntegral()) return "make_timestamptz(CAST($1 AS BIGINT) * 1000000)";
  return Dated(call);
}

struct Rule {
  std::string_view name;
  Pattern (*pattern)(const Call&);
};

Pattern Choose(bool condition, const char* if_true, const char* if_false) {
  return condition ? if_true : if_false;
}

constexpr auto kRules = std::to_array<Rule>({
    {"scalar", Scalar},
    {"whole", Whole},
    {"dated", Dated},
    {"digits", Digits},
    {"text", [](const Call& call) { return TextOf(call, 1); }},
    {"bytes", [](const Call& call) { return Choose(call.IsString(1), "encode($1)", "$1"); }},
    {"concat", Concat},
    {"concat_ws", ConcatWithSeparator},
    {"add", [](const Call& call) { return Arithmetic(call, " + "); }},
    {"subtract", [](const Call& call) { return Arithmetic(call, " - "); }},
    {"multiply", Multiply},
    {"divide", Divide},
    {"round",
     [](const Call& call) {
       return Choose(call.Is(1, LogicalTypeId::DOUBLE), "silt_round($1, $2)",
                     "round($1, CAST($2 AS INTEGER))");
     }},
    {"compared",
     [](const Call& call) {
       return Choose(call.Is(1, LogicalTypeId::FLOAT), "CAST($1 AS DOUBLE)", "$1");
     }},
    {"no_time",
     [](const Call& call) {
       if (!call.type(1).IsTemporal()) return Pattern("$1");
       throw duckdb::BinderException("a date or time must start with its year, as in '2025-03-04'");
     }},
    {"inexact",
     [](const Call& call) { return Choose(call.IsDecimal(1), "CAST($1 AS DOUBLE)", "$1"); }},
    {"divisor", Divisor},
    {"quotient", Quotient},
    {"ceil", [](const Call& call) { return RoundWith(call, "ceil"); }},
    {"floor", [](const Call& call) { return RoundWith(call, "floor"); }},
    {"like_pattern", Like},
    {"length", Length},
    {"substring", Substring},
    {"replacement", Replacement},
    {"subscript", Subscript},
    {"element_at", ElementAt},
    {"map",
     [](const Call& call) {
       return Choose(call.IsList(1) && call.IsList(2), "map($1, $2)", "map([$1], [$2])");
     }},
    {"json",
     [](const Call& call) {
       return Choose(call.IsVariant(1), "silt_variant_json($1)", "CAST(to_json($1) AS VARCHAR)");
     }},
    {"moment",
     [](const Call& call) {
       return Choose(call.IsString(1) || call.Is(1, LogicalTypeId::SQLNULL),
                     "CAST(typed.dated($1) AS TIMESTAMPTZ)", "$1");
     }},
    {"timestamp",
     [](const Call& call) {
       return Choose(call.Is(1, LogicalTypeId::TIMESTAMP), "$1",
                     "CAST(typed.dated($1) AS TIMESTAMPTZ)");
     }},
    {"instant", Instant},
    {"later", [](const Call& call) { return ShiftByDays(call, "$1 + $2"); }},
    {"earlier", [](const Call& call) { return ShiftByDays(call, "$1 - $2"); }},
    {"date_add",
     [](const Call& call) {
       return Choose(call.Is(2, LogicalTypeId::INTERVAL), "$1 + $2",
                     "CAST(typed.dated($1) AS DATE) + CAST($2 AS INTEGER)");
     }},
    {"time_unit", TimeUnit},
    {"trunc",
     [](const Call& call) {
       return Choose(call.IsString(2),
                     "CAST(date_trunc(typed.time_unit($2), CAST(typed.dated($1) AS DATE)) AS DATE)",
                     "trunc($1, $2)");
     }},
    {"format_time",
     [](const Call& call) { return "strftime($1, " + TimePattern(call, false) + ")"; }},
    {"parse_time",
     [](const Call& call) {
       if (call.type(1).IsTemporal()) return Pattern("$1");
       const std::string pattern = TimePattern(call, true);
       const bool has_year = pattern.find("%Y") != std::string::npos;
       return Format("strptime({}({}), {})", has_year ? "silt_with_year" : "", TextOf(call, 1),
                     pattern);
     }},
});

/// DuckDB casts a struct without field names by position, and only to one of as many fields.
Bound WithoutFieldNames(duckdb::ClientContext& context, Bound value) {
  const LogicalType unnamed =
      duckdb::TypeVisitor::VisitReplace(value->return_type, [](const LogicalType& type) {
        if (type.id() != LogicalTypeId::STRUCT) return type;
        auto fields = duckdb::StructType::GetChildTypes(type);
        for (auto& field : fields) field.first.clear();
        return LogicalType::STRUCT(std::move(fields));
      });
  return duckdb::BoundCastExpression::AddCastToType(context, std::move(value), unnamed);
}

int CountNodes(const duckdb::Expression& expression) {
  int count = 1;
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const duckdb::Expression& child) { count += CountNodes(child); });
  return count;
}

Bound BindTyped(duckdb::FunctionBindExpressionInput& input) {
  // DuckDB's binder never looks.
  Guarded([&] { Engine::Scope::Of(input.context).options.resources.CheckInterrupt(); });
  const Call call{input.context, input.children};
  const std::string name = call.Constant(0).ToString();
  if (name == "unnamed") return WithoutFieldNames(input.context, std::move(input.children[1]));
  if (name == "sealed") {
    // An untyped NULL must stay open to a cast.
    Bound& value = input.children[1];
    return duckdb::TypeVisitor::Contains(value->return_type, LogicalTypeId::SQLNULL)
               ? std::move(value)
               : Seal(input.context, std::move(value));
  }
  const auto* rule = std::ranges::find(kRules, name, &Rule::name);
  if (rule == kRules.end()) throw duckdb::BinderException("silt_typed is for silt's own use");
  const Pattern pattern = rule->pattern(call);
  if (pattern == "$1") return std::move(input.children[1]);
  duckdb::vector<Bound> shared;
  Syntax syntax = FillPattern(pattern, [&](size_t number, bool is_last_use) -> Syntax {
    Bound& argument = input.children[number];
    if (!is_last_use && (argument->HasSubquery() || argument->IsVolatile() ||
                         CountNodes(*argument) > kMaxCopiedNodes)) {
      Bound reference =
          make_uniq<duckdb::BoundReferenceExpression>(argument->return_type, shared.size());
      shared.push_back(std::exchange(argument, std::move(reference)));
    }
    return make_uniq<duckdb::BoundExpression>(is_last_use ? std::move(argument) : argument->Copy());
  });
  const auto binder = duckdb::Binder::CreateBinder(input.context);
  binder->SetCanContainNulls(true);
  Bound bound = duckdb::ConstantBinder(*binder, input.context, "expression").Bind(syntax);
  return shared.empty() ? std::move(bound)
                        : Seal(input.context, std::move(bound), std::move(shared));
}

void FindPlaces(Syntax& syntax, std::vector<Syntax*>& places) {
  if (syntax->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) places.push_back(&syntax);
  if (syntax->GetExpressionClass() == duckdb::ExpressionClass::FUNCTION) {
    auto& call = syntax->Cast<duckdb::FunctionExpression>();
    if (call.schema == "typed") syntax = Typed(call.function_name, std::move(call.children));
  }
  // It would point into the user's statement, at the wrong place.
  syntax->SetQueryLocation({});
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      *syntax, [&](Syntax& child) { FindPlaces(child, places); });
}

}  // namespace

Syntax FillPattern(const std::string& pattern,
                   const std::function<Syntax(size_t, bool)>& argument) {
  Syntax syntax = std::move(duckdb::Parser::ParseExpressionList(pattern)[0]);
  std::vector<Syntax*> places;
  FindPlaces(syntax, places);
  const auto number = [](const Syntax* place) {
    return std::stoul((*place)->Cast<duckdb::ParameterExpression>().identifier);
  };
  std::map<size_t, size_t> uses;
  for (const Syntax* place : places) ++uses[number(place)];
  for (Syntax* place : places) *place = argument(number(place), --uses[number(place)] == 0);
  return syntax;
}

Syntax Typed(const std::string& rule, duckdb::vector<Syntax> arguments) {
  arguments.insert(arguments.begin(), make_uniq<duckdb::ConstantExpression>(Value(rule)));
  return make_uniq<duckdb::FunctionExpression>("silt_typed", std::move(arguments));
}

void RegisterTypedRules(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction function("silt_typed", {LogicalType::VARCHAR}, LogicalType::ANY, nullptr);
  function.varargs = LogicalType::ANY;
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetBindExpressionCallback(BindTyped);
  loader.RegisterFunction(std::move(function));
}

}  // namespace silt
