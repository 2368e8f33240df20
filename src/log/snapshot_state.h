#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "log/checkpoint.h"
#include "log/checksum.h"
#include "log/snapshot.h"

namespace silt {

inline constexpr std::string_view kClusteringDomain = "delta.clustering";

/// A list that grows at its end, and whose copies share what they have in common.
class ChangeList {
 public:
  void Append(FileChanges changes);
  std::vector<FileChanges> ToVector() const;

 private:
  struct Node;
  std::shared_ptr<Node> last_;
};

/// How to come by a snapshot's adds or its removes: apply `changes` to an earlier snapshot's, or
/// to a checkpoint's, or to nothing.
struct FileSource {
  std::shared_ptr<const FileList::Columns> earlier;
  std::shared_ptr<const Checkpoint> checkpoint;
  ChangeList changes;
};

/// A file by which to tell that the log is still the one that a snapshot came from.
struct Anchor {
  Version version = 0;
  FileInfo file;
  /// Of its bytes, since a table can be dropped and created within one tick of a disk's clock.
  std::optional<size_t> hash;
};

/// All that replay carries from one version to the next.
struct TableState {
  Version version = -1;
  std::shared_ptr<const TableDefinition> table;
  std::shared_ptr<const std::string> metadata_json;
  std::map<std::string, SetTransaction> transactions;
  StringMap domains;
  FileSource adds;
  FileSource removes;

  /// Of this version's commit, if that was read.
  std::optional<CommitInfo> info;
  std::optional<Anchor> anchor;
  /// The version as of which the log was last searched for a checkpoint to start from.
  Version loaded_version = 0;
  /// It holds the writes of an open transaction, and so cannot be loaded again from the log.
  bool is_preview = false;
};

struct Snapshot::State : TableState {
  State(LogFolder log_folder, TableState table_state)
      : TableState(std::move(table_state)), folder(std::move(log_folder)) {}

  /// Loaded once, around a damaged checkpoint if need be.
  const FileList& Files(ActionKind kind) const;
  const FileList* FilesIfLoaded(ActionKind kind) const;
  /// The same files, with their details. Does not keep the contents of a large checkpoint that has
  /// not been loaded, and so cannot get around damage to it.
  void Scan(ActionKind kind, const std::function<void(const FileRun&)>& visit) const;

  LogFolder folder;
  /// This version's own commit, once a listing has shown it. The next version starts from there.
  Lazy<Anchor> listed_anchor;
  /// Once someone has counted them.
  Lazy<TableTotals> totals;

 private:
  Lazy<FileList> adds_;
  Lazy<FileList> removes_;
};

/// Applies log files, oldest first, to nothing, a checkpoint or a snapshot.
class SnapshotBuilder {
 public:
  explicit SnapshotBuilder(LogFolder folder);
  SnapshotBuilder(LogFolder folder, const std::shared_ptr<const Checkpoint>& checkpoint);
  explicit SnapshotBuilder(const Snapshot& base);

  /// `version` is the last one that the file covers.
  void Apply(Version version, const ParsedLogFile& file);
  /// Throws unless the result is a table that silt can read.
  void Validate();
  TableState& state() { return state_; }
  SnapshotPtr Finish();

 private:
  void ApplyTableActions(const ParsedLogFile& file);

  LogFolder folder_;
  TableState state_;
  /// Not yet in `state_.table`.
  std::optional<Protocol> protocol_;
  std::optional<Metadata> metadata_;
  bool definition_changed_ = false;
};

/// Replays `source` with no way around damage.
FileRuns ReplayFiles(const LogFolder& folder, const FileSource& source, ActionKind kind);

/// The logical names of the columns in the configuration of the clustering domain. One that the
/// table lacks is an empty path.
std::vector<ColumnPath> ClusteringColumns(const TableDefinition& table, std::string_view domain);
std::string ClusteringDomain(const TableDefinition& table, const std::vector<ColumnPath>& columns);

/// Whether delta.setTransactionRetentionDuration has run out for it.
bool HasExpired(const SetTransaction& transaction, const TableDefinition& table, int64_t now_ms);

}  // namespace silt
