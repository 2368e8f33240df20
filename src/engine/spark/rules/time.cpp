// Functions on dates and times whose pattern depends on their arguments.

#include "base/format.h"
#include "base/text.h"
#include "engine/spark/coercion.h"

namespace silt {
namespace {

using Id = duckdb::LogicalTypeId;

struct Field {
  std::string_view names;
  std::string_view of_time;
  std::string_view of_interval;
};

constexpr std::string_view kSeconds =
    "CAST(CAST(microsecond($2) AS DECIMAL(8,0)) * 0.000001 AS DECIMAL(8,6))";

constexpr auto kFields = std::to_array<Field>({
    {" year y years yr yrs ", "spark.year($2)", "CAST(year($2) AS INTEGER)"},
    {" yearofweek ", "CAST(isoyear($2) AS INTEGER)"},
    {" quarter qtr ", "spark.quarter($2)"},
    {" month mon mons months ", "spark.month($2)", "CAST(month($2) AS TINYINT)"},
    {" week w weeks ", "spark.weekofyear($2)"},
    {" day d days ", "spark.day($2)", "CAST(day($2) AS INTEGER)"},
    {" dayofweek dow ", "spark.dayofweek($2)"},
    {" dayofweek_iso dow_iso ", "spark.weekday($2) + 1"},
    {" doy ", "spark.dayofyear($2)"},
    {" hour h hours hr hrs ", "spark.hour($2)", "CAST(hour($2) AS TINYINT)"},
    {" minute m min mins minutes ", "spark.minute($2)", "CAST(minute($2) AS TINYINT)"},
    {" second s sec seconds secs ", kSeconds, kSeconds},
});

/// Other fields, such as epoch, are DuckDB's.
Pattern DatePart(Call& call) {
  const std::optional<duckdb::Value> name = call.Constant(1);
  for (const Field& field : kFields) {
    if (!name || field.names.find(" " + ToLower(name->ToString()) + " ") == std::string_view::npos)
      continue;
    if (!call.Is(2, Id::INTERVAL)) {
      // The date of text needs no valid time after it.
      if (!field.of_time.starts_with("spark.")) ConvertArgument(call, 2, "local");
      return Pattern(field.of_time);
    }
    if (field.of_interval.empty()) break;
    // 36 hours have one day.
    call.Convert(2, "silt_scale_interval($1, 1, 1)");
    return Pattern(field.of_interval);
  }
  return "date_part($1, $2)";
}

/// (value, pattern, 'instant' or 'local', whether a misfit is an error).
Pattern ParseTime(Call& call) {
  const bool is_local = call.Text(3, "") == "local";
  if (call.type(1).IsTemporal()) {
    ConvertArgument(call, 1, is_local ? "local" : "timestamp");
    return "$1";
  }
  ConvertArgument(call, 1, "string");
  return is_local ? "silt_local(silt_parse_time($1, $2, '', $4), 'UTC')"
                  : "silt_parse_time($1, $2, " + call.zone() + ", $4)";
}

/// Spark gives NULL for a unit that it does not know. Those that DuckDB knows keep their meaning.
Pattern TruncateTime(Call& call) {
  Pattern sparks = "silt_truncate_time($1, $2, " + call.zone() + ")";
  const std::optional<duckdb::Value> known =
      call.Evaluate("silt_truncate_time($1, make_timestamptz(0), 'UTC')");
  if (!known || !known->IsNull() || !call.Evaluate("date_trunc($1, DATE '2000-01-01')"))
    return sparks;
  return call.Choose("date_trunc takes units for which Spark gives NULL", "date_trunc($1, $2)",
                     sparks);
}

constexpr auto kRules = std::to_array<Rule>({
    {"zone", [](Call& call) { return call.zone(); }},
    // A window over local times does not look at the zone.
    {"micros",
     [](Call& call) {
       return Pattern(call.Is(1, Id::TIMESTAMP) ? "epoch_us($1)" : "spark.unix_micros($1)");
     }},
    {"time_like",
     [](Call& call) {
       return Pattern(call.Is(2, Id::TIMESTAMP) ? "make_timestamp($1)" : "make_timestamptz($1)");
     }},
    {"date_part", DatePart},
    {"parse_time", ParseTime},
    {"date_trunc", TruncateTime},
});

}  // namespace

std::span<const Rule> TimeRules() { return kRules; }

}  // namespace silt
