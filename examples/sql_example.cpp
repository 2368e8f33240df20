// Changes a table with SQL in a transaction, and queries it before and after.
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <silt/session.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: sql_example FOLDER\n", stderr);
    return 2;
  }
  silt::Session session({.warehouse = argv[1]});
  session.Execute("CREATE TABLE stock (item STRING, units BIGINT) USING DELTA");
  session.Execute("INSERT INTO stock VALUES ('bolt', 40), ('nut', 25)");
  const silt::Result commit = session.Transact([&] {
    session.Execute("UPDATE stock SET units = units - 10 WHERE item = ?",
                    {.positional = {arrow::MakeScalar("bolt")}});
    session.Execute("UPDATE stock SET units = units + 1 WHERE item = 'nut'");
  });
  std::printf("both updates are version %ld\n", commit.version.value());

  const silt::Result result = session.Execute(
      "SELECT (SELECT max(units) FROM stock VERSION AS OF 1) AS earlier, max(units) AS latest "
      "FROM stock");
  std::puts(result.rows->ToTable().ValueOrDie()->ToString().c_str());
} catch (const silt::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
