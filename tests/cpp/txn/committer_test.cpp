#include <gmock/gmock.h>

#include "base/format.h"
#include "log/history.h"
#include "txn/transaction.h"

#include "support/staged_table.h"

namespace silt {
namespace {

/// As a catalog does: it ratifies commits that lie elsewhere, and moves them into the log later.
class StagingCommitter final : public Committer {
 public:
  bool Publish(const LogFolder& folder, Version version, std::string_view text,
               const std::function<void()>& /*confirm*/) override {
    if (version != next_) return false;
    const std::string path = Format("{}/_staged_commits/{}.json", folder.path(), next_++);
    folder.storage().Put(path, text);
    tail_[version] = folder.storage().Stat(path).value();
    return true;
  }
  bool has_tail() const override { return true; }
  std::map<Version, FileInfo> Tail(const LogFolder& /*folder*/) override { return tail_; }

  void MoveTailIntoLog(const LogFolder& folder) {
    for (const auto& [version, file] : std::exchange(tail_, {})) {
      folder.storage().Put(folder.CommitPath(version), folder.storage().Read(file.path));
    }
  }

 private:
  Version next_ = 1;
  std::map<Version, FileInfo> tail_;
};

TEST(Committer, CommitsInItsTailAreReadAndRacedAgainst) {
  for (const char* location : {"s3://bucket/t", "/disk/t"}) {
    const StagedTable table({{"delta.checkpointInterval", "2"}}, location);
    const auto committer = std::make_shared<StagingCommitter>();
    const auto open = [&] {
      return std::make_shared<DeltaLog>(table.log->runtime(), location, 1, committer);
    };
    const auto log = open();
    Transaction first(log, log->Latest());
    Transaction second(open(), log->Latest());
    first.Add({FileNamed("a1")});
    second.Add({FileNamed("a2")});
    EXPECT_EQ(first.Commit({"WRITE"}).snapshot->version(), 1);
    EXPECT_EQ(second.Commit({"WRITE"}).snapshot->version(), 2);

    EXPECT_EQ(PathsOf(log->Latest()), Paths({"a1", "a2"}));
    EXPECT_EQ(PathsOf(open()->At(1)), Paths({"a1"}));
    EXPECT_EQ(ReadHistory(*log, std::nullopt).size(), 3);
    EXPECT_EQ(table.Open()->Latest()->version(), 0);
    committer->MoveTailIntoLog(log->folder());
    EXPECT_EQ(PathsOf(table.Open()->Latest()), Paths({"a1", "a2"}));
    EXPECT_EQ(log->Latest()->version(), 2);
  }
}

}  // namespace
}  // namespace silt
