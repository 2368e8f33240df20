#pragma once

#include <arrow/compute/expression.h>
#include <arrow/type_fwd.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "silt/error.h"

// Delta tables without SQL. Every call here blocks on storage, may be made from any thread, and
// throws Error. Handles are cheap to copy, and what a call returns may outlive them.

namespace silt {

struct TableOptions {
  /// Credentials, endpoints, timeouts and retries; docs/stores.md lists the keys.
  std::map<std::string, std::string> storage_options;
  /// For the rows that one call buffers. Default: 1 GiB.
  std::optional<int64_t> memory_limit_bytes;
  /// For one call. Default: one for each core.
  std::optional<int> threads;
};

struct CreateOptions {
  std::vector<std::string> partition_columns;
  /// Such as "delta.enableDeletionVectors".
  std::map<std::string, std::string> properties;
};

/// Makes an append idempotent: it is skipped if the log has this version, or a later one, for `id`.
struct AppTransaction {
  std::string id;
  int64_t version = 0;
};

struct AppendOptions {
  std::optional<AppTransaction> transaction;
  /// How many times to step past other writers' commits before giving up with CommitConflict.
  int64_t max_retries = 10'000'000;
};

struct CommitResult {
  /// Empty if there was nothing to commit.
  std::optional<Version> version;
  /// Failures of work after the commit, such as a checkpoint. The commit stands.
  std::vector<std::string> warnings;
};

struct ScanOptions {
  /// Top-level columns, in the order wanted. Default: all.
  std::optional<std::vector<std::string>> columns;
  /// Skips files as TableSnapshot::Files does. It removes no row from the other files.
  arrow::compute::Expression file_filter = arrow::compute::literal(true);
};

struct DataFile {
  /// A local path or a URL, not percent-encoded.
  std::string path;
  int64_t size_bytes = 0;
  /// Without the deleted ones. Empty if the log does not say.
  std::optional<int64_t> rows;
  /// By column name, as the log spells them; empty for NULL.
  std::map<std::string, std::optional<std::string>> partition_values;
  /// Some of the file's rows are deleted, so that reading it as plain Parquet gives too many.
  bool has_deletion_vector = false;
};

/// A task is text that can be sent to another process with the same release of silt. It holds no
/// credentials. Running it again is safe.
struct ScanTask {
  std::string task;
  int64_t size_bytes = 0;
  std::optional<int64_t> rows;
};

/// What a client must understand to read or write the table.
struct TableProtocol {
  int reader_version = 0;
  int writer_version = 0;
  /// Sorted, such as "deletionVectors". It has those that an older version number implies too.
  std::vector<std::string> features;
};

/// What the log says of one commit. Its writer may have left out all but the version and time.
struct CommitRecord {
  Version version = 0;
  /// The time that Table::AsOf goes by.
  std::chrono::sys_time<std::chrono::milliseconds> time;
  /// Such as "WRITE" or "MERGE".
  std::string operation;
  std::map<std::string, std::string> parameters;
  /// Those that are whole numbers, such as "numOutputRows".
  std::map<std::string, int64_t> metrics;
  std::optional<std::string> user_name;
  std::optional<std::string> user_metadata;
  std::optional<std::string> engine_info;
};

struct VacuumRequest {
  /// Versions that were current within this time stay readable. Default: the table's
  /// delta.deletedFileRetentionDuration, which is 7 days unless it is set.
  std::optional<std::chrono::milliseconds> retention;
  /// Refuses a retention below the table's, which can take files that others are still using.
  bool retention_check = true;
  /// Changes nothing, and reports what would go.
  bool dry_run = false;
  /// Takes only files that the log names. That saves a listing, and leaves those of failed writes.
  bool lite = false;
};

struct VacuumReport {
  /// The deleted files, spelled as DataFile::path, and their total size.
  std::vector<std::string> files;
  int64_t size_bytes = 0;
  /// The oldest version that has all its files afterwards. Empty if even the latest lacks one.
  std::optional<Version> oldest_readable;
  std::vector<std::string> warnings;
};

/// One version of a table. It never changes, and reads for as long as VACUUM leaves its files.
class TableSnapshot {
 public:
  Version version() const;
  /// As Read returns it: every field is nullable, and a variant is struct<metadata, value>.
  std::shared_ptr<arrow::Schema> schema() const;
  /// As the table defines it, at every depth: NOT NULL fields are not nullable, and a field's
  /// metadata has keys such as "comment" and "delta.generationExpression". Keys that mean something
  /// only within this table, such as those of column mapping, are left out.
  std::shared_ptr<arrow::Schema> declared_schema() const;
  /// The table's comment.
  const std::optional<std::string>& description() const;
  TableProtocol protocol() const;
  const std::vector<std::string>& partition_columns() const;
  const std::map<std::string, std::string>& properties() const;
  /// The last AppTransaction::version committed for `id`.
  std::optional<int64_t> AppVersion(const std::string& id) const;

  /// This version's commit and those before it, newest first, as far as the log still has them.
  std::vector<CommitRecord> History(std::optional<int64_t> limit = std::nullopt) const;

  /// The files that may hold a row for which `filter` is true, going by partition values and
  /// statistics. It understands comparisons of a column with a literal, is_in, is_null, is_valid,
  /// and_, or_ and not_; any other part skips nothing. NaN is greater than every number.
  std::vector<DataFile> Files(
      const arrow::compute::Expression& filter = arrow::compute::literal(true)) const;

  /// The rows, file by file, decoded in parallel and in bounded memory as they are asked for.
  std::shared_ptr<arrow::RecordBatchReader> Read(const ScanOptions& options = {}) const;

  /// The rows that the versions from `first` to this one changed, oldest version first and in
  /// bounded memory. The columns are those of schema(), then _change_type ("insert", "delete",
  /// "update_preimage" or "update_postimage"), _commit_version and _commit_timestamp.
  ///
  /// Throws kNoSuchVersion if the log no longer has `first`. Throws kInvalidInput if `first` is
  /// after this version, or one of the versions had delta.enableChangeDataFeed off or columns that
  /// this one cannot read. A file that VACUUM has taken fails the stream.
  std::shared_ptr<arrow::RecordBatchReader> ReadChanges(Version first) const;

  /// The rows of Read as tasks for RunScan, each of whole files and about `task_bytes` of them.
  std::vector<ScanTask> PlanScan(const ScanOptions& options = {},
                                 int64_t task_bytes = int64_t{128} << 20) const;
  /// The one task that all workers of an append give to RunAppend, or to Session::RunAppend if
  /// the table has expressions to evaluate. Refuses a table with an identity column.
  std::string PlanAppend() const;
  /// Tasks for RunCompaction, each of which joins small files of one partition and drops deleted
  /// rows. `target_file_bytes` defaults to the table's delta.targetFileSize.
  std::vector<std::string> PlanCompaction(
      std::optional<int64_t> target_file_bytes = std::nullopt) const;

 private:
  friend class Table;
  struct State;
  explicit TableSnapshot(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// A table at a folder or URL. Any number of threads, processes and machines may write to it.
class Table {
 public:
  /// Commits version 0. A field that is not nullable becomes NOT NULL. Throws kAlreadyExists.
  static Table Create(const std::string& location, const arrow::Schema& schema,
                      const CreateOptions& create = {}, const TableOptions& options = {});
  /// Throws kNotFound if there is no table.
  static Table Open(const std::string& location, const TableOptions& options = {});

  /// The newest version now. Reads only the commits that this handle has not seen.
  TableSnapshot Latest() const;
  /// These two throw kNoSuchVersion. AsOf gives the last version committed at or before `time`.
  TableSnapshot At(Version version) const;
  TableSnapshot AsOf(std::chrono::system_clock::time_point time) const;

  /// Adds the rows as one version, in bounded memory: readers see all of them or none. Columns
  /// match by name, ignoring case, and missing ones are NULL; an unknown column, or a value that a
  /// cast would change, is kSchemaMismatch.
  ///
  /// Throws kUnsupported where an expression would have to be evaluated: for a table with CHECK
  /// constraints, invariants, generated or identity columns, or rows that omit a column with a
  /// default. Use Session for those. Throws CommitConflict if the schema, properties or protocol
  /// change meanwhile, and CommitUnknown if the store leaves the outcome open.
  CommitResult Append(std::shared_ptr<arrow::RecordBatchReader> rows,
                      const AppendOptions& options = {}) const;
  CommitResult Append(std::shared_ptr<arrow::Table> rows, const AppendOptions& options = {}) const;

  /// Each is one version, and keeps the other properties. Turning a feature on raises the protocol
  /// as far as it needs. They throw kInvalidInput for a bad value, or a "delta." key that is
  /// unknown or not the user's to change, as a CHECK constraint is; and CommitConflict if the
  /// table's definition changes meanwhile. A key that is not set is passed over.
  CommitResult SetProperties(const std::map<std::string, std::string>& properties) const;
  CommitResult UnsetProperties(const std::vector<std::string>& keys) const;

  /// Deletes, for good, the files that no version within the retention needs. If there are any,
  /// the history gains VACUUM START and VACUUM END. Throws kInvalidInput for an unsafe retention.
  /// After any other failure some of the files may be gone; it is safe to run it again.
  VacuumReport Vacuum(const VacuumRequest& request = {}) const;

  /// Publishes results of RunAppend as one version, and fails as Append does. Pass one result for
  /// each part of the input: the files of any other attempt stay invisible until VACUUM takes them.
  CommitResult CommitAppend(const std::vector<std::string>& results,
                            const AppendOptions& options = {}) const;
  /// Publishes results of RunCompaction, for some or all tasks of one plan, as one version with the
  /// same rows. Throws CommitConflict if another writer has changed one of their files.
  CommitResult CommitCompaction(const std::vector<std::string>& results) const;

 private:
  struct State;
  explicit Table(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// What workers call. They read no log. The last two write data files and return a result, which is
/// text like a task and takes effect only when it is committed.
std::shared_ptr<arrow::RecordBatchReader> RunScan(std::string_view task,
                                                  const TableOptions& options = {});
[[nodiscard]] std::string RunAppend(std::string_view task,
                                    std::shared_ptr<arrow::RecordBatchReader> rows,
                                    const TableOptions& options = {});
[[nodiscard]] std::string RunCompaction(std::string_view task, const TableOptions& options = {});

}  // namespace silt
