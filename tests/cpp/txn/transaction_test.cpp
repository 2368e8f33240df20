#include "base/time.h"
#include "log/history.h"
#include "log/log_cleanup.h"
#include "support/staged_table.h"
#include "support/temp_folder.h"

namespace silt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Stage = std::function<void(Transaction&)>;
using Verdict = std::optional<ConflictKind>;

constexpr Verdict kPasses = std::nullopt;
constexpr const char* kLocations[] = {"s3://bucket/t", "/disk/t"};

Predicate InPart(const std::string& part) { return {Predicate::Op::kEqual, {"p"}, {part}}; }

Stage Appends(const std::string& path, int id = 0) {
  return [=](Transaction& transaction) { transaction.Add({FileNamed(path, id)}); };
}

Stage Reads(const Predicate& predicate) {
  return [=](Transaction& transaction) { transaction.RecordRead(predicate); };
}

Stage Removes(const std::string& path) {
  return [=](Transaction& transaction) { transaction.Remove({FileNamed(path)}); };
}

Stage operator+(const Stage& first, const Stage& second) {
  return [=](Transaction& transaction) {
    first(transaction);
    second(transaction);
  };
}

/// Reads the partition of `path`, and replaces that file.
Stage Rewrites(const std::string& path, const std::string& copy) {
  return Reads(InPart(path.substr(0, 1))) + Removes(path) + Appends(copy);
}

/// Reads one partition and adds a file to another.
Stage Copies(const std::string& part, const std::string& path) {
  return Reads(InPart(part)) + Appends(path);
}

Stage Compacts(const std::string& path, const std::string& copy) {
  return [=](Transaction& transaction) {
    transaction.Remove({FileNamed(path)}, /*data_change=*/false);
    transaction.Add({FileNamed(copy)}, /*data_change=*/false);
  };
}

Stage MarksDeleted(const std::string& path, const std::string& vector) {
  return [=](Transaction& transaction) {
    AddFile file = FileNamed(path);
    transaction.Remove({file});
    file.deletion_vector = {.storage_type = "i", .path_or_inline = vector, .cardinality = 1};
    transaction.Add({file});
  };
}

Stage Sets(const std::string& key, const std::string& value = "true") {
  return [=](Transaction& transaction) {
    Metadata metadata = transaction.table().metadata;
    metadata.configuration[key] = value;
    transaction.UpdateMetadata(metadata);
  };
}

Stage Requires(const std::string& feature) {
  return [=](Transaction& transaction) { transaction.RequireFeature(feature); };
}

Stage SetsDomain(const std::string& domain) {
  return [=](Transaction& transaction) { transaction.SetDomain(domain, "{}"); };
}

Stage Marks(const std::string& app_id) {
  return [=](Transaction& transaction) { transaction.SetAppVersion(app_id, 1); };
}

SnapshotPtr Commit(const StagedTable& table, const Stage& stage) {
  const std::shared_ptr<DeltaLog> log = table.Open();
  Transaction transaction(log, log->Latest());
  stage(transaction);
  return transaction.Commit({"WRITE"}).snapshot;
}

Verdict TryCommit(Transaction& transaction, const CommitOptions& options = {}) {
  try {
    transaction.Commit({"WRITE"}, options);
    return kPasses;
  } catch (const CommitConflict& conflict) {
    return conflict.conflict();
  }
}

struct Race {
  const char* name;
  Stage ours;
  std::vector<Stage> winners;
  Verdict write_serializable;
  Verdict serializable = write_serializable;
};

/// Each starts from the files a0, a1 and b0.
std::vector<Race> Races() {
  using enum ConflictKind;
  const Predicate large_ids{Predicate::Op::kGreater, {"id"}, {int64_t{99}}};
  const Stage looks_up = [](Transaction& transaction) { transaction.ReadAppVersion("x"); };
  return {
      {"two appends", Appends("a2"), {Appends("a3")}, kPasses},
      {"append past a rewrite", Appends("a2"), {Rewrites("a0", "a3")}, kPasses},
      {"append past a property", Appends("a2"), {Sets("note")}, kMetadataChanged},
      {"append past a feature", Appends("a2"), {Requires("timestampNtz")}, kPasses},
      {"append past a feature that changes data files",
       Appends("a2"),
       {Requires("materializePartitionColumns")},
       kProtocolChanged},
      {"two features", Requires("v2Checkpoint"), {Requires("timestampNtz")}, kProtocolChanged},
      {"property past an append", Sets("note"), {Appends("a2")}, kPasses},
      {"constraint past an append", Reads({}) + Sets("note"), {Appends("a2")}, kConcurrentAppend},
      {"constraint past a compaction",
       Reads({}) + Sets("note"),
       {Compacts("a0", "a2")},
       kConcurrentAppend},
      {"one domain", SetsDomain("x"), {SetsDomain("x")}, kConcurrentTransaction},
      {"two domains", SetsDomain("x"), {SetsDomain("y")}, kPasses},
      {"one application", Marks("x"), {Marks("x")}, kConcurrentTransaction},
      {"an application looked up", looks_up, {Marks("x")}, kConcurrentTransaction},
      {"two applications", Marks("x"), {Marks("y")}, kPasses},
      {"rewrite past an append", Rewrites("a0", "a2"), {Appends("a3")}, kPasses, kConcurrentAppend},
      {"rewrite past an append elsewhere", Rewrites("a0", "a2"), {Appends("b1")}, kPasses},
      {"rewrite past a copy", Rewrites("a0", "a2"), {Copies("b", "a3")}, kConcurrentAppend},
      {"a read that found nothing", Copies("z", "a2"), {Copies("b", "z0")}, kConcurrentAppend},
      {"write skew", Copies("a", "b1"), {Copies("b", "a2")}, kConcurrentAppend},
      {"statistics rule it out", Reads(large_ids), {Copies("b", "a2")}, kPasses},
      {"statistics do not", Reads(large_ids), {Reads({}) + Appends("a2", 95)}, kConcurrentAppend},
      {"two overwrites of a slice",
       Rewrites("b0", "b1"),
       {Rewrites("b0", "b2")},
       kConcurrentAppend},
      {"two slices", Rewrites("a0", "a2"), {Rewrites("b0", "b1")}, kPasses},
      {"a file read and left", Rewrites("a0", "a2"), {Removes("a1")}, kConcurrentDeleteRead},
      {"all was read", Reads({}), {Removes("b0")}, kConcurrentDeleteRead},
      {"one file twice", Removes("a0"), {Removes("a0")}, kConcurrentDeleteDelete},
      {"one file in two spellings", Removes("a0"), {Removes("a%30")}, kConcurrentDeleteDelete},
      {"two vectors", MarksDeleted("a0", "x"), {MarksDeleted("a0", "y")}, kConcurrentDeleteDelete},
      {"adding a removed file again", Appends("a0"), {Removes("a0")}, kConcurrentDeleteDelete},
      {"rewrite past a compaction",
       Rewrites("a0", "a2"),
       {Compacts("a0", "a3")},
       kConcurrentDeleteRead},
      {"copy past a compaction", Copies("a", "b1"), {Compacts("a0", "a2")}, kPasses},
      {"what was read is compacted, then deleted",
       Copies("a", "b1"),
       {Compacts("a0", "a2"), Removes("a2")},
       kConcurrentDeleteRead},
      {"compaction past new rows",
       Reads(InPart("a")) + Compacts("a0", "a2"),
       {Appends("a3"), Copies("b", "a4")},
       kPasses},
      {"compaction past a delete",
       Compacts("a0", "a2"),
       {MarksDeleted("a0", "x")},
       kConcurrentDeleteDelete},
      {"two compactions", Compacts("a0", "a2"), {Compacts("a0", "a3")}, kConcurrentDeleteDelete},
      {"the last of many winners",
       Rewrites("a0", "a2"),
       {Appends("b1"), Appends("b2"), Removes("a0")},
       kConcurrentDeleteRead},
      {"a missed append that was compacted",
       Rewrites("b0", "b1"),
       {Appends("b2"), Compacts("b2", "b3")},
       kPasses,
       kConcurrentAppend},
      {"a missed append that another has read",
       Copies("a", "b1"),
       {Appends("a2"), Reads({}) + Appends("c0")},
       kConcurrentAppend},
  };
}

TEST(Conflicts, Matrix) {
  for (const Race& race : Races()) {
    for (const std::string level : {"WriteSerializable", "Serializable"}) {
      SCOPED_TRACE(Format("{}, {}", race.name, level));
      const StagedTable table({{"delta.isolationLevel", level},
                               {"delta.enableDeletionVectors", "true"},
                               {"delta.feature.domainMetadata", "supported"}});
      SnapshotPtr before = Commit(table, Appends("a0") + Appends("a1") + Appends("b0"));
      Transaction ours = table.Begin();
      race.ours(ours);
      for (const Stage& winner : race.winners) before = Commit(table, winner);
      const Verdict verdict = TryCommit(ours);
      EXPECT_EQ(verdict, level == "Serializable" ? race.serializable : race.write_serializable);
      EXPECT_EQ(table.Open()->Latest()->version(), before->version() + (verdict ? 0 : 1));
    }
  }
}

TEST(Conflicts, WinnerThatDoesNotSayItIsBlindIsNot) {
  const StagedTable table;
  Transaction ours = table.Begin();
  Copies("a", "b0")(ours);
  table.storage->Put(table.LogPath(1), ActionsToJson({.adds = {FileNamed("a0")}}));
  EXPECT_THAT([&] { ours.Commit({"WRITE"}); },
              FailsWith(ErrorKind::kConflict, "version 1: a concurrent commit added 'a0'"));
}

TEST(Conflicts, WinnerThatNeedsAnUnknownFeatureStopsTheWrite) {
  const StagedTable table;
  Transaction ours = table.Begin();
  const Protocol protocol{1, 7, {}, {"appendOnly", "invariants", "fromTheFuture"}};
  table.storage->Put(table.LogPath(1), ActionsToJson({.protocol = protocol}));
  EXPECT_THAT([&] { ours.Commit({"WRITE"}); }, FailsWith(ErrorKind::kUnsupported, "fromTheFuture"));
}

TEST(Conflicts, SecondCreateAndSpentRetriesLose) {
  const StagedTable table;
  EXPECT_THAT([&] { table.Create(); }, FailsWith(ErrorKind::kConflict, "created the table"));
  Transaction ours = table.Begin();
  Commit(table, Appends("a0"));
  EXPECT_EQ(TryCommit(ours, {.max_retries = 0}), ConflictKind::kConcurrentWrite);
}

TEST(Commit, StaleWriterNeverReusesTheNameOfACleanedCommit) {
  for (const char* location : kLocations) {
    const StagedTable table({}, location);
    Transaction stale(table.Open(), table.Open()->Latest());
    Appends("z0")(stale);
    table.AppendUpTo(25);
    table.clock->now_ms += 40 * kMsPerDay;
    table.AppendUpTo(30);
    ASSERT_FALSE(table.storage->Stat(table.LogPath(1)));
    EXPECT_EQ(TryCommit(stale), ConflictKind::kConcurrentWrite);
    EXPECT_FALSE(table.storage->Stat(table.LogPath(1)));
  }
}

TEST(Commit, WriterThatStallsPastTheLogsRetentionIsNotAcknowledged) {
  const StagedTable table;
  bool stalled = false;
  table.storage->before = [&](std::string_view action, const std::string&) {
    if (action != "commit" || std::exchange(stalled, true)) return;
    table.AppendUpTo(10);
    table.clock->now_ms += 40 * kMsPerDay;
    table.AppendUpTo(20);
  };
  EXPECT_THAT([&] { table.Append("z0"); }, FailsWith(ErrorKind::kCommitUnknown, "cleaned up"));
  EXPECT_EQ(table.Open()->Latest()->files().size(), 20);
}

TEST(Commit, NeverFillsAGapOrJoinsAnotherTable) {
  for (const char* location : kLocations) {
    const StagedTable table({}, location);
    Transaction before_gap = table.Begin();
    Transaction before_drop = table.Begin();
    table.AppendUpTo(2, {.checksum = false});
    table.Delete(table.LogPath(1));
    EXPECT_THROW(before_gap.Commit({"WRITE"}), Error);
    for (const Version version : {0, 2}) table.Delete(table.LogPath(version));
    table.Create();
    EXPECT_EQ(TryCommit(before_drop), ConflictKind::kMetadataChanged);
    EXPECT_FALSE(table.storage->Stat(table.LogPath(1)));
  }
}

/// Appends a file that really exists.
class Outcome : public testing::Test {
 protected:
  Version Append() {
    Transaction transaction = table.Begin();
    transaction.write_context().written->Track(data_path);
    table.storage->Put(data_path, "rows");
    Appends("a0")(transaction);
    return transaction.Commit({"WRITE"}).snapshot->version();
  }
  bool HasDataFile() const { return table.storage->Stat(data_path).has_value(); }

  StagedTable table;
  std::string data_path = table.location + "/a0";
  int puts = 0;
};

TEST_F(Outcome, LostReplyIsRecognised) {
  table.storage->reply = [](bool) -> bool { throw UnknownOutcome("reset"); };
  EXPECT_EQ(Append(), 1);
  EXPECT_EQ(table.Open()->Latest()->version(), 1);
  EXPECT_TRUE(HasDataFile());
}

TEST_F(Outcome, OwnCommitThatARetryFoundIsRecognised) {
  table.storage->reply = [](bool) { return false; };
  EXPECT_EQ(Append(), 1);
  EXPECT_EQ(table.Open()->Latest()->version(), 1);
}

TEST_F(Outcome, LostRequestIsSentAgainAndMayFindARival) {
  table.storage->before = [&](std::string_view action, const std::string&) {
    if (action != "commit" || ++puts > 2) return;
    if (puts == 2) Commit(table, Appends("b0"));
    throw UnknownOutcome("timeout");
  };
  EXPECT_EQ(Append(), 2);
  EXPECT_THAT(PathsOf(table.Open()->Latest()), ElementsAre("a0", "b0"));
}

TEST_F(Outcome, SilenceIsUnknownAndKeepsTheFiles) {
  table.storage->reply = [&](bool) -> bool {
    table.storage->before = [](auto, auto&) { throw Error(ErrorKind::kStorage, "no route"); };
    throw UnknownOutcome("reset");
  };
  EXPECT_THAT([&] { Append(); }, FailsWith(ErrorKind::kCommitUnknown, "unknown: no route"));
  EXPECT_TRUE(HasDataFile());
}

TEST_F(Outcome, RefusalAfterATimeoutIsStillUnknown) {
  table.storage->before = [&](std::string_view action, const std::string&) {
    if (action != "commit") return;
    if (++puts == 1) throw UnknownOutcome("timeout");
    throw Error(ErrorKind::kStorage, "denied");
  };
  EXPECT_THAT([&] { Append(); }, FailsWith(ErrorKind::kCommitUnknown));
  EXPECT_TRUE(HasDataFile());
}

TEST_F(Outcome, RefusalIsCertainAndRemovesTheFiles) {
  table.storage->before = [](std::string_view action, const std::string&) {
    if (action == "commit") throw Error(ErrorKind::kStorage, "denied");
  };
  EXPECT_THAT([&] { Append(); }, FailsWith(ErrorKind::kStorage, "denied"));
  EXPECT_FALSE(HasDataFile());
}

TEST(Commit, FileOnADiskThatDoesNotSyncIsNotAcknowledged) {
  const StagedTable table({}, "/disk/t");
  table.storage->reply = [](bool) -> bool { throw UnknownOutcome("cannot sync"); };
  EXPECT_THAT([&] { table.Append("a0"); }, FailsWith(ErrorKind::kCommitUnknown, "cannot sync"));
}

TEST(Commit, RowIdsAndTimesFollowTheWinners) {
  const StagedTable table(
      {{"delta.enableRowTracking", "true"}, {"delta.enableInCommitTimestamps", "true"}});
  Transaction ours = table.Begin();
  Appends("a0")(ours);
  const int64_t later_ms = table.clock->now_ms += 5000;
  Commit(table, Appends("b0") + Appends("b1"));
  table.clock->now_ms -= 9000;
  ours.Commit({"WRITE"});
  const Actions actions = table.log->ReadCommit(2);
  EXPECT_EQ(actions.adds.at(0).base_row_id, 20);
  EXPECT_EQ(actions.adds.at(0).default_row_commit_version, 2);
  EXPECT_THAT(actions.domains.at(0).configuration, HasSubstr(":29"));
  EXPECT_EQ(actions.info->in_commit_timestamp_ms, later_ms + 1);
}

TEST(Commit, TurningFeaturesOnDescribesWhatWasThere) {
  const StagedTable table;
  table.Append("a0");
  const SnapshotPtr after =
      Commit(table, Sets("delta.enableRowTracking") + Sets("delta.enableInCommitTimestamps"));
  EXPECT_EQ(after->files().Get(0).base_row_id, 0);
  EXPECT_EQ(FirstTimestampedVersion(after->table()), 2);
}

TEST(Commit, AppendOnlyTableCanOnlyBeCompacted) {
  const StagedTable table({{"delta.appendOnly", "true"}}, "/disk/t");
  table.Append("a0");
  EXPECT_THAT([&] { Commit(table, Removes("a0")); },
              FailsWith(ErrorKind::kConstraintViolation, "append-only"));
  EXPECT_THAT(PathsOf(Commit(table, Compacts("a0", "a1"))), ElementsAre("a1"));
}

TEST(Commit, LineThatReadersWouldRefuseIsNotWritten) {
  const StagedTable table;
  EXPECT_THAT([&] { table.Append("a0", {.user_metadata = std::string(kMaxLogLineBytes, 'x')}); },
              FailsWith(ErrorKind::kInvalidInput, "limit of 64"));
  EXPECT_EQ(table.Open()->Latest()->version(), 0);
}

TEST(Concurrency, ThreadsShareOneLog) {
  constexpr size_t kAppends = 96;
  const TempFolder folder;
  for (const std::string& location : {folder.path(), "memory://" + SystemClock()->NewUuid()}) {
    const auto log = std::make_shared<DeltaLog>(Runtime{OpenStorage()}, location);
    Transaction create(log, nullptr);
    create.UpdateMetadata(StagedTable().log->Latest()->table().metadata);
    create.Commit({"CREATE TABLE"});
    ParallelFor(kAppends, 8, [&](size_t i) {
      Transaction append(log, log->Latest());
      if (i % 3 == 0) {
        const FileList& files = append.base()->files();
        EXPECT_EQ(std::ssize(files.Select(append.table(), InPart("a"), files.AllIndexes())),
                  append.base()->version());
      }
      Appends(Format("a{}", i))(append);
      EXPECT_THAT(append.Commit({"WRITE"}).warnings, IsEmpty());
    });
    const SnapshotPtr latest = DeltaLog(log->runtime(), location).Latest();
    EXPECT_EQ(latest->version(), kAppends);
    EXPECT_EQ(PathsOf(latest).size(), kAppends);
  }
}

}  // namespace
}  // namespace silt
