#include "log/checksum.h"

#include <utility>

#include "base/format.h"
#include "log/dropping.h"
#include "log/snapshot_state.h"
#include "protocol/json.h"

namespace silt {
namespace {

/// As in Spark; with more, a reader goes to the log for them.
constexpr size_t kMostListedActions = 100;

/// The bodies of `actions`, with commas between them.
std::string BodiesOf(const Actions& actions) {
  std::vector<std::string> bodies;
  for (const std::string& line : Split(ActionsToJson(actions), '\n')) {
    for (auto& [name, body] : JsonMembers(line).value_or(StringMap())) {
      bodies.push_back(std::move(body));
    }
  }
  return Join(bodies, ",");
}

}  // namespace

TableTotals CountFiles(const FileList& files) {
  TableTotals totals{.files = static_cast<int64_t>(files.size())};
  for (const FileRun& run : files.columns().runs()) {
    const NumberColumn& sizes = run.segment->keys().size_bytes;
    for (size_t i = 0; i < run.size(); ++i) totals.size_bytes += sizes[run[i]].value_or(0);
  }
  return totals;
}

std::optional<VersionChecksum> ReadChecksum(const LogFolder& folder, Version version) {
  const std::string path = folder.ChecksumPath(version);
  const std::string text = folder.ReadIfPresent(path).value_or("");
  if (text.empty()) return std::nullopt;
  StringMap members = JsonMembers(text).value_or(StringMap());
  const auto files = ParseNumber<int64_t>(members["numFiles"]);
  const auto size_bytes = ParseNumber<int64_t>(members["tableSizeBytes"]);
  if (!files || !size_bytes) {
    throw folder.Damaged(version, Format("the checksum file '{}' lacks a required field", path));
  }
  JsonObject definition;
  if (members["protocol"].starts_with('{')) definition.Raw("protocol", members["protocol"]);
  if (members["metadata"].starts_with('{')) definition.Raw("metaData", members["metadata"]);
  std::string line = definition.ToString();
  std::erase(line, '\n');
  Actions actions = ParseCommit(folder, path, version, line);
  return VersionChecksum{.totals = {*files, *size_bytes},
                         .protocol = std::move(actions.protocol),
                         .metadata = std::move(actions.metadata),
                         .txn_id = UnquoteJson(members["txnId"])};
}

void WriteChecksum(const Snapshot& snapshot, const TableTotals& totals) {
  const Snapshot::State& state = snapshot.state();
  const TableDefinition& table = snapshot.table();
  JsonObject checksum;
  checksum.OptionalText("txnId", state.info.value().txn_id)
      .Number("tableSizeBytes", totals.size_bytes)
      .Number("numFiles", totals.files)
      .Number("numMetadata", 1)
      .Number("numProtocol", 1)
      .Number("inCommitTimestampOpt", state.info->in_commit_timestamp_ms);
  // With a retention, which transactions are live depends on the reader's clock.
  if (!table.properties.transaction_retention_ms &&
      state.transactions.size() <= kMostListedActions) {
    Actions live;
    for (const auto& [id, transaction] : state.transactions)
      live.transactions.push_back(transaction);
    checksum.Raw("setTransactions", Format("[{}]", BodiesOf(live)));
  }
  if (state.domains.size() <= kMostListedActions) {
    Actions live;
    for (const auto& [name, configuration] : state.domains)
      live.domains.push_back({name, configuration});
    checksum.Raw("domainMetadata", Format("[{}]", BodiesOf(live)));
  }
  checksum.Raw("metadata", *state.metadata_json)
      .Raw("protocol", BodiesOf({.protocol = table.protocol}));
  const std::string path = state.folder.ChecksumPath(state.version);
  LogLease lease(snapshot);
  // The protocol forbids overwriting one, even if it is wrong.
  const auto put = [&] {
    (void)state.folder.storage().PutIfConfirmed(
        path, checksum.ToString() + '\n', [&] { lease.Renew(); }, Durability::kUnsynced);
  };
  if (state.folder.is_local()) return put();
  lease.Publish(path, put);
}

std::optional<TableTotals> KnownTotals(const Snapshot& snapshot) {
  const Snapshot::State& state = snapshot.state();
  if (const TableTotals* totals = state.totals.Peek()) return *totals;
  if (const FileList* files = state.FilesIfLoaded(ActionKind::kAdd)) return CountFiles(*files);
  if (!state.folder.is_local()) return std::nullopt;
  try {
    const std::optional<VersionChecksum> checksum = ReadChecksum(state.folder, state.version);
    // It may be left over from a commit that someone deleted.
    const std::optional<std::string> txn_id =
        checksum ? (state.info ? *state.info : ReadCommitInfo(state.folder, state.version)).txn_id
                 : std::nullopt;
    if (txn_id && checksum->txn_id == txn_id) return checksum->totals;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
  }
  return std::nullopt;
}

}  // namespace silt
