#include "engine/spark/coercion.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>

#include <map>

#include "base/format.h"
#include "base/text.h"
#include "engine/quote.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/types.h"

namespace silt {
namespace {

using duckdb::DecimalType;
using duckdb::ListType;
using duckdb::LogicalType;
using duckdb::MapType;
using duckdb::StructType;
using Id = duckdb::LogicalTypeId;
using MaybeType = std::optional<LogicalType>;

bool IsInteger(const LogicalType& type) {
  return type.id() >= Id::TINYINT && type.id() <= Id::BIGINT;
}
bool IsNumber(const LogicalType& type) {
  return IsInteger(type) || type.IsFloating() || type.id() == Id::DECIMAL;
}
bool IsTime(const LogicalType& type) {
  return type.id() == Id::DATE || type.id() == Id::TIMESTAMP || type.id() == Id::TIMESTAMP_TZ;
}
bool IsStruct(const LogicalType& type) { return type.id() == Id::STRUCT && type != VariantType(); }

LogicalType CommonNumber(const LogicalType& left, const LogicalType& right) {
  if (left.IsFloating() || right.IsFloating()) return LogicalType::DOUBLE;
  if (IsInteger(left) && IsInteger(right)) return std::max(left.id(), right.id());
  int whole = 0;
  int scale = 0;
  for (const LogicalType& type : {AsDecimal(left), AsDecimal(right)}) {
    whole = std::max(whole, DecimalType::GetWidth(type) - DecimalType::GetScale(type));
    scale = std::max<int>(scale, DecimalType::GetScale(type));
  }
  scale = std::min(scale, kMaxPrecision - whole);
  return LogicalType::DECIMAL(whole + scale, scale);
}

MaybeType CommonStruct(const LogicalType& left, const LogicalType& right, bool by_position) {
  auto fields = StructType::GetChildTypes(left);
  const auto& others = StructType::GetChildTypes(right);
  if (fields.size() != others.size()) return std::nullopt;
  for (size_t i = 0; i < fields.size(); ++i) {
    const MaybeType type = CommonType(fields[i].second, others[i].second, by_position);
    if (!type || !(by_position || EqualsIgnoreCase(fields[i].first, others[i].first))) {
      return std::nullopt;
    }
    fields[i].second = *type;
  }
  return LogicalType::STRUCT(std::move(fields));
}

/// Spells casts. Nested values are taken apart, so that the same rules hold within them.
class Caster {
 public:
  Caster(const Call& call, bool tries) : call_(call), tries_(tries) {}

  Pattern Cast(const Pattern& value, const LogicalType& from, const LogicalType& to) const {
    if (from == to) return value;
    if (from.id() == Id::SQLNULL) return HasUnnamedStruct(to) ? value : Plain(value, to);
    if (from == VariantType()) return FromVariant(value, to);
    if (to == VariantType() && !from.IsNested()) return "typed.to_variant(" + value + ")";
    if (to.id() == Id::VARCHAR) return ToText(value, from);
    if (to.IsNested()) return from.id() == to.id() ? Nested(value, from, to) : Plain(value, to);
    if (from.id() == Id::INTERVAL && IsNumber(to)) {
      Refuse("an INTERVAL cannot become a number, as Spark's depends on the units it was given in",
             "Use timestampdiff, or extract");
    }
    if (IsTime(to)) return ToTime(value, from, to);
    if (from.id() == Id::TIMESTAMP_TZ && IsNumber(to)) {
      if (IsInteger(to)) {
        return Plain("epoch_us(silt_truncate_time('second', " + value + ", 'UTC')) // 1000000", to);
      }
      return Cast("(epoch_us(" + value + ") / 1e6)", LogicalType::DOUBLE, to);
    }
    // DuckDB derives a cast's bounds by rounding, whatever cast is registered, and then trusts
    // them.
    if (IsInteger(to) && IsNumber(from) && !IsInteger(from))
      return Plain("trunc(" + value + ")", to);
    if (from.id() == Id::DOUBLE && to.id() == Id::FLOAT) return "silt_float(" + value + ")";
    if (from.IsFloating() && to.id() == Id::DECIMAL) {
      return Plain(
          Format("CASE WHEN isfinite({0}) THEN silt_number_text(CAST({0} AS DOUBLE)) END", value),
          to);
    }
    return Plain(value, to);
  }

 private:
  static bool HasUnnamedStruct(const LogicalType& type) {
    return duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
      return part.id() == Id::STRUCT && StructType::IsUnnamed(part);
    });
  }

  Pattern Plain(const Pattern& value, const LogicalType& to) const {
    return Format("{}({} AS {})", tries_ ? "TRY_CAST" : "CAST", value, to.ToString());
  }

  Pattern ToText(const Pattern& value, const LogicalType& from) const {
    if (from.IsFloating()) return "silt_number_text(" + value + ")";
    if (from.id() == Id::TIMESTAMP_TZ) return "silt_time_text(" + Local(value) + ")";
    if (IsTime(from)) return "silt_time_text(" + value + ")";
    if (from.id() == Id::INTERVAL) {
      Refuse(
          "an INTERVAL cannot become a STRING, as Spark's text depends on the units it was given "
          "in",
          "Take its parts with extract");
    }
    if (from.IsNested()) return "typed.nested_text(" + value + ")";
    const Pattern text = Plain(value, LogicalType::VARCHAR);
    const bool lacks_zero =
        from.id() == Id::DECIMAL && DecimalType::GetWidth(from) == DecimalType::GetScale(from);
    return lacks_zero ? "replace(" + text + ", '.', '0.')" : text;
  }

  Pattern Local(const Pattern& value) const {
    return Format("silt_local({}, {})", value, call_.zone());
  }

  Pattern ToTime(const Pattern& value, const LogicalType& from, const LogicalType& to) const {
    if (from.id() == Id::VARCHAR) {
      if (to.id() == Id::TIMESTAMP_TZ) {
        return Format("silt_to_instant({}, {}, {})", value, call_.zone(), !tries_);
      }
      return Format("silt_to_{}({}, {})", to.id() == Id::DATE ? "date" : "local", value, !tries_);
    }
    if (from.id() == Id::TIMESTAMP_TZ) return Plain(Local(value), to);
    if (to.id() != Id::TIMESTAMP_TZ) return Plain(value, to);
    if (from.IsTemporal()) {
      return Format("silt_instant(CAST({} AS TIMESTAMP), {})", value, call_.zone());
    }
    if (!from.IsNumeric()) return Plain(value, to);
    Pattern micros = "CAST(" + value + " AS HUGEINT) * 1000000";
    if (!from.IsIntegral()) {
      micros = from.IsFloating() ? "trunc(" + value + " * 1e6)"
                                 : Format("trunc(typed.arithmetic('*', {}, 1000000))", value);
    }
    return "make_timestamptz(" + Plain(micros, LogicalType::BIGINT) + ")";
  }

  Pattern FromVariant(const Pattern& value, const LogicalType& to) const {
    if (to.IsNested()) {
      Refuse("a VARIANT cannot be cast to " + ToUpper(SparkTypeName(to)),
             "Use from_json(to_json(v), ...)");
    }
    const Pattern text = "silt_variant_text(" + value + ")";
    const auto through = [&](const LogicalType& type) {
      return Cast(Format("CAST({} AS {})", text, type.ToString()), type, to);
    };
    Pattern parsed = Cast(text, LogicalType::VARCHAR, to);
    if (to.id() == Id::BLOB) {
      const Pattern is_text = Format("silt_variant_kind({}) IN ('STRING', 'VOID')", value);
      return Format("CASE WHEN {} THEN {} END",
                    tries_ ? is_text : "silt_require(" + is_text + ", 'the VARIANT holds no text')",
                    parsed);
    }
    if (!IsNumber(to) && to.id() != Id::BOOLEAN && to.id() != Id::TIMESTAMP_TZ) return parsed;
    // A whole number or a decimal goes by its digits, which a DOUBLE may not hold.
    Pattern exact = IsNumber(to) ? parsed : through(LogicalType::DOUBLE);
    if (IsInteger(to)) exact = Cast("split_part(" + text + ", '.', 1)", LogicalType::VARCHAR, to);
    return Format(
        "CASE silt_variant_kind({}) WHEN 'BIGINT' THEN {} WHEN 'DECIMAL' THEN {} WHEN 'DOUBLE' "
        "THEN {} {}ELSE {} END",
        value, exact, exact, through(LogicalType::DOUBLE),
        IsNumber(to) ? "WHEN 'BOOLEAN' THEN " + through(LogicalType::BOOLEAN) + " " : "", parsed);
  }

  Pattern Each(const Pattern& list, const LogicalType& from, const LogicalType& to) const {
    return from == to ? list
                      : Format("list_transform({}, lambda x: {})", list, Cast("x", from, to));
  }

  Pattern Nested(const Pattern& value, const LogicalType& from, const LogicalType& to) const {
    if (to.id() == Id::LIST) {
      return Each(value, ListType::GetChildType(from), ListType::GetChildType(to));
    }
    if (to.id() == Id::MAP) {
      return Format(
          "map({}, {})",
          Each("map_keys(" + value + ")", MapType::KeyType(from), MapType::KeyType(to)),
          Each("map_values(" + value + ")", MapType::ValueType(from), MapType::ValueType(to)));
    }
    if (to.id() != Id::STRUCT) return Plain(value, to);
    if (StructType::GetChildCount(from) != StructType::GetChildCount(to)) {
      Refuse(Format("{} cannot be cast to {}: fields go by position, and their numbers differ",
                    SparkTypeName(from), SparkTypeName(to)));
    }
    std::vector<Pattern> fields;
    for (const auto& [name, type] : StructType::GetChildTypes(to)) {
      const Pattern field = Format("struct_extract_at({}, {})", value, fields.size() + 1);
      fields.push_back((name.empty() ? "" : QuoteName(name) + " := ") +
                       Cast(field, StructType::GetChildType(from, fields.size()), type));
    }
    return Format("CASE WHEN {} IS NOT NULL THEN {}({}) END", value,
                  StructType::IsUnnamed(to) ? "row" : "struct_pack", Join(fields, ", "));
  }

  const Call& call_;
  bool tries_;
};

}  // namespace

LogicalType AsDecimal(const LogicalType& type) {
  uint8_t width = 0;
  uint8_t scale = 0;
  type.GetDecimalProperties(width, scale);
  return LogicalType::DECIMAL(type.id() == Id::BIGINT ? 20 : std::min<int>(width, kMaxPrecision),
                              scale);
}

MaybeType CommonType(const LogicalType& left, const LogicalType& right, bool by_position) {
  if (left == right || right.id() == Id::SQLNULL) return left;
  if (left.id() == Id::SQLNULL) return right;
  if (IsNumber(left) && IsNumber(right)) return CommonNumber(left, right);
  if (IsTime(left) && IsTime(right)) return LogicalType(std::max(left.id(), right.id()));
  if (left == LogicalType::VARCHAR || right == LogicalType::VARCHAR) {
    const LogicalType& other = left == LogicalType::VARCHAR ? right : left;
    if (IsNumber(other)) return LogicalType(IsInteger(other) ? Id::BIGINT : Id::DOUBLE);
    const bool is_plain = IsTime(other) || other.id() == Id::BOOLEAN || other.id() == Id::BLOB;
    return is_plain ? MaybeType(other) : std::nullopt;
  }
  if (IsStruct(left) && IsStruct(right)) return CommonStruct(left, right, by_position);
  if (left.id() != right.id() || (left.id() != Id::LIST && left.id() != Id::MAP))
    return std::nullopt;
  const MaybeType element =
      CommonType(ListType::GetChildType(left), ListType::GetChildType(right), by_position);
  if (!element) return std::nullopt;
  return left.id() == Id::MAP ? LogicalType::MAP(*element) : LogicalType::LIST(*element);
}

MaybeType CommonType(const Call& call, std::span<const size_t> positions, bool by_position) {
  MaybeType common = LogicalType(Id::SQLNULL);
  for (const size_t n : positions) {
    if (common) common = CommonType(*common, call.type(n), by_position);
  }
  return common;
}

std::vector<size_t> Positions(size_t first, size_t last, size_t step) {
  std::vector<size_t> positions;
  for (size_t n = first; n <= last; n += step) positions.push_back(n);
  return positions;
}

void Unify(Call& call, std::span<const size_t> positions, bool by_position) {
  const MaybeType common = CommonType(call, positions, by_position);
  for (const size_t n : positions) {
    if (common) CastArgument(call, n, *common);
    if (!common && IsDayCount(call.argument(n))) ConvertArgument(call, n, "long");
  }
}

bool IsDayCount(const duckdb::Expression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION &&
         expression.Cast<duckdb::BoundFunctionExpression>().function.name == "silt_days_between";
}

Pattern CastPattern(const Call& call, size_t n, const LogicalType& to, bool tries) {
  const Caster caster(call, tries);
  if (IsDayCount(call.argument(n))) {
    if (IsNumber(to)) return caster.Cast("day($1)", LogicalType::BIGINT, to);
    if (to.id() == Id::VARCHAR) return "'INTERVAL ''' || day($1) || ''' DAY'";
  }
  return caster.Cast("$1", call.type(n), to);
}

Bound SparkCast(duckdb::ClientContext& context, const LogicalType& from, const LogicalType& to) {
  const Call call(context, {});
  return Call::Apply(context, Caster(call, false).Cast("$1", from, to),
                     duckdb::make_uniq<duckdb::BoundReferenceExpression>(from, 0));
}

void CastArgument(Call& call, size_t n, const LogicalType& to) {
  if (call.type(n) != to) call.Convert(n, CastPattern(call, n, to));
}

MaybeType ParameterType(std::string_view kind, const LogicalType& given) {
  static const std::map<std::string_view, LogicalType> exact = {
      {"varchar", Id::VARCHAR},  {"binary", Id::BLOB}, {"integer", Id::INTEGER},
      {"bigint", Id::BIGINT},    {"float", Id::FLOAT}, {"date", Id::DATE},
      {"ntz", Id::TIMESTAMP},    {"time", Id::TIME},   {"interval", Id::INTERVAL},
      {"variant", VariantType()}};
  static const std::map<std::string_view, Id> numbers = {{"int", Id::INTEGER},
                                                         {"long", Id::BIGINT},
                                                         {"double", Id::DOUBLE},
                                                         {"number", Id::DOUBLE},
                                                         {"seconds", Id::BIGINT}};
  static const std::map<std::string_view, Id> times = {{"day", Id::DATE},
                                                       {"timestamp", Id::TIMESTAMP_TZ},
                                                       {"timestamp_ntz", Id::TIMESTAMP},
                                                       {"local", Id::TIMESTAMP}};
  const bool is_null = given.id() == Id::SQLNULL;
  const bool is_open = is_null || given.id() == Id::VARCHAR;
  const auto fit = [](bool fits, const LogicalType& type) {
    return fits ? MaybeType(type) : std::nullopt;
  };
  if (kind == "number" && given.IsNumeric()) return given;
  if (const auto number = numbers.find(kind); number != numbers.end()) {
    return fit(is_open || given.IsNumeric(), number->second);
  }
  if (const auto time = times.find(kind); time != times.end()) {
    return fit(is_open || (given.IsTemporal() && ToDeltaType(given)), time->second);
  }
  if (const auto type = exact.find(kind); type != exact.end()) {
    // An untyped NULL picks no overload but the last.
    return fit(given == type->second || (is_null && kind == "variant"), type->second);
  }
  const bool is_atomic =
      is_null || (!given.IsNested() && ToDeltaType(given)) || given == VariantType();
  if (kind == "string") return fit(is_atomic, LogicalType::VARCHAR);
  if (kind == "bytes") return fit(is_atomic, LogicalType::BLOB);
  if (kind == "boolean") return fit(is_open || given.id() == Id::BOOLEAN, LogicalType::BOOLEAN);
  if (kind == "array")
    return is_null ? LogicalType::LIST(given) : fit(given.id() == Id::LIST, given);
  if (kind == "map") return fit(given.id() == Id::MAP, given);
  return fit(kind != "struct" || IsStruct(given), given);
}

void ConvertArgument(Call& call, size_t n, std::string_view kind) {
  const LogicalType given = call.type(n);
  if (kind == "element") {
    const MaybeType common = CommonType(ListType::GetChildType(call.type(1)), given, false);
    if (!common) return;
    CastArgument(call, 1, LogicalType::LIST(*common));
    return CastArgument(call, n, *common);
  }
  if (kind == "same") return Unify(call, Positions(1, n));
  if (kind == "seconds") {
    CastArgument(call, n, LogicalType::DECIMAL(18, 6));
    return call.Convert(n, "CAST(CAST($1 AS DECIMAL(25,6)) * 1000000 AS BIGINT)");
  }
  const bool is_days = IsDayCount(call.argument(n)) && !ParameterType(kind, given);
  const MaybeType type = ParameterType(kind, is_days ? LogicalType::BIGINT : given);
  if (!type) return;
  if (kind == "bytes" && given.id() != Id::BLOB) {
    CastArgument(call, n, LogicalType::VARCHAR);
    return call.Convert(n, "encode($1)");
  }
  // Text may name a zone.
  if (kind == "local" && given.id() == Id::VARCHAR)
    CastArgument(call, n, LogicalType::TIMESTAMP_TZ);
  CastArgument(call, n, *type);
}

std::string SparkTypeName(const LogicalType& type) {
  const std::optional<DataType> delta = ToDeltaType(type);
  std::string name = delta ? TypeName(*delta) : ToLower(type.ToString());
  std::erase(name, '`');
  return name;
}

}  // namespace silt
