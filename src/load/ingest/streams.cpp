#include "load/ingest/streams.h"

#include <algorithm>

#include "base/format.h"
#include "load/ingest/positions.h"
#include "log/ingest_ids.h"
#include "storage/path.h"

namespace silt {
namespace {

constexpr std::string_view kCopyPrefix = "silt.copy/";

std::string Listed(std::vector<std::string> names, size_t most) {
  const size_t more = names.size() - std::min(names.size(), most);
  names.resize(names.size() - more);
  return Format("'{}'{}", Join(names, "', '"), more > 0 ? Format(" and {} more", more) : "");
}

/// Whether what `batch` stands for came after `restored`, or else after the table was created.
bool IsDiscarded(const SetTransaction& batch, const Snapshot& now, const Snapshot* restored) {
  if (restored == nullptr) {
    return !batch.last_updated_ms || batch.last_updated_ms >= now.table().metadata.created_ms;
  }
  const auto kept = restored->transactions().find(batch.app_id);
  return kept == restored->transactions().end() || kept->second.version != batch.version;
}

}  // namespace

// CREATE OR REPLACE keeps transactions but changes the id, and so starts afresh.
std::string CopiedFilePrefix(const TableDefinition& table) {
  return Format("{}{}/", kCopyPrefix, table.metadata.id.substr(0, 8));
}

bool HasCopiedOtherFiles(const Snapshot& table, const Snapshot& other) {
  const std::string prefix = CopiedFilePrefix(table.table());
  const std::string other_prefix = CopiedFilePrefix(other.table());
  return std::ranges::any_of(table.transactions(), [&](const auto& entry) {
    return entry.first.starts_with(prefix) &&
           !other.transactions().contains(other_prefix + entry.first.substr(prefix.size()));
  });
}

void AdoptPositions(const Snapshot& source, Transaction& transaction) {
  std::map<std::string, int64_t> wanted;
  const Snapshot* base = transaction.base().get();
  if (base != nullptr) {
    // The log cannot remove an entry. A position of zeros stands for no progress in no file.
    for (const auto& [app_id, batch] : base->transactions()) {
      if (const auto ingest = IngestOf(app_id)) wanted[app_id] = wanted[std::string(*ingest)] = 0;
    }
  }
  const std::string theirs = CopiedFilePrefix(source.table());
  const std::string ours = CopiedFilePrefix(transaction.table());
  for (const auto& [app_id, batch] : source.transactions()) {
    if (app_id.starts_with(theirs)) {
      wanted[ours + app_id.substr(theirs.size())] = batch.version;
    } else if (!app_id.starts_with(kCopyPrefix)) {
      wanted[app_id] = batch.version;
    }
  }
  for (const auto& [app_id, version] : wanted) {
    if (transaction.ReadAppVersion(app_id) != version) transaction.SetAppVersion(app_id, version);
  }
}

void WarnOfStreams(const Context& context, const Snapshot& now, const Snapshot* restored,
                   Outcome& outcome) {
  constexpr size_t kMostStreams = 50;
  constexpr size_t kMostFiles = 3;
  const std::string copied = restored != nullptr ? CopiedFilePrefix(restored->table()) : "";
  std::vector<std::string> streams;
  std::vector<std::string> files;
  for (const auto& [id, batch] : now.transactions()) {
    if (IngestOf(id) || !IsDiscarded(batch, now, restored)) continue;
    if (id.starts_with(kCopyPrefix)) {
      if (restored != nullptr && id.starts_with(copied)) {
        files.push_back(PercentDecode(id.substr(copied.size())));
      }
      continue;
    }
    const bool has_no_batch = batch.version == 0 && IsIngest(now, id);
    const bool is_own =
        std::ranges::count(context.options().app_transactions, id, &SetTransaction::app_id) > 0;
    if (!has_no_batch && !is_own) streams.push_back(id);
  }
  const char* discards = outcome.committed ? "discarded" : "would discard";
  if (!streams.empty()) {
    outcome.messages.push_back(Format(
        "Warning: this {} rows of the stream{} {}. A stream keeps its position, so it will not "
        "write them again; under a new id it writes all of its source.",
        discards, streams.size() > 1 ? "s" : "", Listed(streams, kMostStreams)));
  }
  if (!files.empty()) {
    outcome.messages.push_back(
        Format("Warning: this {} the rows that COPY INTO loaded from {}. It loads a file again "
               "only with COPY_OPTIONS ('force' = 'true').",
               discards, Listed(files, kMostFiles)));
  }
}

}  // namespace silt
