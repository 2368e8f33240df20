#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/format.h"
#include "storage/memory_storage.h"
#include "support/expect.h"
#include "txn/transaction.h"

namespace silt {

/// Moves only when it is told to, or slept on.
class ManualClock final : public Clock {
 public:
  int64_t NowMs() override { return now_ms; }
  void SleepMs(int64_t duration_ms) override { now_ms += duration_ms; }
  uint64_t Random() override { return SystemClock()->Random(); }

  std::atomic<int64_t> now_ms = 1'700'000'000'000;
};

/// Lets a test watch or spoil requests.
class StagedStorage final : public MemoryStorage {
 public:
  using MemoryStorage::MemoryStorage;

  std::string Read(const std::string& path) override {
    before("read", path);
    return MemoryStorage::Read(path);
  }
  std::vector<FileInfo> List(const std::string& folder, std::string_view after) override {
    before("list after", std::string(after));
    return MemoryStorage::List(folder, after);
  }
  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    before("create", path);
    return MemoryStorage::Create(path);
  }
  std::unique_ptr<FileWriter> CreateAtomically(const std::string& path) override {
    before("replace", path);
    return MemoryStorage::CreateAtomically(path);
  }
  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    before("commit", path);
    return reply(MemoryStorage::PutIfAbsent(path, bytes));
  }

  std::function<void(std::string_view action, const std::string& path)> before = [](auto, auto&) {};
  /// What a writer hears of its conditional put.
  std::function<bool(bool created)> reply = [](bool created) { return created; };
};

using Paths = std::set<std::string>;

inline Paths PathsOf(const SnapshotPtr& snapshot) {
  Paths paths;
  for (const AddFile& file : snapshot->files().GetAll()) paths.insert(file.path);
  return paths;
}

/// The action for a file of ten rows, ids `id` to `id + 9`, in the partition that the first letter
/// of `path` names.
inline AddFile FileNamed(const std::string& path, int id = 0) {
  AddFile file;
  file.path = path;
  file.partition_values = {{"p", path.substr(0, 1)}};
  file.size_bytes = 100;
  file.stats =
      Format(R"({{"numRecords":10,"minValues":{{"id":{}}},"maxValues":{{"id":{}}}}})", id, id + 9);
  return file;
}

/// A table (id BIGINT, p STRING) PARTITIONED BY (p) in memory, at version 0. It has a log but no
/// data files. With a local `location`, the log is read as it would be on a disk.
struct StagedTable {
  explicit StagedTable(StringMap properties = {}, std::string table_location = "s3://bucket/t")
      : location(std::move(table_location)) {
    Create(std::move(properties));
  }

  void Create(StringMap properties = {}) const {
    Transaction create(Open(), nullptr);
    create.UpdateMetadata({.schema = {{"id", {TypeId::kLong}}, {"p", {TypeId::kString}}},
                           .partition_columns = {"p"},
                           .configuration = std::move(properties)});
    create.Commit({"CREATE TABLE"});
  }

  /// As another process would.
  std::shared_ptr<DeltaLog> Open() const {
    return std::make_shared<DeltaLog>(Runtime{storage, clock}, location, 1);
  }
  Transaction Begin() const { return {log, log->Latest()}; }

  Committed Append(const std::string& path, const CommitOptions& options = {}) const {
    Transaction append = Begin();
    append.Add({FileNamed(path)});
    return append.Commit({"WRITE"}, options);
  }
  /// Appends "a<version>" up to that version.
  void AppendUpTo(Version last, const CommitOptions& options = {}) const {
    for (Version version = log->Latest()->version() + 1; version <= last; ++version) {
      clock->now_ms += 1000;
      Append(Format("a{}", version), options);
    }
  }

  std::string LogPath(Version version, std::string_view suffix = "json") const {
    return log->folder().VersionPath(version, suffix);
  }
  void Delete(const std::string& path) const { storage->Delete(location, {path}); }

  std::string location;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  std::shared_ptr<StagedStorage> storage = std::make_shared<StagedStorage>(clock);
  std::shared_ptr<DeltaLog> log = Open();
};

}  // namespace silt
