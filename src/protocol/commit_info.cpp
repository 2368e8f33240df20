#include "protocol/commit_info.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "protocol/json.h"

namespace silt {
namespace {

/// Time travel, conflict checks and the history rely on these.
constexpr auto kOwnKeys = std::to_array<std::string_view>(
    {"engineInfo", "inCommitTimestamp", "operation", "timestamp", "txnId", "version"});

[[noreturn]] void Refuse(std::string_view key, std::string_view what) {
  throw Error(ErrorKind::kInvalidInput, Format("the custom commit metadata '{}' {}", key, what),
              "Put your value under another key");
}

void Require(bool holds, std::string_view key, std::string_view type) {
  if (!holds) Refuse(key, Format("must be {}, as readers of the log expect", type));
}

StringMap Members(std::string_view key, std::string_view json) {
  std::optional<StringMap> members = JsonMembers(json);
  Require(members.has_value(), key, "an object");
  return *std::move(members);
}

/// Spark reads any single value as text.
void RequireFlat(std::string_view key, std::string_view json) {
  for (const auto& [name, value] : Members(key, json)) {
    Require(!value.starts_with('{') && !value.starts_with('['), key, "an object of single values");
  }
}

/// Returns false if the key stays among the others.
bool Adopt(const std::string& key, const std::string& json, CommitInfo& info) {
  if (std::ranges::count(kOwnKeys, key) > 0) Refuse(key, "is set by the commit itself");
  const auto text = [&] {
    std::optional<std::string> value = UnquoteJson(json);
    Require(value.has_value(), key, "a string");
    return value;
  };
  if (json == "null") return false;
  if (key == "userId") {
    info.user_id = text();
  } else if (key == "userName") {
    info.user_name = text();
  } else if (key == "userMetadata") {
    info.user_metadata = text();
  } else if (key == "operationParameters" || key == "operationMetrics") {
    StringMap& own = key == "operationMetrics" ? info.metrics : info.parameters;
    for (const auto& [name, value] : Members(key, json)) {
      own.try_emplace(name, UnquoteJson(value).value_or(value));
    }
  } else if (key == "readVersion") {
    const std::optional<Version> version = ParseNumber<Version>(json);
    Require(version >= 0, key, "a version number");
    if (!info.read_version) info.read_version = version;
  } else if (key == "isBlindAppend") {
    // Other writers judge conflicts by this and the next, so the commit's own values stay.
    Require(json == "true" || json == "false", key, "true or false");
  } else if (key == "isolationLevel") {
    const std::optional<std::string> level = text();
    Require(level == "Serializable" || level == "WriteSerializable" || level == "SnapshotIsolation",
            key, "an isolation level");
  } else {
    if (key == "clusterId") text();
    if (key == "job" || key == "notebook" || key == "tags") RequireFlat(key, json);
    return false;
  }
  return true;
}

}  // namespace

void AdoptCustomKeys(CommitInfo& info) {
  std::erase_if(info.other, [&](const auto& entry) {
    const auto& [key, json] = entry;
    if (JsonElements("[" + json + "]").value_or(std::vector<std::string>()).size() != 1) {
      Refuse(key, "is not JSON");
    }
    return Adopt(key, std::string(Trim(json)), info);
  });
}

}  // namespace silt
