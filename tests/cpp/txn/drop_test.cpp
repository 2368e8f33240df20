// DROP TABLE against what the simulation leaves out: stalls beyond a lease, and earlier releases.

#include <utility>

#include "catalog/warehouse.h"
#include "log/checkpoint_writer.h"
#include "support/staged_table.h"

namespace silt {
namespace {

using enum ErrorKind;
using testing::IsEmpty;

constexpr const char* kRecord = "s3://bucket/_silt/folders/t.json";

class DropTest : public testing::Test {
 protected:
  void Drop() const { warehouse_.DropTable(warehouse_.FindTable("default", "t").value()); }

  /// Holds up the next conditional put until `meanwhile` is done.
  void HoldUpCommit(std::function<void()> meanwhile) {
    meanwhile_ = std::move(meanwhile);
    table_.storage->before = [this](std::string_view action, const std::string&) {
      if (action == "commit" && meanwhile_) std::exchange(meanwhile_, nullptr)();
    };
  }

  std::vector<FileInfo> Files() const { return table_.storage->List("s3://bucket", ""); }

  StagedTable table_;
  Warehouse warehouse_{{table_.storage, table_.clock}, "s3://bucket"};
  std::function<void()> meanwhile_;
};

TEST_F(DropTest, CommitThatArrivesAfterTheDropIsTakenBack) {
  table_.AppendUpTo(3);
  HoldUpCommit([&] { Drop(); });
  EXPECT_THAT([&] { table_.Append("b"); }, FailsWith(kConflict, "dropped"));
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(DropTest, CommitThatArrivesInTheNextTableIsTakenBack) {
  for (const Version next_table_version : {0, 3}) {
    table_.AppendUpTo(3);
    HoldUpCommit([&] {
      Drop();
      table_.Create({{"delta.enableInCommitTimestamps", "true"}});
      table_.AppendUpTo(next_table_version);
    });
    EXPECT_THAT([&] { table_.Append("b"); }, FailsWith(kConflict, "dropped"));
    EXPECT_EQ(table_.Open()->Latest()->files().size(), next_table_version);
  }
  table_.Append("c");
  EXPECT_EQ(PathsOf(table_.Open()->Latest()), (Paths{"a1", "a2", "a3", "c"}));
}

TEST_F(DropTest, CommitThatIsMerelySlowStays) {
  HoldUpCommit([&] { table_.clock->now_ms += 10 * kLeaseMs; });
  table_.Append("b");
  EXPECT_EQ(PathsOf(table_.Open()->Latest()), Paths{"b"});
}

TEST_F(DropTest, CheckpointOfADroppedTableStaysOutOfTheNext) {
  table_.AppendUpTo(3);
  const SnapshotPtr dropped = table_.log->Latest();
  Drop();
  table_.Create();
  EXPECT_THAT([&] { WriteCheckpoint(*table_.log, *dropped); }, FailsWith(kNotFound, "dropped"));
  EXPECT_EQ(table_.Open()->Latest()->version(), 0);
}

TEST_F(DropTest, DropThatIsCutShortAnywhereLeavesAWholeTableOrNone) {
  for (int requests = 0;; ++requests) {
    table_.AppendUpTo(11);
    int left = requests;
    table_.storage->before = [&](auto, auto&) {
      if (left-- == 0) throw Error(kStorage, "injected");
    };
    try {
      Drop();
      EXPECT_GT(requests, 5);
      return;
    } catch (const Error&) {
      left = -1;
    }
    if (warehouse_.FindTable("default", "t")) {
      EXPECT_EQ(table_.Open()->Latest()->files().size(), 11);
      continue;
    }
    table_.storage->Put("s3://bucket/other", "x");
    warehouse_.PlanTable("default", "t", std::nullopt);
    EXPECT_EQ(Files().size(), 1);
    table_.Create();
  }
}

TEST(DropOnDisk, LastCommitOfAnotherProcessIsSyncedBeforeItIsTrusted) {
  const StagedTable table({}, "/w/t");
  const auto end = [&] { return EndTable(table.log->folder(), [] { return true; }); };
  ASSERT_TRUE(end());
  table.storage->before = [](std::string_view action, const std::string&) {
    if (action == "create") throw Error(kStorage, "cannot sync");
  };
  EXPECT_THAT(end, FailsWith(kStorage, "cannot sync"));
}

TEST(DropOnDisk, FirstCommitThatIsDroppedAndReplacedHasAnUnknownOutcome) {
  const StagedTable table({}, "/w/t");
  const auto drop = [&] {
    EndTable(table.log->folder(), [] { return true; });
    DeleteEndedTable(table.log->folder(), "/w");
  };
  drop();
  bool is_first = true;
  table.storage->reply = [&](bool created) {
    if (!std::exchange(is_first, false)) return created;
    drop();
    table.Create();
    throw UnknownOutcome("the reply was lost");
  };
  EXPECT_THAT([&] { table.Create(); }, FailsWith(kCommitUnknown, "a later table"));
}

TEST_F(DropTest, DropThatTheFirstReleaseLeftIsCompleted) {
  for (const bool log_is_left : {true, false}) {
    if (log_is_left) table_.AppendUpTo(2);
    table_.Delete(table_.LogPath(0));
    table_.storage->Put(table_.location + "/p=a/rows.parquet", "rows");
    table_.storage->Put(kRecord, R"({"version":1,"state":"dropping"})");
    EXPECT_FALSE(warehouse_.FindTable("default", "t"));
    EXPECT_EQ(warehouse_.FinishDrop("default", "t").value().files, log_is_left ? 3 : 1);
    EXPECT_THAT(Files(), IsEmpty());
  }
}

}  // namespace
}  // namespace silt
