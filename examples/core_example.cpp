// Without SQL: appends to a table, travels in time, lists files, and reads the history and changes.
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <silt/table.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

std::shared_ptr<arrow::Table> Orders(const std::vector<int64_t>& ids) {
  arrow::Int64Builder builder;
  builder.AppendValues(ids).Warn();
  return arrow::Table::Make(arrow::schema({arrow::field("id", arrow::int64())}),
                            {builder.Finish().ValueOrDie()});
}

void PrintRowCount(const silt::TableSnapshot& snapshot) {
  const auto rows = snapshot.Read()->ToTable().ValueOrDie();
  std::printf("version %ld has %ld rows\n", snapshot.version(), rows->num_rows());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: core_example FOLDER\n", stderr);
    return 2;
  }
  const auto first = Orders({1, 2, 3});
  const auto table = silt::Table::Create(std::string(argv[1]) + "/orders", *first->schema(),
                                         {.properties = {{"delta.enableChangeDataFeed", "true"}}});
  table.Append(first);
  table.Append(Orders({101, 102}));

  PrintRowCount(table.Latest());
  PrintRowCount(table.At(1));

  namespace cp = arrow::compute;
  for (const auto& file :
       table.Latest().Files(cp::greater(cp::field_ref("id"), cp::literal(100)))) {
    std::printf("id > 100 may be in %s\n", file.path.c_str());
  }

  for (const silt::CommitRecord& commit : table.Latest().History(2)) {
    std::printf("version %ld: %s of %ld rows\n", commit.version, commit.operation.c_str(),
                commit.metrics.at("numOutputRows"));
  }
  const auto changes = table.Latest().ReadChanges(2)->ToTable().ValueOrDie();
  std::printf("%ld rows changed since version 1\n", changes->num_rows());
  std::printf("VACUUM would free %ld bytes\n", table.Vacuum({.dry_run = true}).size_bytes);
} catch (const silt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
