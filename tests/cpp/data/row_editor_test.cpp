#include "data/row_editor.h"

#include <algorithm>
#include <map>
#include <random>

#include "base/format.h"
#include "data/compaction.h"
#include "data/fixture.h"
#include "storage/path.h"

namespace silt {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAreArray;

const Schema kSchema = {Column("id", TypeId::kLong),
                        Column("v", TypeId::kString),
                        Column("p", TypeId::kInteger),
                        {"l", DataType::Array({.id = TypeId::kInteger})}};

BatchReader ChangesOf(const std::vector<size_t>& assigned, const Lines& rows) {
  Schema fields = {Column("row", TypeId::kLong), Column("deleted", TypeId::kBoolean)};
  for (const size_t column : assigned) fields.push_back(kSchema[column]);
  const Batch all = BatchOf(ToArrowSchema(fields), "[" + Join(rows, ",") + "]");
  std::vector<Batch> batches;
  for (int64_t first = 0; first < all->num_rows(); first += 7) {
    batches.push_back(all->Slice(first, 7));
  }
  return Unwrap(arrow::RecordBatchReader::Make(batches, all->schema()));
}

/// Applies random edits to files and to a plain list of rows, and compares the two.
class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : random_(seed),
        table_(kSchema,
               {{"delta.enableDeletionVectors", "true"},
                {"delta.enableChangeDataFeed", (seed & 1) != 0 ? "true" : "false"},
                {"delta.enableRowTracking", (seed & 2) != 0 ? "true" : "false"},
                {"delta.columnMapping.mode", (seed & 4) != 0 ? "id" : "none"}},
               (seed & 8) != 0 ? Lines{"p"} : Lines{}) {
    table_.context.resources.memory_bytes = 16 << 10;  // Several row groups in each file.
    const std::vector<Batch> batches = {NewRows(30), NewRows(30), NewRows(30), NewRows(30)};
    Commit({.added = table_.Write(batches, {.max_file_rows = 50})});
  }

  void Edit() {
    properties().deletion_vectors = Chance(50);
    std::vector<size_t> assigned;
    for (size_t column = 0; column < kSchema.size(); ++column) {
      if (Chance(65)) assigned.push_back(column);
    }
    feed_.clear();
    RowEditor editor(table_.context, assigned);
    for (const AddFile& file : files_) {
      if (Chance(70)) EditFile(editor, file, assigned);
    }
    int64_t made_rows = std::ranges::count_if(
        feed_, [](const std::string& line) { return line.ends_with("update_postimage"); });
    if (Chance(50)) {
      editor.Insert(NewRows(5, /*feeds=*/!feed_.empty()));
      made_rows += 5;
    }
    const FileEdits edits = editor.Finish();
    if (properties().deletion_vectors) {
      for (const AddFile& file : edits.added)
        made_rows -= file.deletion_vector ? 0 : *file.LiveRows();
      EXPECT_EQ(made_rows, 0) << "rows were copied";
    }
    EXPECT_THAT(ReadFeed(edits),
                UnorderedElementsAreArray(properties().change_data_feed ? feed_ : Lines()));
    Commit(edits);
  }

  void Compact() {
    FileEdits edits;
    for (const auto& bin : PlanBins(table_.context.table, files_, 1 << 20)) {
      edits.removed.insert(edits.removed.end(), bin.begin(), bin.end());
      const std::vector<AddFile> added = CompactFiles(table_.context, bin);
      EXPECT_EQ(table_.Read(added), table_.Read(bin));
      edits.added.insert(edits.added.end(), added.begin(), added.end());
    }
    Commit(edits);
  }

 private:
  struct Row {
    Lines values;  ///< JSON, for each column.
    std::string row_id;
    Version version = 0;
  };

  TableProperties& properties() { return table_.context.table.properties; }
  bool Chance(unsigned percent) { return random_() % 100 < percent; }

  std::string RandomValue(size_t column, int64_t id) {
    if (column == 0) return std::to_string(id);
    if (Chance(15)) return "null";
    if (column == 1) return Format("\"v{}\"", random_() % 1000);
    return column == 2 ? std::to_string(random_() % 2) : Format("[{}]", random_() % 10);
  }

  /// As LinesOf prints it.
  static std::string Line(const Row& row) {
    static std::map<std::string, std::string> lists;
    auto [list, is_new] = lists.try_emplace(row.values[3]);
    if (is_new) {
      list->second =
          LinesOf(ReaderOf(BatchOf(ToArrowSchema({kSchema[3]}), "[[" + list->first + "]]")))[0];
    }
    std::string line = Join({row.values[0], row.values[1], row.values[2], list->second}, "|");
    std::erase(line, '"');
    return line;
  }

  Batch NewRows(int count, bool feeds = false) {
    Lines json;
    for (int i = 0; i < count; ++i, ++next_id_) {
      Row& row = rows_[next_id_] = {.version = version_};
      for (size_t column = 0; column < kSchema.size(); ++column) {
        row.values.push_back(RandomValue(column, next_id_));
      }
      json.push_back("[" + Join(row.values, ",") + "]");
      if (feeds) feed_.push_back(Line(row) + "|insert");
    }
    return table_.Rows("[" + Join(json, ",") + "]");
  }

  void EditFile(RowEditor& editor, const AddFile& file, const std::vector<size_t>& assigned) {
    const unsigned touch_percent = std::vector<unsigned>{3, 40, 100}[random_() % 3];
    const unsigned delete_percent = assigned.empty() ? 100 : std::vector{0, 0, 30}[random_() % 3];
    const RowSet gone = ReadDeletedRows(*table_.storage, table_.context.table.location, file);
    Lines changes;
    int64_t deleted = 0;
    uint64_t position = 0;
    for (const std::string& id_text : table_.Read({file}, {.columns = {{0}}})) {
      while (gone.contains(position)) ++position;
      const int64_t id = std::stoll(id_text);
      Lines change = {std::to_string(position++), Chance(delete_percent) ? "true" : "false"};
      if (!Chance(touch_percent)) continue;
      Row& row = rows_.at(id);
      const std::string before = Line(row);
      for (const size_t column : assigned) {
        change.push_back(row.values[column] = RandomValue(column, id));
      }
      changes.push_back("[" + Join(change, ",") + "]");
      row.version = version_;
      if (change[1] == "true") {
        feed_.push_back(before + "|delete");
        rows_.erase(id);
        ++deleted;
      } else {
        feed_.push_back(before + "|update_preimage");
        feed_.push_back(Line(row) + "|update_postimage");
      }
    }
    editor.Edit(file, *ChangesOf(assigned, changes), std::ssize(changes) - deleted, deleted);
  }

  Lines ReadFeed(const FileEdits& edits) const {
    TableDefinition table = table_.context.table;
    table.properties.column_mapping = table.properties.column_mapping == ColumnMapping::kNone
                                          ? ColumnMapping::kNone
                                          : ColumnMapping::kName;
    table.metadata.schema.push_back(Column(std::string(kChangeTypeColumn), TypeId::kString));
    Lines lines;
    for (const CdcFile& file : edits.change_files) {
      EXPECT_THAT(file.path, testing::StartsWith("_change_data/"));
      for (const std::string& line : LinesOf(ReadDataFile(table_.context.runtime, table, file))) {
        lines.push_back(line);
      }
    }
    return lines;
  }

  void Commit(const FileEdits& edits) {
    for (const AddFile& removed : edits.removed) {
      ASSERT_EQ(std::erase_if(files_, [&](const AddFile& f) { return f.path == removed.path; }), 1);
    }
    for (AddFile file : edits.added) {
      if (!file.base_row_id) {
        file.base_row_id = std::exchange(next_row_id_, next_row_id_ + *file.PhysicalRows());
        file.default_row_commit_version = version_;
        // However it was put together, it has the statistics of a file written from its rows.
        EXPECT_EQ(file.stats,
                  table_.Write(Unwrap(table_.Scan({file})->ToRecordBatches()))[0].stats);
      }
      EXPECT_EQ(file.LiveRows(), table_.Read({file}).size());
      files_.push_back(std::move(file));
    }
    ++version_;
    Compare();
  }

  void Compare() {
    const Lines actual = table_.Read(files_, {.tracked = true});
    ASSERT_EQ(actual.size(), rows_.size());
    std::set<int64_t> seen;
    for (const std::string& line : actual) {
      ASSERT_TRUE(seen.insert(std::stoll(line)).second);
      Row& row = rows_.at(std::stoll(line));
      if (!properties().row_tracking) {
        ASSERT_EQ(line, Line(row));
        continue;
      }
      if (row.row_id.empty()) row.row_id = Split(line, '|').at(4);
      ASSERT_EQ(line, Format("{}|{}|{}", Line(row), row.row_id, row.version));
    }
  }

  std::mt19937 random_;
  Fixture table_;
  std::vector<AddFile> files_;
  std::map<int64_t, Row> rows_;
  Lines feed_;
  Version version_ = 0;
  int64_t next_id_ = 0;
  int64_t next_row_id_ = 0;
};

TEST(RowEditor, AgreesWithAModel) {
  for (unsigned seed = 0; seed < 16 && !HasFailure(); ++seed) {
    SCOPED_TRACE(Format("seed {}", seed));
    Simulation simulation(seed);
    for (int step = 0; step < 6; ++step) {
      simulation.Edit();
      if (step % 3 == 2) simulation.Compact();
    }
  }
}

struct Vectors : testing::Test {
  FileEdits Edit(const std::vector<AddFile>& files, const std::vector<size_t>& assigned,
                 const Lines& changes) const {
    RowEditor editor(table.context, assigned);
    const int64_t updated = assigned.empty() ? 0 : std::ssize(changes);
    for (const AddFile& edited : files) {
      editor.Edit(edited, *ChangesOf(assigned, changes), updated, std::ssize(changes) - updated);
    }
    return editor.Finish();
  }

  Fixture table{kSchema, {{"delta.enableDeletionVectors", "true"}}};
  std::string rows = R"([[1, "a", 0, null], [2, "b", 0, null], [3, "c", 0, null]])";
  AddFile file = table.WriteOne(rows);
};

TEST_F(Vectors, NeedNoDataFileAndShareOneFile) {
  const FileEdits deleted = Edit({file, table.WriteOne(rows)}, {}, {"[1, true]"});
  ASSERT_EQ(deleted.added.size(), 2);
  EXPECT_EQ(deleted.added[0].deletion_vector->path_or_inline,
            deleted.added[1].deletion_vector->path_or_inline);
  const FileEdits updated =
      Edit({deleted.added[1]}, {0, 1, 2, 3}, {R"([0, false, 9, "z", 1, null])"});
  EXPECT_EQ(updated.added.at(0).deletion_vector->cardinality, 2);
  const FileEdits emptied = Edit({deleted.added[0]}, {}, {"[0, true]", "[2, true]"});
  EXPECT_EQ(emptied.removed.size(), 1);
  EXPECT_THAT(emptied.added, testing::IsEmpty());
  EXPECT_EQ(table.storage->data_files_read, 0);
  EXPECT_THAT(table.Read(updated.added), ElementsAre("3|c|0|null", "9|z|1|null"));
}

TEST_F(Vectors, TakeAnUnknownRowCountFromTheFooter) {
  file.stats.clear();
  EXPECT_EQ(Edit({file}, {}, {"[1, true]"}).added.at(0).stats,
            R"({"numRecords":3,"tightBounds":false})");
}

TEST_F(Vectors, OffKeepsTheOrderOfRows) {
  table.context.table.properties.deletion_vectors = false;
  const FileEdits edits = Edit({file}, {1}, {R"([1, false, "z"])"});
  ASSERT_EQ(edits.added.size(), 1);
  EXPECT_THAT(table.Read(edits.added), ElementsAre("1|a|0|null", "2|z|0|null", "3|c|0|null"));
}

TEST_F(Vectors, AnyDamageIsNoticed) {
  AddFile marked = Edit({file}, {}, {"[1, true]"}).added.at(0);
  const std::string path = *DeletionVectorPath("s3://bucket/t", *marked.deletion_vector);
  const std::string bytes = table.storage->Read(path);
  const auto read = [&] { table.Read({marked}); };
  for (size_t at = 1; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, bytes.substr(0, at)}) {
      table.storage->Put(path, damaged);
      EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, file.path)) << at;
    }
  }
  table.storage->Put(path, bytes);
  ++marked.deletion_vector->cardinality;
  EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, "the log says 2"));
  table.storage->Delete("s3://bucket/t", {path});
  EXPECT_THAT(read, FailsWith(ErrorKind::kDamaged, "VACUUM"));
}

TEST_F(Vectors, ReadAsTheProtocolsExamples) {
  EXPECT_EQ(DeletionVectorPath("s3://t", {"u", "ab^-aqEH.-t@S}K{vb[*k^"}),
            "s3://t/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
  file.deletion_vector = {"i", "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L", {}, 40, 6};
  EXPECT_TRUE(ReadDeletedRows(*table.storage, "", file) ==
              RowSet::bitmapOfList({3, 4, 7, 11, 18, 29}));
  EXPECT_THAT([&] { table.Read({file}); }, FailsWith(ErrorKind::kDamaged, "no row at position 29"));
}

}  // namespace
}  // namespace silt
