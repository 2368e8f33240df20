// Binds a call of silt_typed: picks the row of the registry that fits, or the rule.

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/scope.h"
#include "engine/sealed_expression.h"
#include "engine/spark/coercion.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/spark/plans.h"
#include "engine/spark/registry.h"
#include "engine/spark/semantics.h"

namespace silt {
namespace {

using duckdb::LogicalType;

/// DuckDB drops a call on a constant NULL, and with it the type of its result.
struct TypedNull final : duckdb::BoundConstantExpression {
  using BoundConstantExpression::BoundConstantExpression;
  bool IsFoldable() const override { return false; }
  Bound Copy() const override { return duckdb::make_uniq<TypedNull>(value); }
};

bool Fits(const SparkFunction& function, const Call& call) {
  if (function.has_lambda() || !function.Takes(call.count())) return false;
  const std::vector<SparkFunction::Parameter> parameters = function.Parameters();
  for (size_t n = 1; n <= call.count(); ++n) {
    const std::string_view kind = parameters[std::min(n, parameters.size()) - 1].kind;
    if (!ParameterType(kind, call.type(n)) &&
        !(IsDayCount(call.argument(n)) && ParameterType(kind, LogicalType::BIGINT))) {
      return false;
    }
  }
  return true;
}

bool HasMacro(duckdb::ClientContext& context, const std::string& name) {
  duckdb::Catalog& catalog = duckdb::ClientData::Get(context).temporary_objects->GetCatalog();
  return catalog.GetSchema(context, DEFAULT_SCHEMA)
             .GetEntry(catalog.GetCatalogTransaction(context), duckdb::CatalogType::MACRO_ENTRY,
                       name) != nullptr;
}

Bound BindAsDuckDb(const std::string& name, Call& call) {
  std::vector<std::string> given;
  for (size_t n = 1; n <= call.count(); ++n) given.push_back(SparkTypeName(call.type(n)));
  try {
    return call.Bind(QuoteName(name) + "($*)");
  } catch (const duckdb::Exception& exception) {
    const duckdb::ErrorData error(exception);
    if (error.Type() != duckdb::ExceptionType::CATALOG &&
        !error.RawMessage().starts_with("No function matches") &&
        !error.RawMessage().starts_with("Macro ")) {
      throw;
    }
  }
  std::vector<std::string> usages;
  for (const SparkFunction* function : FindFunction(name))
    usages.push_back("(" + function->Usage() + ")");
  ThrowThroughEngine(Error(ErrorKind::kInvalidInput,
                           Format("{} cannot take ({})", name, ToUpper(Join(given, ", "))),
                           "It takes " + Join(usages, " or ")));
}

Bound BindFunction(const std::string& name, Call& call) {
  const Pattern same = QuoteName(name) + "($*)";
  // A user's macro keeps its name when silt gains a function.
  if (name[0] >= 'a' && name[0] <= 'z' && HasMacro(call.context(), name)) return call.Bind(same);
  for (const SparkFunction* function : FindFunction(name)) {
    if (!Fits(*function, call)) continue;
    if (function->Has(SparkFunction::kRefused)) {
      Refuse(Format("Spark's function {} is not supported", name), std::string(function->pattern));
    }
    const std::vector<SparkFunction::Parameter> parameters = function->Parameters();
    for (size_t i = call.count(); i < parameters.size(); ++i) {
      if (const auto& otherwise = parameters[i].otherwise) call.Append(Pattern(*otherwise));
    }
    for (size_t n = 1; n <= call.count(); ++n) {
      ConvertArgument(call, n, parameters[std::min(n, parameters.size()) - 1].kind);
    }
    return call.Bind(function->pattern.empty() ? same : Pattern(function->pattern));
  }
  return BindAsDuckDb(name, call);
}

Bound BindTyped(duckdb::FunctionBindExpressionInput& input) {
  // DuckDB's binder never looks.
  Guarded([&] { Engine::Scope::Of(input.context).options.resources.CheckInterrupt(); });
  Call call(input.context, std::move(input.children));
  const std::string name = call.TakeOption();
  if (name.starts_with("spark.")) return BindFunction(name.substr(name.find('.') + 1), call);
  if (name == "sealed") {
    // An untyped NULL must stay open to a cast.
    const bool is_open =
        duckdb::TypeVisitor::Contains(call.type(1), duckdb::LogicalTypeId::SQLNULL);
    return is_open ? call.Bind("$1") : Seal(input.context, call.Bind("$1"));
  }
  if (name == "keep_type") {
    const bool is_null =
        call.argument(1).IsFoldable() && call.Evaluate("$1").value_or(duckdb::Value(0)).IsNull();
    return is_null ? duckdb::make_uniq<TypedNull>(duckdb::Value(call.type(1))) : call.Bind("$1");
  }
  if (name == "branch") return call.Bind(ConvertBranch(call));
  for (const auto rules : {ComparisonRules(), ArithmeticRules(), TextRules(), TimeRules(),
                           CollectionRules(), DocumentRules()}) {
    const auto rule = std::ranges::find(rules, name, &Rule::name);
    if (rule != rules.end()) return call.Bind(Guarded([&] { return rule->pattern(call); }));
  }
  throw duckdb::BinderException("silt_typed is for silt's own use");
}

}  // namespace

void RegisterSparkSemantics(duckdb::DatabaseInstance& database) {
  duckdb::DBConfig::GetConfig(database).SetOptionByName(
      "default_null_order", duckdb::Value("NULLS_FIRST_ON_ASC_LAST_ON_DESC"));
  RegisterPlanChecks(database);
  duckdb::ExtensionLoader loader(database, "silt");
  duckdb::ScalarFunction typed("silt_typed", {LogicalType::VARCHAR}, LogicalType::ANY, nullptr);
  typed.varargs = LogicalType::ANY;
  typed.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  typed.SetBindExpressionCallback(BindTyped);
  loader.RegisterFunction(std::move(typed));
  Kernels kernels(loader);
  for (const auto add :
       {AddAggregates, AddCasts, AddEncodings, AddHashes, AddJsonReaders, AddNestedText,
        AddNumberFormats, AddNumbers, AddRegularExpressions, AddText, AddTime, AddVariants}) {
    add(kernels);
  }
}

}  // namespace silt
