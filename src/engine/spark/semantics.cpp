#include "engine/spark/semantics.h"

#include <duckdb/function/scalar_macro_function.hpp>
#include <duckdb/function/table_macro_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/expression/type_expression.hpp>
#include <duckdb/parser/parsed_data/create_macro_info.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parsed_data/create_type_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/statement/copy_statement.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>
#include <duckdb/parser/statement/set_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include <algorithm>

#include "base/text.h"
#include "engine/spark/functions.h"
#include "engine/spark/internal.h"
#include "engine/spark/time_format.h"

namespace silt {
namespace {

using duckdb::ExpressionClass;
using duckdb::FunctionExpression;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::make_uniq;
using duckdb::ParsedExpression;
using duckdb::ParsedExpressionIterator;
using Arguments = duckdb::vector<Syntax>;

/// Patterns that repeat an argument double the tree at each level of nesting.
constexpr size_t kMaxCopiedBytes = size_t{16} << 20;
/// After this many levels, an expression is sealed: see engine/sealed_expression.h.
constexpr int kMaxOpenLevels = 24;

Arguments One(Syntax argument) {
  Arguments arguments;
  arguments.push_back(std::move(argument));
  return arguments;
}

Syntax Call(const std::string& name, Arguments arguments) {
  return make_uniq<FunctionExpression>(name, std::move(arguments));
}

const duckdb::Value* ConstantOf(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::CONSTANT) return nullptr;
  return &expression.Cast<duckdb::ConstantExpression>().value;
}

std::optional<std::string> StringOf(const ParsedExpression& expression) {
  const duckdb::Value* value = ConstantOf(expression);
  if (value == nullptr || value->type().id() != LogicalTypeId::VARCHAR) return std::nullopt;
  return value->ToString();
}

std::optional<std::string> ColumnOf(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::COLUMN_REF) return std::nullopt;
  return expression.Cast<duckdb::ColumnRefExpression>().GetColumnName();
}

LogicalTypeId TargetOf(const duckdb::CastExpression& cast) {
  if (cast.cast_type.id() != LogicalTypeId::UNBOUND) return cast.cast_type.id();
  const auto& type = duckdb::UnboundType::GetTypeExpression(cast.cast_type);
  return duckdb::TransformStringToLogicalTypeId(type->Cast<duckdb::TypeExpression>().GetTypeName());
}

/// The translator repeats a user's cast to a struct, which goes by position and not by name.
duckdb::CastExpression* RepeatedCast(duckdb::CastExpression& cast) {
  if (cast.child->GetExpressionClass() != ExpressionClass::CAST) return nullptr;
  auto& inner = cast.child->Cast<duckdb::CastExpression>();
  return inner.cast_type.ToString() == cast.cast_type.ToString() ? &inner : nullptr;
}

/// An interval literal of years, months, weeks and days.
bool IsWholeDays(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::CAST) return false;
  const auto& cast = expression.Cast<duckdb::CastExpression>();
  const auto text = StringOf(*cast.child);
  duckdb::Value interval(text.value_or(""));
  return text && TargetOf(cast) == LogicalTypeId::INTERVAL &&
         interval.DefaultTryCastAs(duckdb::LogicalType::INTERVAL) &&
         duckdb::IntervalValue::Get(interval).micros == 0;
}

/// Spares long VALUES lists a rule for each cell.
bool IsPlainConstant(const ParsedExpression& expression, LogicalTypeId target) {
  const duckdb::Value* value = ConstantOf(expression);
  if (value == nullptr) return false;
  if (value->IsNull()) return true;
  const bool is_string = value->type().id() == LogicalTypeId::VARCHAR;
  if (!LogicalType(target).IsTemporal()) return is_string || value->type().IsIntegral();
  return is_string && StartsWithDate(value->ToString());
}

/// A decimal literal, such as 0.1, that changes if it is rounded to a FLOAT.
bool IsFinerThanFloat(const Syntax& expression) {
  const duckdb::Value* value = ConstantOf(*expression);
  if (value == nullptr || value->type().id() != LogicalTypeId::DECIMAL) return false;
  const auto exact = value->GetValue<double>();
  return exact != static_cast<float>(exact);
}

/// DuckDB would round such a literal to a FLOAT beside it, and take '01/02/24' for a day of the
/// year 1.
Syntax CompareExactly(Syntax& comparison) {
  std::string rule;
  ParsedExpressionIterator::EnumerateChildren(*comparison, [&](Syntax& operand) {
    if (IsFinerThanFloat(operand)) rule = "compared";
    if (StartsWithShortNumber(StringOf(*operand).value_or(""))) rule = "no_time";
  });
  if (rule.empty()) return nullptr;
  ParsedExpressionIterator::EnumerateChildren(*comparison, [&](Syntax& operand) {
    if (ConstantOf(*operand) == nullptr) operand = Typed(rule, One(std::move(operand)));
  });
  return std::move(comparison);
}

bool IsRandom(const ParsedExpression& expression) {
  bool found = false;
  ParsedExpressionIterator::VisitExpression<FunctionExpression>(
      expression, [&](const FunctionExpression& call) {
        const std::string name = ToLower(call.function_name);
        found = found || name == "random" || name.find("uuid") != std::string::npos ||
                std::ranges::any_of(call.children,
                                    [](const Syntax& child) { return IsRandom(*child); });
      });
  return found;
}

/// Stops counting soon after `limit`.
int CountNodes(const ParsedExpression& expression, int limit) {
  int count = 1;
  ParsedExpressionIterator::EnumerateChildren(expression, [&](const ParsedExpression& child) {
    if (count <= limit) count += CountNodes(child, limit - count);
  });
  return count;
}

/// Makes a pattern that repeats the argument `number` evaluate it once.
std::string EvaluatingOnce(std::string pattern, size_t number) {
  const std::string place = "$" + std::to_string(number);
  const std::string name = "silt_once_" + std::to_string(number);
  return "list_transform([" + place + "], lambda " + name + ": " +
         duckdb::StringUtil::Replace(std::move(pattern), place, name) + ")[1]";
}

bool HasStar(const ParsedExpression& expression) {
  bool found = false;
  ParsedExpressionIterator::VisitExpressionClass(expression, ExpressionClass::STAR,
                                                 [&](const ParsedExpression&) { found = true; });
  return found;
}

void RequirePairs(const std::string& name, const Arguments& arguments) {
  if (arguments.size() % 2 == 0) return;
  throw duckdb::BinderException(name + " takes an even number of arguments");
}

Syntax NamedStruct(Arguments& arguments) {
  RequirePairs("named_struct", arguments);
  Arguments fields;
  for (size_t i = 0; i < arguments.size(); i += 2) {
    const auto name = StringOf(*arguments[i]);
    if (!name) throw duckdb::BinderException("named_struct's field names must be constant strings");
    arguments[i + 1]->SetAlias(*name);
    fields.push_back(std::move(arguments[i + 1]));
  }
  return Call("struct_pack", std::move(fields));
}

Syntax Struct(Arguments& fields) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (HasStar(*fields[i])) throw duckdb::BinderException("struct(*) is not supported");
    if (fields[i]->HasAlias()) continue;
    fields[i]->SetAlias(ColumnOf(*fields[i]).value_or("col" + std::to_string(i + 1)));
  }
  return Call("struct_pack", std::move(fields));
}

Syntax Map(Arguments& arguments) {
  RequirePairs("map", arguments);
  if (arguments.size() == 2) return Typed("map", std::move(arguments));
  Arguments keys;
  Arguments values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    (i % 2 == 0 ? keys : values).push_back(std::move(arguments[i]));
  }
  Arguments lists = One(Call("list_value", std::move(keys)));
  lists.push_back(Call("list_value", std::move(values)));
  return Call("map", std::move(lists));
}

/// Spark counts a lambda's second parameter from 0 and DuckDB from 1.
void RefuseIndexedLambda(const std::string& name, const Arguments& arguments) {
  if (arguments.size() != 2 || arguments[1]->GetExpressionClass() != ExpressionClass::LAMBDA)
    return;
  if (ColumnOf(*arguments[1]->Cast<duckdb::LambdaExpression>().lhs)) return;
  throw duckdb::BinderException(name + " takes a lambda of one parameter; list_" + name +
                                " passes a position, which counts from 1");
}

/// The name under which kSparkFunctions lists a call. A leading unit becomes part of it.
std::string LookupName(FunctionExpression& call) {
  std::string name = ToLower(call.function_name);
  Arguments& arguments = call.children;
  if (name == "date_part" && arguments.size() == 2) {
    return name + " " + ToLower(StringOf(*arguments[0]).value_or(""));
  }
  const bool adds = name == "timestampadd" || name == "dateadd" || name == "date_add";
  const bool subtracts = name == "timestampdiff" || name == "datediff" || name == "date_diff";
  if ((adds || subtracts) && arguments.size() == 3 && ColumnOf(*arguments[0])) {
    arguments[0] = make_uniq<duckdb::ConstantExpression>(duckdb::Value(*ColumnOf(*arguments[0])));
    return adds ? "add units" : "count units";
  }
  return name;
}

class Rewriter {
 public:
  void Statement(duckdb::SQLStatement& statement) {
    using duckdb::StatementType;
    if (statement.type == StatementType::SELECT_STATEMENT) {
      Node(*statement.Cast<duckdb::SelectStatement>().node);
    } else if (statement.type == StatementType::EXPLAIN_STATEMENT) {
      Statement(*statement.Cast<duckdb::ExplainStatement>().stmt);
    } else if (statement.type == StatementType::CREATE_STATEMENT) {
      Create(*statement.Cast<duckdb::CreateStatement>().info);
    } else if (statement.type == StatementType::COPY_STATEMENT) {
      const auto& query = statement.Cast<duckdb::CopyStatement>().info->select_statement;
      if (query) Node(*query);
    } else if (statement.type == StatementType::INSERT_STATEMENT) {
      const auto& query = statement.Cast<duckdb::InsertStatement>().select_statement;
      if (query) Statement(*query);
    } else if (statement.type == StatementType::MULTI_STATEMENT) {
      for (auto& part : statement.Cast<duckdb::MultiStatement>().statements) Statement(*part);
    } else if (statement.type == StatementType::SET_STATEMENT &&
               statement.Cast<duckdb::SetStatement>().set_type == duckdb::SetType::SET) {
      Expression(statement.Cast<duckdb::SetVariableStatement>().value);
    }
  }

  /// Spark calls range()'s column id. DuckDB's name for it stays where a statement uses it.
  void NameRanges() {
    if (reads_range_column_) return;
    for (duckdb::TableRef* range : ranges_) range->column_name_alias = {"id"};
  }

 private:
  void Create(duckdb::CreateInfo& info) {
    using duckdb::CatalogType;
    if (info.type == CatalogType::VIEW_ENTRY) {
      Statement(*info.Cast<duckdb::CreateViewInfo>().query);
    } else if (info.type == CatalogType::TABLE_ENTRY) {
      if (const auto& query = info.Cast<duckdb::CreateTableInfo>().query) Statement(*query);
    } else if (info.type == CatalogType::TYPE_ENTRY) {  // PIVOT makes these.
      if (const auto& query = info.Cast<duckdb::CreateTypeInfo>().query) Statement(*query);
    } else if (info.type == CatalogType::MACRO_ENTRY ||
               info.type == CatalogType::TABLE_MACRO_ENTRY) {
      for (auto& macro : info.Cast<duckdb::CreateMacroInfo>().macros) {
        if (macro->type == duckdb::MacroType::SCALAR_MACRO) {
          Expression(macro->Cast<duckdb::ScalarMacroFunction>().expression);
        } else {
          Node(*macro->Cast<duckdb::TableMacroFunction>().query_node);
        }
      }
    }
  }

  void Node(duckdb::QueryNode& node) {
    if (node.type == duckdb::QueryNodeType::SELECT_NODE) {
      auto& select = node.Cast<duckdb::SelectNode>();
      for (Syntax& column : select.select_list) ResultColumn(column);
      for (Syntax& group : select.groups.group_expressions) Expression(group);
      Expression(select.where_clause);
      Expression(select.having);
      Expression(select.qualify);
      Relation(*select.from_table);
    } else if (node.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<duckdb::SetOperationNode>().children) Node(*child);
    } else {
      Node(*node.Cast<duckdb::RecursiveCTENode>().left);
      Node(*node.Cast<duckdb::RecursiveCTENode>().right);
    }
    ParsedExpressionIterator::EnumerateQueryNodeModifiers(node, [&](Syntax& e) { Expression(e); });
    for (auto& named : node.cte_map.map) Node(*named.second->query->node);
  }

  void ResultColumn(Syntax& column) {
    if (column->HasAlias() || ColumnOf(*column) || HasStar(*column)) {
      Expression(column);
      return;
    }
    const std::string name = column->GetName();
    const size_t rewrites_before = rewrites_;
    Expression(column);
    if (rewrites_ != rewrites_before) column->SetAlias(name.starts_with("explode") ? "col" : name);
  }

  void Relation(duckdb::TableRef& relation) {
    using duckdb::TableReferenceType;
    // DuckDB would keep or drop 2,048 rows at a time.
    if (relation.sample && relation.sample->method == duckdb::SampleMethod::SYSTEM_SAMPLE) {
      relation.sample->method = duckdb::SampleMethod::BERNOULLI_SAMPLE;
    }
    if (relation.type == TableReferenceType::BASE_TABLE) {
      const auto& at = relation.Cast<duckdb::BaseTableRef>().at_clause;
      if (at) Expression(at->ExpressionMutable());
    } else if (relation.type == TableReferenceType::SUBQUERY) {
      Node(*relation.Cast<duckdb::SubqueryRef>().subquery->node);
    } else if (relation.type == TableReferenceType::JOIN) {
      auto& join = relation.Cast<duckdb::JoinRef>();
      Relation(*join.left);
      Relation(*join.right);
      Expression(join.condition);
    } else if (relation.type == TableReferenceType::TABLE_FUNCTION) {
      TableFunction(relation.Cast<duckdb::TableFunctionRef>());
    } else if (relation.type == TableReferenceType::EXPRESSION_LIST) {
      Values(relation.Cast<duckdb::ExpressionListRef>());
    } else if (relation.type == TableReferenceType::PIVOT) {
      Pivot(relation.Cast<duckdb::PivotRef>());
    } else if (relation.type == TableReferenceType::SHOW_REF) {
      if (const auto& query = relation.Cast<duckdb::ShowRef>().query) Node(*query);
    }
  }

  void TableFunction(duckdb::TableFunctionRef& relation) {
    auto& call = relation.function->Cast<FunctionExpression>();
    for (Syntax& argument : call.children) {
      // DuckDB takes name = value for a named argument.
      const bool is_named = argument->GetExpressionClass() == ExpressionClass::COMPARISON;
      Expression(is_named ? argument->Cast<duckdb::ComparisonExpression>().right : argument);
    }
    const bool is_unnamed = relation.column_name_alias.empty();
    if (is_unnamed && EqualsIgnoreCase(call.function_name, "range")) ranges_.push_back(&relation);
    if (EqualsIgnoreCase(call.function_name, "explode")) {
      call.function_name = "unnest";
      if (is_unnamed) relation.column_name_alias = {"col"};
    }
  }

  void Values(duckdb::ExpressionListRef& list) {
    for (auto& row : list.values) {
      for (Syntax& value : row) Expression(value);
    }
    // DuckDB would count from col0.
    while (list.expected_names.size() < list.values[0].size()) {
      list.expected_names.push_back("col" + std::to_string(list.expected_names.size() + 1));
    }
  }

  void Pivot(duckdb::PivotRef& pivot) {
    Relation(*pivot.source);
    for (Syntax& aggregate : pivot.aggregates) {
      if (pivot.aggregates.size() > 1) {
        ResultColumn(aggregate);
      } else {
        Expression(aggregate);
      }
    }
    for (duckdb::PivotColumn& column : pivot.pivots) {
      for (Syntax& expression : column.pivot_expressions) Expression(expression);
    }
  }

  /// Returns how many of its levels are not sealed.
  int Expression(Syntax& expression) {
    if (!expression) return 0;
    int levels = 1;
    ParsedExpressionIterator::EnumerateChildren(
        *expression, [&](Syntax& child) { levels = std::max(levels, Expression(child) + 1); });
    const std::string alias = expression->GetAlias();
    const duckdb::optional_idx location = expression->GetQueryLocation();
    expression->ClearAlias();
    if (Syntax replacement = Rewrite(expression)) {
      expression = std::move(replacement);
      expression->SetQueryLocation(location);
      ++rewrites_;
    }
    if (levels >= kMaxOpenLevels && MayBeSealed(*expression)) {
      expression = Typed("sealed", One(std::move(expression)));
      ++rewrites_;
      levels = 1;
    }
    expression->SetAlias(alias);
    return levels;
  }

  /// The others mean something only in their place, or make rows.
  static bool MayBeSealed(const ParsedExpression& expression) {
    const ExpressionClass kind = expression.GetExpressionClass();
    if (kind == ExpressionClass::FUNCTION) {
      return expression.Cast<FunctionExpression>().function_name != "unnest";
    }
    return kind != ExpressionClass::LAMBDA && kind != ExpressionClass::STAR;
  }

  /// Null if the expression stays as it is.
  Syntax Rewrite(Syntax& expression) {
    switch (expression->GetExpressionClass()) {
      case ExpressionClass::COLUMN_REF:
        reads_range_column_ |= EqualsIgnoreCase(*ColumnOf(*expression), "range");
        return nullptr;
      case ExpressionClass::SUBQUERY:
        Node(*expression->Cast<duckdb::SubqueryExpression>().subquery->node);
        return nullptr;
      case ExpressionClass::CAST:
        return Cast(expression->Cast<duckdb::CastExpression>()) ? std::move(expression) : nullptr;
      case ExpressionClass::WINDOW: {
        auto& window = expression->Cast<duckdb::WindowExpression>();
        return Aggregate(expression, window.function_name, window.children);
      }
      case ExpressionClass::FUNCTION:
        return Function(expression);
      case ExpressionClass::COMPARISON:
      case ExpressionClass::BETWEEN:
        return CompareExactly(expression);
      case ExpressionClass::OPERATOR: {
        using Type = duckdb::ExpressionType;
        const Type type = expression->GetExpressionType();
        if (type == Type::COMPARE_IN || type == Type::COMPARE_NOT_IN) {
          return CompareExactly(expression);
        }
        auto& operands = expression->Cast<duckdb::OperatorExpression>().children;
        return type == Type::ARRAY_EXTRACT ? Typed("subscript", std::move(operands)) : nullptr;
      }
      default:
        return nullptr;
    }
  }

  static bool Cast(duckdb::CastExpression& cast) {
    if (duckdb::CastExpression* inner = RepeatedCast(cast)) {
      inner->child = Typed("unnamed", One(std::move(inner->child)));
      return true;
    }
    const LogicalTypeId target = TargetOf(cast);

    const auto* rule = std::ranges::find(kCastRules, target, &CastRule::target);
    if (rule == kCastRules.end() || IsPlainConstant(*cast.child, target)) return false;
    cast.child = Typed(std::string(rule->name), One(std::move(cast.child)));
    return true;
  }

  Syntax Fill(std::string_view pattern, Arguments arguments) {
    std::string text(pattern);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool is_repeated =
          text.find("$" + std::to_string(i + 1)) != text.rfind("$" + std::to_string(i + 1));
      if (!is_repeated) continue;
      // A lambda cannot hold a subquery.
      const bool is_costly = CountNodes(*arguments[i], kMaxCopiedNodes) > kMaxCopiedNodes &&
                             std::ranges::none_of(arguments, [&](const Syntax& other) {
                               return other != arguments[i] && other->HasSubquery();
                             });
      if (is_costly || IsRandom(*arguments[i])) text = EvaluatingOnce(text, i + 1);
    }
    return FillPattern(text, [&](size_t number, bool is_last_use) {
      Syntax& argument = arguments[number - 1];
      if (is_last_use) return std::move(argument);
      copied_bytes_ += argument->ToString().size();
      if (copied_bytes_ > kMaxCopiedBytes) {
        throw duckdb::BinderException("the statement's function calls nest too deeply");
      }
      return argument->Copy();
    });
  }

  Syntax Aggregate(Syntax& call, std::string& name, Arguments& arguments) {
    if (arguments.size() != 1) return nullptr;
    const auto* known = std::ranges::find(kSparkAggregates, ToLower(name), &SparkAggregate::name);
    if (known == kSparkAggregates.end()) return nullptr;
    name = known->engine_name;
    if (!known->rule.empty())
      arguments[0] = Typed(std::string(known->rule), One(std::move(arguments[0])));
    return known->result.empty() ? std::move(call) : Fill(known->result, One(std::move(call)));
  }

  Syntax Function(Syntax& expression) {
    auto& call = expression->Cast<FunctionExpression>();
    // DuckDB's parser puts the calls that it makes of special syntax in the schema "main".
    if (!call.schema.empty() && call.schema != DEFAULT_SCHEMA) return nullptr;
    if (Syntax total = Aggregate(expression, call.function_name, call.children)) return total;
    if (call.distinct || call.filter || !call.order_bys->orders.empty()) return nullptr;
    const std::string name = LookupName(call);
    Arguments& arguments = call.children;
    if (Syntax replacement = Variadic(name, call)) return replacement;
    if (name == "transform" || name == "filter") RefuseIndexedLambda(name, arguments);
    for (const SparkFunction& function : kSparkFunctions) {
      if (function.arity == arguments.size() && function.HasName(name)) {
        return Fill(function.pattern, std::move(arguments));
      }
    }
    return nullptr;
  }

  static Syntax Variadic(const std::string& name, FunctionExpression& call) {
    Arguments& arguments = call.children;
    if (name == "array") return Call("list_value", std::move(arguments));
    if (name == "format_string") return Call("printf", std::move(arguments));
    if (name == "named_struct") return NamedStruct(arguments);
    if (name == "struct") return Struct(arguments);
    if (name == "map" && call.schema.empty()) return Map(arguments);
    if (name == "concat" || name == "||") return Typed("concat", std::move(arguments));
    if (name == "concat_ws" && !arguments.empty()) return Typed(name, std::move(arguments));
    if ((name == "+" || name == "-") && arguments.size() == 2 && IsWholeDays(*arguments[1])) {
      return Typed(name == "+" ? "later" : "earlier", std::move(arguments));
    }
    return nullptr;
  }

  size_t rewrites_ = 0;
  size_t copied_bytes_ = 0;
  std::vector<duckdb::TableRef*> ranges_;
  bool reads_range_column_ = false;
};

}  // namespace

void RegisterSparkSemantics(duckdb::DatabaseInstance& database) {
  duckdb::DBConfig::GetConfig(database).SetOptionByName(
      "default_null_order", duckdb::Value("NULLS_FIRST_ON_ASC_LAST_ON_DESC"));
  duckdb::ExtensionLoader loader(database, "silt");
  RegisterTypedRules(loader);
  RegisterKernels(loader);
  RegisterVariantFunctions(loader);
}

void ApplySparkSemantics(duckdb::SQLStatement& statement) {
  Rewriter rewriter;
  rewriter.Statement(statement);
  rewriter.NameRanges();
}

}  // namespace silt
