#include <arrow/record_batch.h>

#include "base/format.h"
#include "engine/spark/zone.h"
#include "exec/rows.h"
#include "session/dispatch.h"

namespace silt {
namespace {

struct Option {
  std::string_view name;
  std::string_view spark_name;
  std::function<std::string(const Settings&)> get;
  /// False for a value that it does not take.
  std::function<bool(Settings&, const std::string&, Database&)> set;
  std::string_view expected;
};

Option Switch(std::string_view name, std::string_view spark_name, bool Settings::* member,
              std::string_view on = "true", std::string_view off = "false",
              std::string_view expected = "true or false") {
  return {name, spark_name,
          [=](const Settings& settings) { return std::string(settings.*member ? on : off); },
          [=](Settings& settings, const std::string& value, Database&) {
            settings.*member = EqualsIgnoreCase(value, on);
            return settings.*member || EqualsIgnoreCase(value, off);
          },
          expected};
}

bool SetTimeZone(Settings& settings, const std::string& value, Database& database) {
  std::string zone = value;
  // DuckDB would read "+08:00" the POSIX way round, and "UTC+10" as one hour.
  const Zone* known = Zone::Find(value);
  if (const int64_t offset = known != nullptr ? known->fixed_offset().value_or(0) : 0;
      offset != 0) {
    const int64_t minutes = std::abs(offset) / (60 * kMicrosPerSecond);
    if (offset % (60 * kMicrosPerSecond) != 0) return false;
    zone = Format("GMT{}{:02}:{:02}", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
    if (minutes % 60 == 0 && minutes / 60 <= 12)
      zone = Format("Etc/GMT{}{}", offset < 0 ? '+' : '-', minutes / 60);
  } else if (known != nullptr && known->fixed_offset()) {
    zone = "UTC";
  }
  database.Set("timezone", zone);
  settings.time_zone =
      zone.find(':') != std::string::npos ? zone.substr(3) : database.Get("timezone");
  return true;
}

const std::vector<Option>& Options() {
  static const std::vector<Option> options = {
      {"conflict_retries", "",
       [](const Settings& settings) { return std::to_string(settings.conflict_retries); },
       [](Settings& settings, const std::string& value, Database&) {
         settings.conflict_retries = ParseNumber<int64_t>(value).value_or(-1);
         return settings.conflict_retries >= 0;
       },
       "a number from 0"},
      Switch("dialect", "", &Settings::spark_dialect, "spark", "silt", "silt or spark"),
      Switch("file_skipping", "spark.databricks.delta.stats.skipping", &Settings::file_skipping),
      Switch("filter_pushdown", "spark.sql.parquet.filterPushdown", &Settings::filter_pushdown),
      {"memory_limit", "",
       [](const Settings& settings) { return std::to_string(settings.memory_limit_bytes); },
       [](Settings& settings, const std::string& value, Database& database) {
         settings.memory_limit_bytes = ParseBytes(value, false).value_or(0);
         if (settings.memory_limit_bytes < kLeastMemoryBytes) return false;
         database.Set("memory_limit", Format("{}B", settings.engine_memory_bytes()));
         return true;
       },
       "a size of at least '32MB'"},
      Switch("partition_overwrite_mode", "spark.sql.sources.partitionOverwriteMode",
             &Settings::dynamic_partition_overwrite, "dynamic", "static", "static or dynamic"),
      Switch("retention_check", "spark.databricks.delta.retentionDurationCheck.enabled",
             &Settings::retention_check),
      Switch("schema_evolution", "spark.databricks.delta.schema.autoMerge.enabled",
             &Settings::schema_evolution),
      {"threads", "", [](const Settings& settings) { return std::to_string(settings.threads); },
       [](Settings& settings, const std::string& value, Database& database) {
         settings.threads = ParseNumber<int>(value).value_or(0);
         if (settings.threads < 1 || settings.threads > kMostThreads) return false;
         database.Set("threads", value);
         return true;
       },
       "a number from 1 to 1024"},
      {"timezone", "spark.sql.session.timeZone",
       [](const Settings& settings) { return settings.time_zone; }, SetTimeZone,
       "a name such as 'Asia/Kolkata', or an offset such as '+05:30'"},
      {"txn_app_id", "spark.databricks.delta.write.txnAppId",
       [](const Settings& settings) { return settings.next_batch.app_id; },
       [](Settings& settings, const std::string& value, Database&) {
         settings.next_batch.app_id = value;
         return true;
       }},
      {"txn_version", "spark.databricks.delta.write.txnVersion",
       [](const Settings& settings) {
         return settings.next_batch.version ? std::to_string(*settings.next_batch.version) : "";
       },
       [](Settings& settings, const std::string& value, Database&) {
         settings.next_batch.version = ParseNumber<int64_t>(value);
         return settings.next_batch.version || value.empty();
       },
       "a whole number"},
      {"user_metadata", "spark.databricks.delta.commitInfo.userMetadata",
       [](const Settings& settings) { return settings.user_metadata.value_or(""); },
       [](Settings& settings, const std::string& value, Database&) {
         settings.user_metadata = value.empty() ? std::nullopt : std::optional(value);
         return true;
       }},
  };
  return options;
}

const Option& FindOption(const std::string& key) {
  std::vector<std::string> names;
  for (const Option& option : Options()) {
    if (key == option.name || EqualsIgnoreCase(key, option.spark_name)) return option;
    names.emplace_back(option.name);
  }
  throw Error(ErrorKind::kInvalidInput, Format("there is no setting '{}'", key),
              "The settings are " + Join(names, ", "));
}

}  // namespace

Outcome Execute(Context& context, const SetOption& statement) {
  Environment& session = context.environment();
  Settings settings = session.settings();
  settings.next_batch = context.thread().next_batch;
  std::vector<std::vector<Cell>> shown;
  for (const Option& option :
       statement.key.empty() ? Options() : std::vector{FindOption(statement.key)}) {
    if (!statement.value && !statement.reset) {
      shown.push_back({std::string(option.name), option.get(settings)});
      continue;
    }
    const std::string value = statement.value.value_or(option.get(session.initial_settings()));
    if (!option.set(settings, value, *session.database())) {
      throw Error(ErrorKind::kInvalidInput, Format("{} cannot be '{}'", option.name, value),
                  Format("It takes {}", option.expected));
    }
  }
  if (!shown.empty()) {
    return {{.rows = ToReader(MakeRows({TextColumn("key"), TextColumn("value")}, shown))}};
  }
  context.thread().next_batch = std::exchange(settings.next_batch, {});
  session.set_settings(std::move(settings));
  return {};
}

}  // namespace silt
