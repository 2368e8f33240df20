#pragma once

#include <array>

#include "engine/spark/registry.h"

namespace silt::families {

using enum SparkFunction::Trait;

/// A `local` is a time as the session's clocks show it, and typed.zone() is the session's zone.
inline constexpr auto kTime = std::to_array<SparkFunction>({
    {"current_date curdate", "", "current_date()", kVaries},
    {"current_timestamp now", "", "now()", kVaries},
    {"localtimestamp", "", "typed.as('local', now())", kVaries},
    {"current_timezone", "", "typed.zone()", kVaries},

    {"year", "day", "CAST(year($1) AS INTEGER)"},
    {"quarter", "day", "CAST(quarter($1) AS INTEGER)"},
    {"month", "day", "CAST(month($1) AS INTEGER)"},
    {"day dayofmonth", "day", "CAST(day($1) AS INTEGER)"},
    {"dayofyear", "day", "CAST(dayofyear($1) AS INTEGER)"},
    {"weekofyear", "day", "CAST(weekofyear($1) AS INTEGER)"},
    {"dayofweek", "day", "CAST(dayofweek($1) + 1 AS INTEGER)"},
    {"weekday", "day", "CAST(isodow($1) - 1 AS INTEGER)"},
    {"dayname", "day", "strftime($1, '%a')"},
    {"monthname", "day", "strftime($1, '%b')"},
    {"hour", "local", "CAST(hour($1) AS INTEGER)"},
    {"minute", "local", "CAST(minute($1) AS INTEGER)"},
    {"second", "local", "CAST(second($1) AS INTEGER)"},
    {"date_part datepart extract", "string, any", "typed.date_part($1, $2)"},

    {"to_date", "day", "$1"},
    {"to_date", "any, string", "typed.as('day', typed.parse_time($1, $2, 'instant', true))"},
    {"try_to_date", "any", "typed.try_cast_like($1, DATE '1970-01-01')"},
    {"try_to_date", "any, string", "typed.as('day', typed.parse_time($1, $2, 'instant', false))"},
    {"to_timestamp to_timestamp_ltz", "any", "typed.cast_like($1, now())"},
    {"to_timestamp to_timestamp_ltz", "any, string", "typed.parse_time($1, $2, 'instant', true)"},
    {"try_to_timestamp", "any", "typed.try_cast_like($1, now())"},
    {"try_to_timestamp", "any, string", "typed.parse_time($1, $2, 'instant', false)"},
    {"to_timestamp_ntz", "timestamp_ntz", "$1"},
    {"to_timestamp_ntz", "any, string", "typed.parse_time($1, $2, 'local', true)"},
    {"date_format", "timestamp, string", "silt_format_time($1, $2, typed.zone())"},

    {"unix_timestamp", "", "epoch_us(now()) // 1000000", kVaries},
    {"unix_timestamp to_unix_timestamp", "any, string='yyyy-MM-dd HH:mm:ss'",
     "epoch_us(typed.parse_time($1, $2, 'instant', true)) // 1000000"},
    {"from_unixtime", "long, string='yyyy-MM-dd HH:mm:ss'",
     "spark.date_format(spark.timestamp_seconds($1), $2)"},
    {"unix_seconds", "timestamp", "typed.cast_like($1, CAST(0 AS BIGINT))"},
    {"unix_millis", "timestamp", "epoch_us(silt_truncate_time('millisecond', $1, 'UTC')) // 1000"},
    {"unix_micros", "timestamp", "epoch_us($1)"},
    {"unix_date", "day", "CAST($1 - DATE '1970-01-01' AS INTEGER)"},
    {"date_from_unix_date", "int", "DATE '1970-01-01' + $1"},
    {"timestamp_seconds", "number", "typed.cast_like($1, now())"},
    {"timestamp_millis", "long", "make_timestamptz($1 * 1000)"},
    {"timestamp_micros", "long", "make_timestamptz($1)"},

    {"make_date", "int, int, int", ""},
    {"make_timestamp_ntz", "int, int, int, int, int, seconds", "silt_make_local($*)"},
    {"make_timestamp make_timestamp_ltz", "int, int, int, int, int, seconds, string=typed.zone()",
     "silt_instant(silt_make_local($1, $2, $3, $4, $5, $6), $7)"},
    {"make_timestamp try_make_timestamp", "date", "typed.as('timestamp', $1)"},
    {"make_timestamp_ntz try_make_timestamp_ntz", "date, time", "$1 + $2"},
    {"make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz",
     "date, time, string=typed.zone()", "silt_instant($1 + $2, $3)"},
    {"make_time", "int, int, double", ""},
    {"try_make_timestamp_ntz", "int, int, int, int, int, seconds", "TRY(silt_make_local($*))"},
    {"try_make_timestamp try_make_timestamp_ltz",
     "int, int, int, int, int, seconds, string=typed.zone()",
     "TRY(silt_instant(silt_make_local($1, $2, $3, $4, $5, $6), $7))"},
    {"make_ym_interval", "int=0, int=0", "to_months(12 * $1 + $2)"},
    {"make_dt_interval", "int=0, int=0, int=0, seconds=0",
     "silt_scale_interval(to_days($1) + to_hours($2) + to_minutes($3) + to_microseconds($4), 1, "
     "1)"},
    {"make_interval", "int=0, int=0, int=0, int=0, int=0, int=0, seconds=0",
     "to_months(12 * $1 + $2) + to_days(7 * $3 + $4) + to_hours($5) + to_minutes($6) + "
     "to_microseconds($7)"},
    {"try_make_interval", "int=0, int=0, int=0, int=0, int=0, int=0, seconds=0",
     "TRY(to_months(12 * $1 + $2) + to_days(7 * $3 + $4) + to_hours($5) + to_minutes($6) + "
     "to_microseconds($7))"},

    {"date_add dateadd", "day, int", "$1 + $2"},
    {"date_sub", "day, int", "$1 - $2"},
    {"datediff date_diff", "day, day", "CAST($1 - $2 AS INTEGER)"},
    {"add_months", "day, int", "CAST($1 + to_months($2) AS DATE)"},
    {"months_between", "timestamp, timestamp, boolean=true",
     "silt_months_between($*, typed.zone())"},
    // The unit is a bare word.
    {"timestampadd", "string, long, ntz", "$3 + silt_units($1, $2)"},
    {"timestampadd", "string, long, timestamp",
     "silt_shift_time($3, silt_units($1, $2), typed.zone())"},
    {"timestampdiff timediff", "string, timestamp, timestamp",
     "silt_count_units($1, typed.as('local', $2), typed.as('local', $3))"},
    {"last_day", "day", ""},
    {"next_day", "day, string", "silt_next_day($1, $2)"},
    {"trunc", "day, varchar", "silt_truncate_date($1, $2)"},
    {"date_trunc", "string, timestamp", "typed.date_trunc($1, $2)"},

    {"from_utc_timestamp", "timestamp, string", "silt_instant(silt_local($1, $2), 'UTC')"},
    {"to_utc_timestamp", "timestamp, string", "silt_instant(silt_local($1, 'UTC'), $2)"},
    {"convert_timezone", "string, timestamp_ntz", "silt_local(silt_instant($2, typed.zone()), $1)"},
    {"convert_timezone", "string, string, timestamp_ntz", "silt_local(silt_instant($3, $1), $2)"},

    {"window", "timestamp, string, string=NULL, string=NULL", "", kSyntax | kVaries},
    {"window_time", "struct", "$1['end'] - to_microseconds(1)"},
    {"session_window", "any...", "Find the gaps with lag()", kRefused},
    {"time current_time time_diff time_trunc to_time try_to_time", "any...",
     "Tables have no type TIME", kRefused},
});

}  // namespace silt::families
