#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/table_definition.h"
#include "simulation/world.h"

namespace silt::simulation {

struct Row {
  int64_t id = 0;
  int64_t part = 0;
  int64_t n = 0;
  auto operator<=>(const Row&) const = default;
};
using Rows = std::multiset<Row>;

/// In the file's order.
std::vector<Row> ReadRows(const Runtime& runtime, const TableDefinition& table,
                          const FileAction& file);

/// What a transaction is meant to do to the table's rows.
struct Change {
  enum class Kind {
    kNone,
    kAppend,
    kIncrement,  ///< Adds 1 to n.
    kReplace,    ///< Deletes, and adds `new_rows`.
    kSum,        ///< Adds `new_rows`, with an n that depends on every row read.
  };

  bool Reads(const Row& row) const {
    return kind > Kind::kAppend && row.part == part.value_or(row.part) && row.id >= lowest_id;
  }
  /// What takes the place of `read`, the rows for which Reads is true, or for kSum joins them.
  std::vector<Row> Output(const std::vector<Row>& read) const;

  Kind kind = Kind::kNone;
  std::optional<int64_t> part;
  int64_t lowest_id = 0;
  std::vector<Row> new_rows;
  /// The further statements of the same transaction.
  std::vector<Change> then;
};

struct Attempt {
  enum class Outcome { kUnknown, kAcknowledged, kFailed };

  /// Its commit's userMetadata.
  size_t number = 0;
  Change change;
  /// The id of the table that it began on; empty if it creates one.
  std::string table_id;
  Version base = -1;
  Outcome outcome = Outcome::kUnknown;
};

/// Watches the log, and judges it and what the processes saw of it against a model. Versions are
/// those of the table that is there now.
class History {
 public:
  explicit History(World& world);

  Attempt& Begin(Change change, std::string table_id, Version base);
  void Acknowledge(Attempt& attempt, Version version);
  /// -1 before the first.
  Version newest() const { return std::ssize(commits_) - 1; }
  Version newest_acknowledged() const { return newest_acknowledged_; }
  /// Whether neither VACUUM nor the log's clean-up may have touched it.
  bool IsRetained(Version version, int64_t retention_ms) const;

  /// Empty if there is no table.
  std::string table_id() const;
  /// Each DROP TABLE is announced, since only then may the table vanish.
  void BeginDrop() { ++running_drops_; }
  void EndDrop() { --running_drops_; }
  /// Whether one is running, or was cut short.
  bool IsDropping() const;
  /// Rises all the while that IsDropping is true.
  int64_t steps_while_dropping() const { return steps_while_dropping_; }

  void CheckReading(const std::string& table_id, Version version, const Rows& rows);
  /// Call at the end.
  void CheckCommits();

  void Violation(const std::string& what);
  const std::vector<std::string>& violations() const { return violations_; }

 private:
  struct Commit {
    std::string text;
    int64_t time_ms = 0;
    Actions actions;
    std::shared_ptr<const TableDefinition> table;
    /// The live files, by path.
    std::map<std::string, std::vector<Row>> files;
    Rows rows;
  };

  std::optional<std::string> ReadCommit(Version version) const;
  /// Of a table that is there or was dropped. Null if it has no such version.
  const Commit* FindCommit(const std::function<bool(const Commit&)>& matches,
                           Version version) const;
  void NoticeDrop();
  void NoticeNewCommits();
  void NoticeLostCommits();
  void Record(Commit& commit, const Commit& previous) const;
  const Attempt* AttemptOf(const Commit& commit) const;
  void CheckEachLandedOnce();
  void CheckSerialOrder();
  void CheckCounters();

  World& world_;
  std::deque<Attempt> attempts_;
  std::vector<Commit> commits_;
  std::vector<std::vector<Commit>> dropped_tables_;
  int running_drops_ = 0;
  int64_t steps_while_dropping_ = 0;
  Version newest_acknowledged_ = -1;
  std::vector<std::string> violations_;
};

}  // namespace silt::simulation
