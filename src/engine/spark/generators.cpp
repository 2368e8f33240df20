#include "engine/spark/generators.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/spark/expressions.h"
#include "engine/spark/lambdas.h"
#include "engine/spark/registry.h"

namespace silt {
namespace {

using duckdb::FunctionExpression;
using duckdb::make_uniq;

constexpr std::string_view kOuter = "_outer";
constexpr const char* kSlideColumn = "__silt$slide";

std::string InnerName(const duckdb::ParsedExpression& call) {
  std::string name = FunctionOf(call);
  return name.ends_with(kOuter) ? name.substr(0, name.size() - kOuter.size()) : name;
}

Arguments& ArgumentsOf(const Syntax& call) { return call->Cast<FunctionExpression>().children; }

/// An array of structs.
Syntax RowsOf(Syntax generator) {
  const bool is_outer = FunctionOf(*generator).ends_with(kOuter);
  for (Syntax& argument : ArgumentsOf(generator)) argument->ClearAlias();
  return Typed("rows",
               ListOf(Typed("spark." + InnerName(*generator), std::move(ArgumentsOf(generator))),
                      TextConstant(is_outer ? "outer" : "")));
}

Syntax ColumnOfRows(Syntax rows, size_t position, size_t count) {
  return FillPattern(Format("typed.column(unnest($1), {}, {})", position, count),
                     ListOf(std::move(rows)));
}

/// Whether ORDER BY has a name that no result column is known to have.
bool OrdersByOtherName(duckdb::SelectNode& select, bool has_any_names) {
  bool found = false;
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(select, [&](Syntax& order) {
    VisitNodes(order, [&](Syntax& node) {
      const std::string name = ToLower(ColumnOf(*node).value_or(""));
      const bool is_numbered = name.starts_with('c') && name.back() <= '9';
      found = found || (has_any_names && !name.empty()) || is_numbered || name == "col" ||
              name == "pos" || name == "key" || name == "value";
    });
    found = found || order->GetExpressionClass() == duckdb::ExpressionClass::CONSTANT;
  });
  return found;
}

int64_t Duration(const Syntax& argument) {
  std::string text = StringOf(*argument).value_or("");
  if (ToLower(text).starts_with("interval ")) text.erase(0, text.find(' '));
  duckdb::Value value(text);
  if (!value.DefaultTryCastAs(duckdb::LogicalType::INTERVAL) ||
      duckdb::IntervalValue::Get(value).months != 0) {
    throw duckdb::BinderException("window takes durations such as '5 minutes', without months");
  }
  return duckdb::Interval::GetMicro(duckdb::IntervalValue::Get(value));
}

/// A row that is in several windows is joined to each one's number.
void JoinSlides(duckdb::SelectNode& select, int64_t count) {
  auto slides = make_uniq<duckdb::TableFunctionRef>();
  slides->function = FillPattern(Format("range({})", count), {});
  slides->alias = kSlideColumn;
  slides->column_name_alias = {kSlideColumn};
  auto join = make_uniq<duckdb::JoinRef>(duckdb::JoinRefType::CROSS);
  join->left = std::move(select.from_table);
  join->right = std::move(slides);
  select.from_table = std::move(join);
  for (Syntax& column : select.select_list) {
    if (column->GetExpressionClass() != duckdb::ExpressionClass::STAR) continue;
    auto& star = column->Cast<duckdb::StarExpression>();
    if (star.relation_name.empty())
      star.exclude_list.insert(duckdb::QualifiedColumnName(kSlideColumn));
  }
}

/// Gives the window's struct, and makes `select` keep the rows that lie in it.
Syntax TimeWindow(duckdb::SelectNode& select, const Arguments& arguments) {
  if (arguments.size() < 2 || arguments.size() > 4) {
    throw duckdb::BinderException("window takes a time, a length, and perhaps a slide and a start");
  }
  const int64_t length = Duration(arguments[1]);
  const int64_t slide = arguments.size() > 2 ? Duration(arguments[2]) : length;
  const int64_t offset = arguments.size() > 3 ? Duration(arguments[3]) : 0;
  if (slide <= 0 || slide > length || std::abs(offset) >= slide) {
    throw duckdb::BinderException(
        "a window slides by at most its length, and starts within its slide");
  }
  if (slide < length) JoinSlides(select, FloorDivide(length + slide - 1, slide));
  const Pattern time = "typed.micros($1)";
  const Pattern start = Format("{0} - pmod({0} - ({1}), {2}) - {3} * {2}", time, offset, slide,
                               slide < length ? kSlideColumn : "0");
  const auto fill = [&](const Pattern& pattern) {
    return FillPattern(pattern, ListOf(arguments[0]->Copy()));
  };
  Syntax inside = fill(Format("{} < {} + {}", time, start, length));
  select.where_clause =
      select.where_clause
          ? FillPattern("$1 AND $2", ListOf(std::move(select.where_clause), std::move(inside)))
          : std::move(inside);
  return fill(Format("{{'start': typed.time_like({0}, $1), 'end': typed.time_like({0} + {1}, $1)}}",
                     start, length));
}

}  // namespace

bool IsGenerator(const duckdb::ParsedExpression& expression) {
  const auto rows = FindFunction(InnerName(expression));
  return !rows.empty() && rows[0]->Has(SparkFunction::kGenerator);
}

Syntax OnlyColumn(Syntax generator) { return ColumnOfRows(RowsOf(std::move(generator)), 1, 1); }

bool ExpandGenerators(duckdb::SelectNode& select) {
  if (std::ranges::count_if(select.select_list,
                            [](const Syntax& column) { return IsGenerator(*column); }) > 1) {
    throw duckdb::NotImplementedException(
        "several generators among the result columns are not supported. Use a LATERAL VIEW for "
        "each");
  }
  bool needs_outer_query = false;
  for (Syntax& column : std::exchange(select.select_list, {})) {
    // The translator spells f(x) AS (a, b) as f(x) AS "\1a\1b".
    const std::string alias = column->GetAlias();
    if (!IsGenerator(*column)) {
      if (alias.starts_with('\1'))
        throw duckdb::BinderException("only a generator has several names");
      select.select_list.push_back(std::move(column));
    } else if (alias.empty()) {
      needs_outer_query =
          needs_outer_query || OrdersByOtherName(select, InnerName(*column) == "inline");
      select.select_list.push_back(
          FillPattern("unnest($1, max_depth := 2)", ListOf(RowsOf(std::move(column)))));
    } else {
      const std::vector<std::string> names =
          Split(alias.substr(alias.starts_with('\1') ? 1 : 0), '\1');
      const Syntax rows = RowsOf(std::move(column));
      for (size_t i = 0; i < names.size(); ++i) {
        select.select_list.push_back(ColumnOfRows(rows->Copy(), i + 1, names.size()));
        select.select_list.back()->SetAlias(names[i]);
      }
    }
  }
  return needs_outer_query;
}

void ExpandTimeWindow(duckdb::SelectNode& select) {
  std::vector<Syntax*> parts;
  for (Syntax& group : select.groups.group_expressions) parts.push_back(&group);
  for (Syntax& column : select.select_list) parts.push_back(&column);
  Syntax call;
  for (Syntax* part : parts) {
    VisitNodes(*part, [&](Syntax& node) {
      if (FunctionOf(*node) != "window") return;
      if (call && !call->Equals(*node))
        throw duckdb::BinderException("a query can have only one window()");
      call = std::exchange(node, make_uniq<duckdb::ColumnRefExpression>("window"));
      node->SetAlias(call->GetAlias());
    });
  }
  if (!call) return;
  for (Syntax& column : select.select_list) {
    if (column->HasAlias() || HasStar(*column) || IsGenerator(*column)) continue;
    column->SetAlias(ColumnOf(*column).value_or(NameOf(*column)));
  }
  if (select.having) parts.push_back(&select.having);
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(
      select, [&](Syntax& order) { parts.push_back(&order); });
  const Syntax window = TimeWindow(select, ArgumentsOf(call));
  for (Syntax* part : parts) ReplaceName(*part, "window", *window);
}

}  // namespace silt
