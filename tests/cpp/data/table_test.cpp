#include "silt/table.h"

#include <arrow/compute/api_scalar.h>
#include <arrow/util/key_value_metadata.h>

#include <filesystem>
#include <fstream>

#include "data/fixture.h"
#include "support/temp_folder.h"
#include "txn/transaction.h"

namespace silt {
namespace {

namespace cp = arrow::compute;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

struct TableApi : testing::Test {
  BatchReader Rows(const std::string& json) const { return ReaderOf(BatchOf(schema, json)); }

  void Alter(const std::function<void(Metadata&)>& change) const {
    const auto log = std::make_shared<DeltaLog>(Runtime{OpenStorage()}, folder.path());
    Transaction transaction(log, log->Latest());
    Metadata metadata = transaction.table().metadata;
    change(metadata);
    transaction.UpdateMetadata(metadata);
    transaction.Commit({.name = "CHANGE COLUMN"});
  }

  void RemoveAllFiles() const {
    const auto log = std::make_shared<DeltaLog>(Runtime{OpenStorage()}, folder.path());
    Transaction transaction(log, log->Latest());
    transaction.Remove(transaction.base()->files().GetAll());
    transaction.Commit({.name = "DELETE", .metrics = {{"numRemovedFiles", "1"}, {"ratio", "0.5"}}},
                       {.user_metadata = "tidying"});
  }

  TempFolder folder;
  std::shared_ptr<arrow::Schema> schema =
      arrow::schema({arrow::field("id", arrow::int64(), false), arrow::field("p", arrow::utf8())});
  Table table =
      Table::Create(folder.path(), *schema, {{"p"}, {{"delta.columnMapping.mode", "name"}}});
};

TEST_F(TableApi, AppendsAndTravelsInTime) {
  EXPECT_EQ(table.Append(Rows(R"([[1, "a"], [2, null]])")).version, 1);
  EXPECT_EQ(Table::Open(folder.path()).Append(Unwrap(Rows(R"([[3, "a"]])")->ToTable())).version, 2);
  EXPECT_THAT(LinesOf(table.At(1).Read()), UnorderedElementsAre("1|a", "2|null"));
  EXPECT_THAT(LinesOf(table.Latest().Read({.columns = {{"P", "id"}}})),
              UnorderedElementsAre("a|1", "null|2", "a|3"));
  EXPECT_THAT([&] { table.AsOf({}); }, FailsWith(ErrorKind::kNoSuchVersion));
  EXPECT_THAT([&] { table.Append(Rows(R"([[null, "a"]])")); },
              FailsWith(ErrorKind::kConstraintViolation));
  EXPECT_THAT([&] { Table::Create(folder.path(), *schema); }, FailsWith(ErrorKind::kAlreadyExists));
  EXPECT_THAT([&] { Table::Open(folder.path() + "/none"); }, FailsWith(ErrorKind::kNotFound));
  EXPECT_EQ(table.Latest().version(), 2);
}

TEST_F(TableApi, SkipsFilesOnlyWhereItIsSure) {
  table.Append(Rows(R"([[1, "a"], [20, "b"], [300, null]])"));
  const auto partitions = [&](const cp::Expression& filter) {
    std::string found;
    for (const DataFile& file : table.Latest().Files(filter)) {
      found += file.partition_values.at("p").value_or("-");
    }
    return found;
  };
  const cp::Expression id = cp::field_ref("ID");
  const cp::Expression p = cp::field_ref("p");
  const cp::Expression is_a = cp::call(
      "is_in", {p},
      cp::SetLookupOptions(Unwrap(arrow::json::ArrayFromJSONString(arrow::utf8(), R"(["a"])"))));
  EXPECT_EQ(partitions(cp::less(cp::literal(1), id)), "b-");
  EXPECT_EQ(partitions(cp::or_(cp::is_null(p), cp::equal(id, cp::literal(1)))), "a-");
  EXPECT_EQ(partitions(cp::not_equal(p, cp::literal("a"))), "b");
  EXPECT_EQ(partitions(is_a), "a");
  EXPECT_EQ(partitions(cp::not_(is_a)), "b-");
  EXPECT_EQ(partitions(cp::not_(cp::greater(id, cp::literal(1.5)))), "ab-");
  EXPECT_THAT([&] { partitions(cp::is_null(cp::field_ref("nope"))); },
              FailsWith(ErrorKind::kSchemaMismatch, "nope"));
}

TEST_F(TableApi, ABatchLandsOnceAlsoWhenItRacesItself) {
  const AppendOptions batch{.transaction = {{"job", 7}}};
  const BatchReader rows = Rows(R"([[1, "a"]])");
  const BatchReader overtaken = MakeBatchReader(schema, [&] {
    table.Append(Rows(R"([[1, "a"]])"), batch);
    return NextBatch(*rows);
  });
  EXPECT_EQ(table.Append(overtaken, batch).version, std::nullopt);
  EXPECT_EQ(table.Latest().AppVersion("job"), 7);
  EXPECT_EQ(table.Append(Rows(R"([[2, "a"]])"), {.transaction = {{"job", 8}}}).version, 2);
  EXPECT_THAT(LinesOf(table.Latest().Read()), ElementsAre("1|a", "2|a"));
}

TEST_F(TableApi, RefusesWhatNeedsAnEvaluator) {
  Alter([](Metadata& metadata) {
    metadata.configuration["delta.feature.allowColumnDefaults"] = "supported";
    metadata.schema[1].SetText(kDefaultKey, "'x'");
  });
  const BatchReader ids = ReaderOf(BatchOf(arrow::schema({schema->field(0)}), "[[1]]"));
  EXPECT_THAT([&] { table.Append(ids); }, FailsWith(ErrorKind::kUnsupported, "has a default"));
  EXPECT_EQ(table.Append(Rows(R"([[1, "a"]])")).version, 2);
  Alter([](Metadata& metadata) { metadata.configuration["delta.constraints.small"] = "id < 9"; });
  EXPECT_THAT([&] { table.Append(Rows("[]")); }, FailsWith(ErrorKind::kUnsupported, "'small'"));
  const std::string task = table.Latest().PlanAppend();
  EXPECT_THAT([&] { std::ignore = RunAppend(task, Rows("[]")); },
              FailsWith(ErrorKind::kUnsupported, "Session"));
}

TEST_F(TableApi, WorkersWriteScanAndCompact) {
  const std::string task = table.Latest().PlanAppend();
  const std::string first = RunAppend(task, Rows(R"([[1, "a"], [2, "b"]])"));
  const std::string lost = RunAppend(task, Rows(R"([[3, "a"]])"));
  const std::string retried = RunAppend(task, Rows(R"([[3, "a"]])"));
  EXPECT_THAT([&] { table.CommitAppend({first, lost.substr(0, lost.rfind("{\"add\""))}); },
              FailsWith(ErrorKind::kInvalidInput));
  EXPECT_THAT([&] { table.CommitAppend({task}); }, FailsWith(ErrorKind::kInvalidInput));
  EXPECT_EQ(table.CommitAppend({first, retried, first}).version, 1);

  const std::vector<ScanTask> scans = table.Latest().PlanScan({.columns = {{"id"}}}, 1);
  Lines ids;
  for (const ScanTask& scan : scans) {
    EXPECT_EQ(scan.rows, 1);
    ids.push_back(Join(LinesOf(RunScan(scan.task)), ","));
  }
  EXPECT_THAT(ids, ElementsAre("1", "2", "3"));

  const Lines bins = table.Latest().PlanCompaction();
  ASSERT_EQ(bins.size(), 1);
  table.Append(Rows(R"([[4, "a"]])"));
  EXPECT_EQ(table.CommitCompaction({RunCompaction(bins[0]), RunCompaction(bins[0])}).version, 3);
  EXPECT_THROW(table.CommitCompaction({RunCompaction(bins[0])}), CommitConflict);
  EXPECT_EQ(table.Latest().Files().size(), 3);
  EXPECT_THAT(LinesOf(table.Latest().Read()), UnorderedElementsAre("1|a", "2|b", "3|a", "4|a"));

  Alter([](Metadata& metadata) { metadata.schema[0].name = "key"; });
  EXPECT_THROW(table.CommitAppend({lost}), CommitConflict);
}

TEST_F(TableApi, HistoryEndsAtItsSnapshot) {
  table.Append(Rows(R"([[1, "a"], [2, "a"]])"));
  const TableSnapshot earlier = table.Latest();
  RemoveAllFiles();
  const auto operations = [](const std::vector<CommitRecord>& history) {
    Lines lines;
    for (const CommitRecord& commit : history)
      lines.push_back(std::to_string(commit.version) + " " + commit.operation);
    return lines;
  };
  EXPECT_THAT(operations(table.Latest().History()),
              ElementsAre("2 DELETE", "1 WRITE", "0 CREATE TABLE"));
  EXPECT_THAT(operations(earlier.History(9)), ElementsAre("1 WRITE", "0 CREATE TABLE"));
  EXPECT_THAT(operations(earlier.History(1)), ElementsAre("1 WRITE"));
  EXPECT_THAT(earlier.History(0), IsEmpty());

  const CommitRecord write = earlier.History(1).at(0);
  EXPECT_EQ(write.parameters.at("mode"), "Append");
  EXPECT_EQ(write.metrics.at("numOutputRows"), 2);
  EXPECT_EQ(table.AsOf(write.time).version(), 1);
  const CommitRecord removal = table.Latest().History(1).at(0);
  EXPECT_THAT(removal.metrics, ElementsAre(testing::Pair("numRemovedFiles", 1)));
  EXPECT_EQ(removal.user_metadata, "tidying");
}

TEST_F(TableApi, ReadsTheChangesUpToItsSnapshot) {
  table.SetProperties({{"delta.enableChangeDataFeed", "true"}});
  table.Append(Rows(R"([[1, "a"]])"));
  RemoveAllFiles();
  table.Append(Rows(R"([[2, null]])"));
  const auto changes = [&](Version first, Version last) {
    Lines lines = LinesOf(table.At(last).ReadChanges(first));
    for (std::string& line : lines) line.erase(line.rfind('|'));
    return lines;
  };
  EXPECT_THAT(changes(1, 4), ElementsAre("1|a|insert|2", "1|a|delete|3", "2|null|insert|4"));
  EXPECT_THAT(changes(3, 3), ElementsAre("1|a|delete|3"));
  EXPECT_THAT(changes(1, 1), IsEmpty());
  EXPECT_THAT([&] { changes(0, 4); }, FailsWith(ErrorKind::kInvalidInput, "not recorded"));
  EXPECT_THAT([&] { changes(4, 3); }, FailsWith(ErrorKind::kInvalidInput, "before its start"));
  EXPECT_THAT([&] { changes(-1, 3); }, FailsWith(ErrorKind::kNoSuchVersion));

  const BatchReader outliving = Table::Open(folder.path()).Latest().ReadChanges(4);
  const auto time =
      Unwrap(NextBatch(*outliving)->GetColumnByName("_commit_timestamp")->GetScalar(0));
  EXPECT_EQ(std::chrono::microseconds(static_cast<const arrow::TimestampScalar&>(*time).value),
            table.Latest().History(1).at(0).time.time_since_epoch());
}

TEST_F(TableApi, DeclaresItsSchemaAtEveryDepth) {
  Alter([](Metadata& metadata) {
    metadata.description = "events";
    metadata.schema[0].SetText(kCommentKey, "the key");
    Field inner = Column("x", TypeId::kLong, false);
    inner.SetText(kCommentKey, "inside");
    const DataType list = DataType::Array(DataType::Struct({inner}), false);
    metadata.schema.push_back({"m", DataType::Map({.id = TypeId::kString}, list, false)});
  });
  const auto comment = [](const char* text) {
    return arrow::key_value_metadata({"comment"}, {text});
  };
  const auto element =
      arrow::struct_({arrow::field("x", arrow::int64(), false, comment("inside"))});
  const auto value = arrow::list(arrow::field("element", element, false));
  const arrow::Schema expected(
      {schema->field(0)->WithMetadata(comment("the key")), schema->field(1),
       arrow::field("m", arrow::map(arrow::utf8(), arrow::field("value", value, false)))});
  const TableSnapshot latest = table.Latest();
  EXPECT_EQ(latest.declared_schema()->ToString(true), expected.ToString(true));
  EXPECT_TRUE(latest.declared_schema()->Equals(expected, /*check_metadata=*/true));
  EXPECT_TRUE(latest.schema()->field(0)->nullable());
  EXPECT_EQ(latest.description(), "events");
  EXPECT_EQ(table.At(0).description(), std::nullopt);
}

TEST_F(TableApi, SetsPropertiesAndTheProtocolFollows) {
  EXPECT_EQ(table.SetProperties({{"DELTA.enableDeletionVectors", "TRUE"}, {"team", "x"}}).version,
            1);
  EXPECT_EQ(table.Latest().properties().at("delta.enableDeletionVectors"), "true");
  const TableProtocol protocol = table.Latest().protocol();
  EXPECT_EQ(protocol.reader_version, 3);
  EXPECT_EQ(protocol.writer_version, 7);
  EXPECT_THAT(protocol.features, testing::IsSupersetOf({"columnMapping", "deletionVectors"}));
  EXPECT_THAT(table.At(0).protocol().features, testing::Not(Contains("deletionVectors")));

  for (const char* key : {"delta.appendOnly", "delta.unheardOf", "delta.constraints.small"}) {
    EXPECT_THAT([&] { table.SetProperties({{key, "id < 9"}}); },
                FailsWith(ErrorKind::kInvalidInput, key));
  }
  EXPECT_EQ(table.SetProperties({}).version, std::nullopt);
  EXPECT_EQ(table.UnsetProperties({"absent"}).version, std::nullopt);
  EXPECT_EQ(table.UnsetProperties({"absent", "team"}).version, 2);
  EXPECT_FALSE(table.Latest().properties().contains("team"));
  EXPECT_TRUE(table.Latest().properties().contains("delta.enableDeletionVectors"));
}

TEST_F(TableApi, VacuumTakesOnlyWhatIsAskedFor) {
  table.Append(Rows(R"([[1, "a"]])"));
  const DataFile removed = table.Latest().Files().at(0);
  RemoveAllFiles();
  table.Append(Rows(R"([[2, "a"]])"));
  const std::string stray = folder.path() + "/stray.parquet";
  std::ofstream(stray) << "left by a failed write";

  EXPECT_THAT(table.Vacuum().files, IsEmpty());
  VacuumRequest request{.retention = std::chrono::hours(0), .dry_run = true};
  EXPECT_THAT([&] { table.Vacuum(request); }, FailsWith(ErrorKind::kInvalidInput, "shorter"));
  request.retention_check = false;
  EXPECT_THAT(table.Vacuum(request).files, UnorderedElementsAre(removed.path, stray));
  EXPECT_TRUE(std::filesystem::exists(removed.path));
  EXPECT_EQ(table.Latest().version(), 3);

  request.dry_run = false;
  request.lite = true;
  const VacuumReport report = table.Vacuum(request);
  EXPECT_THAT(report.files, ElementsAre(removed.path));
  EXPECT_EQ(report.size_bytes, removed.size_bytes);
  EXPECT_EQ(report.oldest_readable, 0);
  EXPECT_FALSE(std::filesystem::exists(removed.path));
  EXPECT_TRUE(std::filesystem::exists(stray));
  EXPECT_EQ(table.Latest().History(1).at(0).operation, "VACUUM END");
  EXPECT_THAT(LinesOf(table.Latest().Read()), ElementsAre("2|a"));
}

}  // namespace
}  // namespace silt
