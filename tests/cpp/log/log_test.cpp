#include <parquet/file_reader.h>

#include <random>

#include "base/time.h"
#include "log/checkpoint_writer.h"
#include "log/history.h"
#include "log/log_cleanup.h"
#include "log/snapshot_state.h"
#include "storage/path.h"
#include "support/staged_table.h"

namespace silt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kLocations[] = {"s3://bucket/t", "/disk/t"};
constexpr const char* kCheckpoint = "checkpoint.parquet";
const StringMap kV2 = {{"delta.checkpointPolicy", "v2"}};

void CheckpointAt(const StagedTable& table, Version version) {
  WriteCheckpoint(*table.log, *table.log->At(version));
}

std::string HintPath(const StagedTable& table) {
  return table.location + "/_delta_log/_last_checkpoint";
}

std::vector<Version> Commits(const StagedTable& table) {
  std::vector<Version> versions;
  for (const auto& [version, file] : table.log->folder().List().commits) {
    versions.push_back(version);
  }
  return versions;
}

void DeleteCommitsBefore(const StagedTable& table, Version end) {
  for (Version version = 0; version < end; ++version) table.Delete(table.LogPath(version));
}

/// All that a reader can learn of a version, but the order of its files.
std::multiset<std::string> Contents(const SnapshotPtr& snapshot) {
  Actions actions{.protocol = snapshot->table().protocol,
                  .metadata = snapshot->table().metadata,
                  .adds = snapshot->files().GetAll(),
                  .removes = snapshot->Tombstones()};
  for (const auto& [id, batch] : snapshot->transactions()) actions.transactions.push_back(batch);
  for (const auto& [name, text] : snapshot->domains()) actions.domains.push_back({name, text});
  for (AddFile& file : actions.adds) file.data_change = false;
  for (RemoveFile& file : actions.removes) {
    file.data_change = false;
    file.stats.clear();
    file.tags.clear();
  }
  const std::vector<std::string> lines = Split(ActionsToJson(actions), '\n');
  return {lines.begin(), lines.end()};
}

/// Commits some adds, removes and new deletion vectors, and follows them in `live`.
void CommitAtRandom(const StagedTable& table, std::mt19937& random,
                    std::map<std::string, AddFile>& live) {
  Transaction transaction = table.Begin();
  std::set<std::string> paths;
  for (int i = 0; i < 4; ++i) paths.insert(Format("{:c}%20{}", 'a' + random() % 3, random() % 5));
  for (const std::string& path : paths) {
    AddFile file = FileNamed(path, static_cast<int>(random() % 100));
    if (random() % 4 == 0) file.partition_values["p"] = std::nullopt;
    if (random() % 4 == 0) file.tags = {{"k", "v"}};
    if (const auto old = live.extract(path)) {
      transaction.Remove({old.mapped()});
      if (random() % 2 == 0) continue;
      file.deletion_vector = {"u", Format("{:020}", random()), 1, 34, 1};
    }
    transaction.Add({file});
    live[path] = file;
  }
  transaction.SetAppVersion(Format("app{}", random() % 3), transaction.base()->version());
  transaction.SetDomain(Format("domain{}", random() % 3),
                        random() % 3 == 0 ? std::nullopt : std::optional(Format("{}", random())));
  EXPECT_THAT(transaction.Commit({"WRITE"}).warnings, IsEmpty());
}

TEST(Replay, CommitsCheckpointsAndRefreshesAgree) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must replay.
  for (const char* location : kLocations) {
    for (StringMap properties : {StringMap(), kV2}) {
      properties.insert({{"delta.checkpointInterval", "4"},
                         {"delta.enableDeletionVectors", "true"},
                         {"delta.feature.domainMetadata", "supported"},
                         {"delta.enableRowTracking", properties.empty() ? "false" : "true"}});
      const StagedTable table(properties, location);
      const std::shared_ptr<DeltaLog> follower = table.Open();
      std::map<std::string, AddFile> live;
      for (Version version = 1; version <= 30; ++version) {
        CommitAtRandom(table, random, live);
        const SnapshotPtr replayed =
            table.log->Rebuild(table.log->folder().List(), nullptr, version);
        ASSERT_EQ(replayed->files().size(), live.size());
        for (const AddFile& file : replayed->files().GetAll()) {
          EXPECT_EQ(file.deletion_vector, live.at(file.path).deletion_vector);
        }
        EXPECT_EQ(Contents(table.Open()->Latest()), Contents(replayed));
        if (random() % 2 == 0) {
          EXPECT_EQ(Contents(follower->Latest()), Contents(replayed));
        }
        if (const auto checksum = ReadChecksum(table.log->folder(), version)) {
          EXPECT_EQ(checksum->totals, CountFiles(replayed->files()));
        }
      }
    }
  }
}

TEST(Replay, LongHistoryIsOpenedFromItsLastCheckpoint) {
  const StagedTable table({{"delta.checkpointInterval", "1199"}}, "s3://bucket/long");
  for (Version version = 1; version < 6000; ++version) {
    const Actions actions{.adds = {FileNamed(Format("a{}", version % 60))}};
    if (version == 5995) {
      table.Append("a0");
    } else {
      table.storage->Put(table.LogPath(version), ActionsToJson(actions));
    }
  }
  std::vector<std::string> requests;
  table.storage->before = [&](std::string_view action, const std::string& path) {
    const std::string_view name = FileName(path);
    requests.push_back(Format("{} {}", action, name.substr(name.find_first_not_of('0'))));
  };
  EXPECT_EQ(table.Open()->Latest()->files().size(), 60);
  EXPECT_THAT(requests, ElementsAre("read _last_checkpoint", "list after 5995",
                                    "read 5995.checkpoint.parquet", "read 5996.json",
                                    "read 5997.json", "read 5998.json", "read 5999.json"));
}

TEST(Replay, OpenLogNoticesATableThatWasCreatedAgain) {
  for (const char* location : kLocations) {
    const StagedTable table({}, location);
    const std::string first_id = table.log->Latest()->table().metadata.id;
    table.Delete(table.LogPath(0));
    table.clock->now_ms += 1;
    table.Create();
    EXPECT_NE(table.log->Latest()->table().metadata.id, first_id);
    table.Delete(table.LogPath(0));
    EXPECT_THAT([&] { table.log->Latest(); }, FailsWith(ErrorKind::kNotFound, "not a Delta table"));
  }
}

TEST(Checkpoints, AppenderNeverLoadsALargeFileList) {
  constexpr int kFiles = 60'000;
  const StagedTable table({{"delta.checkpointInterval", "1"}}, "/disk/t");
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): it must replay.
  Transaction load = table.Begin();
  for (int i = 0; i < kFiles; ++i) {
    std::string path = "a";
    while (path.size() < 100) path += std::to_string(random());
    load.Add({FileNamed(path)});
  }
  load.Commit({"WRITE"});
  const std::shared_ptr<DeltaLog> log = table.Open();
  Transaction append(log, log->Latest());
  append.Add({FileNamed("b0")});
  const SnapshotPtr after = append.Commit({"WRITE"}).snapshot;
  EXPECT_FALSE(append.base()->state().FilesIfLoaded(ActionKind::kAdd));
  EXPECT_FALSE(after->state().FilesIfLoaded(ActionKind::kAdd));

  DeleteCommitsBefore(table, 2);
  table.Delete(table.LogPath(1, kCheckpoint));
  EXPECT_EQ(table.Open()->Latest()->files().size(), kFiles + 1);
  const auto footer = parquet::ReadMetaData(table.storage->Open(table.LogPath(2, kCheckpoint), {}));
  for (int group = 0; group < footer->num_row_groups(); ++group) {
    EXPECT_LT(footer->RowGroup(group)->num_rows(), kFiles / 2);
  }
}

TEST(Checkpoints, FailureLeavesNoFileAndSparesTheCommit) {
  for (const char* failing : {"read", "replace"}) {
    const StagedTable table(kV2);
    table.AppendUpTo(19);
    const std::string hint = table.storage->Read(HintPath(table));
    const std::shared_ptr<DeltaLog> log = table.Open();
    Transaction append(log, log->Latest());
    append.Add({FileNamed("b0")});
    table.storage->before = [&](std::string_view action, const std::string& path) {
      if (action == failing && path.ends_with(".parquet")) throw Error(ErrorKind::kStorage, "down");
    };
    EXPECT_THAT(append.Commit({"WRITE"}).warnings,
                ElementsAre(HasSubstr("version 20 was committed, but its checkpoint failed")));
    table.storage->before = [](auto, auto&) {};
    EXPECT_THAT(log->folder().List(20).checkpoints, IsEmpty());
    EXPECT_THAT(log->folder().List().unfinished_checkpoints, IsEmpty());
    EXPECT_EQ(table.storage->Read(HintPath(table)), hint);
    EXPECT_EQ(table.Open()->Latest()->files().size(), 20);
  }
}

TEST(Checkpoints, DropExpiredTombstonesAndTransactions) {
  const StagedTable table({{"delta.setTransactionRetentionDuration", "interval 2 days"}}, "/t");
  for (const std::string name : {"old", "new"}) {
    table.clock->now_ms += 8 * kMsPerDay;
    Transaction transaction = table.Begin();
    transaction.Remove({FileNamed(name)});
    transaction.SetAppVersion(name, 1);
    transaction.Commit({"DELETE"});
  }
  CheckpointAt(table, 2);
  const SnapshotPtr latest = table.Open()->Latest();
  EXPECT_THAT(latest->Tombstones(), ElementsAre(testing::Field(&RemoveFile::path, "new")));
  EXPECT_THAT(latest->transactions(), ElementsAre(testing::Key("new")));
}

TEST(Checkpoints, WrongHintsAndUnfinishedCheckpointsAreIgnored) {
  for (const char* location : kLocations) {
    const StagedTable table({}, location);
    table.AppendUpTo(23);
    table.storage->Put(table.LogPath(22, kCheckpoint), "");
    table.storage->Put(table.LogPath(23, "checkpoint.0000000001.0000000002.parquet"), "PAR1");
    for (const char* hint : {"", "{\"vers", "[]", R"({"version":10})", R"({"version":21})",
                             R"({"version":99})", R"({"version":-1})"}) {
      table.storage->Put(HintPath(table), hint);
      EXPECT_EQ(table.Open()->Latest()->files().size(), 23) << hint;
    }
  }
}

TEST(Cleanup, KeepsWhatARetainedVersionNeeds) {
  const StagedTable table;
  table.AppendUpTo(4);
  table.clock->now_ms += 32 * kMsPerDay;
  table.AppendUpTo(9);
  CheckpointAt(table, 9);
  EXPECT_EQ(CleanUpLog(*table.log, *table.log->Latest()), 0);
  CheckpointAt(table, 3);
  EXPECT_EQ(CleanUpLog(*table.log, *table.log->Latest()), 3);
  EXPECT_THAT(Commits(table), ElementsAre(3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(table.Open()->At(5)->files().size(), 5);
  EXPECT_THAT([&] { table.Open()->At(2); },
              FailsWith(ErrorKind::kNoSuchVersion, "Choose one from 3 to 9"));
}

TEST(Cleanup, KeepsTheVersionThatWasCurrentAtTheCutoff) {
  const StagedTable table;
  table.AppendUpTo(19);
  table.clock->now_ms += 32 * kMsPerDay;
  table.AppendUpTo(20);
  EXPECT_EQ(Commits(table).front(), 10);
  EXPECT_EQ(table.Open()->At(19)->files().size(), 19);
}

TEST(Cleanup, NeverLeavesOnlyADamagedCheckpoint) {
  const StagedTable table;
  table.AppendUpTo(21);
  table.storage->Put(table.LogPath(20, kCheckpoint), "PAR1 and no more");
  table.clock->now_ms += 32 * kMsPerDay;
  CleanUpLog(*table.log, *table.log->Latest());
  EXPECT_EQ(Commits(table).front(), 10);
  EXPECT_EQ(table.Open()->Latest()->files().size(), 21);
}

TEST(Cleanup, FollowsACheckpointUnlessTurnedOff) {
  for (const std::string enabled : {"true", "false"}) {
    StringMap properties = kV2;
    properties["delta.enableExpiredLogCleanup"] = enabled;
    const StagedTable table(properties);
    table.AppendUpTo(25);
    table.clock->now_ms += 32 * kMsPerDay;
    table.AppendUpTo(30);
    const bool cleaned = enabled == "true";
    EXPECT_EQ(Commits(table).front(), cleaned ? 20 : 0);
    EXPECT_EQ(table.storage->List(table.log->folder().SidecarFolder(), "").size(), cleaned ? 2 : 3);
    EXPECT_EQ(table.storage->Stat(table.LogPath(20, kCheckpoint)).has_value(), cleaned);
    EXPECT_EQ(table.Open()->At(21)->files().size(), 21);
  }
}

TEST(Cleanup, YieldsToAnotherThatDeletesACheckpoint) {
  const StagedTable table(kV2);
  table.AppendUpTo(25);
  table.clock->now_ms += 32 * kMsPerDay;
  table.AppendUpTo(29);
  const std::string checkpoint = table.log->folder().List(20).checkpoints.at(0).parts[0].path;
  table.storage->before = [&](std::string_view action, const std::string& path) {
    if (action == "read" && path == checkpoint && !table.storage->Stat(table.LogPath(0)))
      table.Delete(checkpoint);
  };
  EXPECT_THAT(table.Append("b").warnings, IsEmpty());
  EXPECT_FALSE(table.storage->Stat(checkpoint));
}

TEST(Damage, CommitThatIsMissingOrCutAnywhereIsNamed) {
  for (const char* location : kLocations) {
    const StagedTable table({}, location);
    table.AppendUpTo(3);
    const std::string path = table.LogPath(2);
    const std::string text = table.storage->Read(path);
    const auto check = [&] {
      EXPECT_THAT([&] { table.Open()->Latest(); }, FailsWith(ErrorKind::kDamaged, path));
      EXPECT_EQ(table.Open()->At(1)->files().size(), 1);
    };
    for (size_t size = 0; size + 1 < text.size(); ++size) {
      table.storage->Put(path, text.substr(0, size));
      check();
    }
    table.storage->Put(path, std::string(text.size(), '\0'));
    check();
    table.Delete(path);
    check();
  }
}

TEST(Damage, LaterCheckpointBypassesACommit) {
  const StagedTable table;
  table.AppendUpTo(3);
  const std::shared_ptr<DeltaLog> follower = table.Open();
  follower->Latest();
  table.AppendUpTo(12);
  table.storage->Put(table.LogPath(5), "{");
  EXPECT_EQ(follower->Latest()->files().size(), 12);
  EXPECT_THAT([&] { follower->At(7); }, FailsWith(ErrorKind::kDamaged, table.LogPath(5)));
}

/// Calls `check` with the file cut short at, and with a bit changed at, every `stride`th byte.
void SpoilInTurn(const StagedTable& table, const std::string& path, size_t stride,
                 const std::function<void()>& check) {
  const std::string sound = table.storage->Read(path);
  for (size_t at = 1; at + 1 < sound.size() && !testing::Test::HasFailure(); at += stride) {
    SCOPED_TRACE(Format("byte {} of {} in {}", at, sound.size(), path));
    table.storage->Put(path, sound.substr(0, at));
    check();
    if (path.ends_with(".json")) continue;  // JSON has no checksum.
    std::string changed = sound;
    changed[at] = static_cast<char>(changed[at] ^ (1 << (at % 8)));
    table.storage->Put(path, changed);
    check();
  }
  table.storage->Put(path, sound);
}

TEST(Damage, CheckpointIsBypassedOrElseNamed) {
  for (const StringMap& properties : {StringMap(), kV2}) {
    const StagedTable table(properties);
    table.AppendUpTo(11);
    const Paths expected = PathsOf(table.log->Latest());
    Paths files = {table.log->folder().List().checkpoints.at(0).parts[0].path};
    for (const FileInfo& file : table.storage->List(table.log->folder().SidecarFolder(), "")) {
      files.insert(file.path);
    }
    const size_t stride = std::getenv("SILT_EVERY_BYTE") != nullptr ? 1 : 53;
    for (const std::string& path : files) {
      SpoilInTurn(table, path, stride,
                  [&] { EXPECT_EQ(PathsOf(table.Open()->Latest()), expected); });
    }
    DeleteCommitsBefore(table, 10);
    for (const std::string& path : files) {
      SpoilInTurn(table, path, stride, [&] {
        try {
          EXPECT_EQ(PathsOf(table.Open()->Latest()), expected);
        } catch (const Error& error) {
          EXPECT_EQ(error.kind(), ErrorKind::kDamaged);
          EXPECT_THAT(error.what(), HasSubstr(path));
        }
      });
    }
  }
}

TEST(Damage, NextCheckpointDoesNotInheritIt) {
  const StagedTable table(kV2);
  table.AppendUpTo(19);
  table.Delete(table.storage->List(table.log->folder().SidecarFolder(), "").at(0).path);
  const std::shared_ptr<DeltaLog> log = table.Open();
  EXPECT_THAT(Transaction(log, log->Latest()).Commit({"WRITE"}).warnings, IsEmpty());
  DeleteCommitsBefore(table, 20);
  EXPECT_EQ(table.Open()->Latest()->files().size(), 19);
}

TEST(History, TimesRiseAndSelectTheLastCommitBefore) {
  const StagedTable table;
  table.AppendUpTo(3);
  const int64_t start_ms = table.clock->now_ms - 3000;
  table.storage->SetModifiedMs(table.LogPath(2), start_ms - 5);
  const std::vector<HistoryEntry> history = ReadHistory(*table.log, 2);
  ASSERT_EQ(history.size(), 2);
  EXPECT_EQ(history[1].time_ms, start_ms + 1001);
  for (const auto& [offset_ms, version] :
       std::map<int64_t, Version>{{0, 0}, {999, 0}, {1000, 1}, {1001, 2}, {2999, 2}, {3000, 3}}) {
    EXPECT_EQ(VersionAt(*table.log, start_ms + offset_ms), version);
  }
  EXPECT_THAT([&] { VersionAt(*table.log, start_ms - 1); },
              FailsWith(ErrorKind::kNoSuchVersion, "before the earliest"));
  EXPECT_THAT([&] { VersionAt(*table.log, start_ms + 3001); },
              FailsWith(ErrorKind::kNoSuchVersion, "in the future"));
}

TEST(History, InCommitTimestampsSurviveACopy) {
  const StagedTable table({{"delta.enableInCommitTimestamps", "true"}}, "/disk/t");
  table.AppendUpTo(3);
  for (const Version version : Commits(table)) {
    table.storage->SetModifiedMs(table.LogPath(version), 7);
  }
  EXPECT_EQ(VersionAt(*table.Open(), table.clock->now_ms - 1500), 1);
}

}  // namespace
}  // namespace silt
