#include "sql/parser.h"

#include <arrow/scalar.h>

#include "base/format.h"
#include "sql/statement_parser.h"
#include "sql/syntax.h"
#include "sql/translator.h"

namespace silt {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kSchemaWords = "SCHEMA DATABASE NAMESPACE";

Query PassOn(Cursor& in, Cursor statement) {
  in.TakeRest();
  return {Translate(statement, Fragment::kQuery)};
}

/// Passes WITH and its named queries, if they come next.
Cursor TakeWith(Cursor& in) {
  const Cursor start = in;
  if (in.Accept("WITH")) {
    do {
      TakeUntil(in, "AS");
      in.Expect("AS");
      if (!in.Accept("NOT MATERIALIZED")) in.Accept("MATERIALIZED");
      in.TakeBracket();
    } while (in.Accept(","));
  }
  return start.Until(in);
}

void RequireQuery(Cursor in) {
  TakeWith(in);
  if (!in.SeesQuery()) in.FailExpecting("a query");
}

/// A string, a number or a word, as text.
std::string TakeSetting(Cursor& in) {
  if (in.SeesString()) return in.TakeString("a value");
  if (in.Peek().value != nullptr && in.Peek().value->is_valid) return in.Take().value->ToString();
  if (in.Peek().IsAny("TRUE FALSE")) return ToLower(in.Take().text);
  if (in.Peek().is_name()) return in.TakeName("a value");
  const std::string sign = in.Accept("-") ? "-" : "";
  if (in.Peek().kind != Kind::kNumber) in.FailExpecting("a value");
  return sign + std::string(in.Take().text);
}

Statement ParseCreate(Cursor& in, const Cursor& statement) {
  const bool replace = in.Accept("OR REPLACE");
  if (in.Accept("TABLE") || in.Accept("EXTERNAL TABLE")) {
    return ParseCreateTable(in,
                            replace ? CreateTable::Mode::kOrReplace : CreateTable::Mode::kCreate);
  }
  if (!replace && in.AcceptAny(kSchemaWords)) {
    const bool if_not_exists = in.Accept("IF NOT EXISTS");
    CreateSchema create{in.TakeName("a schema name"), if_not_exists};
    if (in.Peek().IsAny("LOCATION COMMENT WITH")) {
      in.Fail("a schema is a folder of the warehouse, and has only a name");
    }
    return create;
  }
  if (in.AcceptAny("TEMP TEMPORARY")) {
    Cursor rest = in;
    if (in.Sees("FUNCTION")) TakeUntil(rest, "RETURNS RETURN AS");
    if (rest.Peek().IsAny("RETURNS RETURN")) {
      rest.Fail("functions with RETURN are not supported",
                "Write CREATE TEMPORARY FUNCTION f(x) AS x * 2");
    }
    if (in.Peek().IsAny("VIEW MACRO FUNCTION")) return PassOn(in, statement);
    in.Fail("only views and macros can be temporary", "Use CREATE TEMPORARY VIEW or CREATE TABLE");
  }
  if (in.Peek().IsAny("VIEW MACRO FUNCTION")) {
    in.Fail("the warehouse stores only tables",
            Format("Use CREATE TEMPORARY {}", ToUpper(in.Peek().text)));
  }
  if (in.Peek().IsAny("INDEX UNIQUE")) in.Fail("Delta tables have no indexes", "Use CLUSTER BY");
  in.FailExpecting("TABLE, SCHEMA or TEMPORARY VIEW");
}

Statement ParseDrop(Cursor& in, const Cursor& statement) {
  if (in.Peek().IsAny("VIEW MACRO FUNCTION")) return PassOn(in, statement);
  if (in.Accept("TEMPORARY") || in.Accept("TEMP")) return ParseDropVariable(in, statement);
  const bool is_table = in.Accept("TABLE");
  if (!is_table && !in.AcceptAny(kSchemaWords)) in.FailExpecting("TABLE, SCHEMA or VIEW");
  const bool if_exists = in.Accept("IF EXISTS");
  if (is_table) return DropTable{TakeTable(in), if_exists};
  DropSchema drop{in.TakeName("a schema name"), if_exists, in.Accept("CASCADE")};
  if (!drop.cascade) in.Accept("RESTRICT");
  return drop;
}

Statement ParseShow(Cursor& in) {
  if (in.AcceptAny("SCHEMAS DATABASES NAMESPACES")) return ShowSchemas{};
  if (in.Accept("TABLES")) {
    ShowTables show;
    if (in.AcceptAny("FROM IN")) show.schema = in.TakeName("a schema name");
    if (in.Accept("LIKE") || in.SeesString()) show.like = in.TakeString("a pattern");
    return show;
  }
  if (in.Accept("COLUMNS IN") || in.Accept("COLUMNS FROM")) return Describe{TakeTable(in)};
  if (in.Accept("CREATE TABLE")) return ShowCreateTable{TakeTable(in)};
  if (in.Accept("PARTITIONS")) {
    ShowPartitions show{TakeTable(in)};
    if (in.Accept("PARTITION")) show.partitions = TakePartitions(in);
    return show;
  }
  if (!in.Accept("TBLPROPERTIES")) {
    in.FailExpecting("TABLES, SCHEMAS, COLUMNS IN, CREATE TABLE, PARTITIONS or TBLPROPERTIES");
  }
  ShowProperties show{TakeTable(in)};
  if (in.Accept("(")) {
    show.key = TakePropertyKey(in);
    in.Expect(")");
  }
  return show;
}

Statement ParseDescribe(Cursor& in) {
  if (!in.Sees("TABLE") &&
      (in.SeesQuery() || (in.Peek(1).kind != Kind::kEnd && in.Accept("QUERY")))) {
    const SqlText query = TakeQuery(in);
    return Query{{"DESCRIBE " + query.engine, "DESCRIBE " + query.written}};
  }
  // A table may be called history.
  const auto accept = [&](std::string_view words) {
    return in.Peek(1).kind != Kind::kEnd && !in.Peek(1).Is(".") && in.AcceptAny(words);
  };
  Describe describe;
  if (accept("DETAIL")) {
    describe.what = Describe::What::kDetail;
  } else if (accept("HISTORY")) {
    describe.what = Describe::What::kHistory;
  } else if (accept("STORAGE")) {
    describe.what = Describe::What::kStorage;
  }
  accept("TABLE");
  if (in.Peek().IsAny("EXTENDED FORMATTED") && in.Peek(1).is_name()) {
    in.Fail("DESCRIBE EXTENDED is not supported", "Use DESCRIBE and DESCRIBE DETAIL");
  }
  describe.table = TakeTable(in);
  if (describe.what == Describe::What::kColumns) describe.as_of = AcceptTimeTravel(in);
  if (describe.what == Describe::What::kHistory && in.Accept("LIMIT")) {
    if (in.Sees("-")) in.Fail("the limit cannot be negative");
    describe.limit = in.TakeInteger("the limit");
  }
  return describe;
}

AlterTable ParseComment(Cursor& in) {
  const bool on_column = in.Accept("ON COLUMN");
  if (!on_column) in.Expect("ON TABLE");
  const Cursor start = in;
  AlterTable alter{.change = AlterTable::SetComment()};
  std::string column;
  if (on_column) {
    Cursor last = in;
    for (in.TakeName("a table name"); in.Sees("."); in.TakeName("a name")) {
      last = in;
      in.Take();
    }
    Cursor table = start.Until(last);
    alter.table = TakeTable(table);
    column = in.Previous().name();
  } else {
    alter.table = TakeTable(in);
  }
  in.Expect("IS");
  std::optional<std::string> comment;
  if (!in.Accept("NULL")) comment = in.TakeString("a comment");
  alter.change = AlterTable::SetComment{comment};
  if (on_column) {
    alter.change = AlterTable::AlterColumn{.column = {column}, .comment = comment.value_or("")};
  }
  return alter;
}

TableName TakeTableAfterOptionalWord(Cursor& in) {
  in.Accept("TABLE");
  return TakeTable(in);
}

Restore ParseRestore(Cursor& in) {
  Restore restore{TakeTableAfterOptionalWord(in)};
  in.Accept("TO");
  const auto as_of = AcceptTimeTravel(in);
  if (!as_of) in.FailExpecting("VERSION AS OF or TIMESTAMP AS OF");
  restore.as_of = *as_of;
  restore.dry_run = in.Accept("DRY RUN");
  return restore;
}

Revert ParseRevert(Cursor& in) {
  Revert revert{TakeTableAfterOptionalWord(in)};
  if (in.Sees("TO")) in.Fail("REVERT undoes one commit", "To go back to a version, use RESTORE");
  in.Expect("VERSION");
  in.Accept("AS OF");
  revert.version = in.TakeInteger("the version");
  revert.dry_run = in.Accept("DRY RUN");
  return revert;
}

double TakeHours(Cursor& in) {
  const Cursor start = in;
  const std::string text = TakeSetting(in);
  const auto amount = ParseNumber<double>(text);
  // Also keeps out NaN, and times that would overflow as milliseconds.
  if (!amount || !(*amount >= 0 && *amount <= 1e9)) {
    start.FailExpecting("a number of hours from 0 to 1000000000");
  }
  if (in.AcceptAny("DAYS DAY")) return *amount * 24;
  if (!in.Accept("HOUR")) in.Expect("HOURS");
  return *amount;
}

Vacuum ParseVacuum(Cursor& in) {
  Vacuum vacuum{TakeTableAfterOptionalWord(in)};
  for (bool has_mode = false;;) {
    if (!has_mode && in.AcceptAny("LITE FULL")) {
      has_mode = true;
      vacuum.lite = in.Previous().Is("LITE");
    } else if (!vacuum.retain_hours && in.Accept("RETAIN")) {
      vacuum.retain_hours = TakeHours(in);
    } else if (in.Accept("DRY RUN")) {
      vacuum.dry_run = true;
    } else if (in.Sees("USING INVENTORY")) {
      in.Fail("USING INVENTORY is not supported", "VACUUM ... LITE also avoids the listing");
    } else {
      return vacuum;
    }
  }
}

Optimize ParseOptimize(Cursor& in) {
  Optimize optimize{TakeTableAfterOptionalWord(in), in.Accept("FULL")};
  if (in.Accept("WHERE")) {
    optimize.condition = Translate(TakeUntil(in, "ZORDER ,"), Fragment::kExpression);
  }
  if (in.Accept("ZORDER BY")) optimize.zorder_by = TakePaths(in);
  return optimize;
}

Optimize ParseReorg(Cursor& in) {
  Optimize optimize{.table = TakeTableAfterOptionalWord(in), .purge = true};
  if (in.Accept("WHERE")) {
    optimize.condition = Translate(TakeUntil(in, "APPLY ,"), Fragment::kExpression);
  }
  if (in.Sees("APPLY ( UPGRADE")) in.Fail("Iceberg compatibility is not supported");
  if (!in.Accept("APPLY ( PURGE )")) in.FailExpecting("APPLY (PURGE)");
  return optimize;
}

ConvertToDelta ParseConvert(Cursor& in) {
  in.Expect("TO DELTA");
  ConvertToDelta convert;
  if (in.Accept("PARQUET .")) {
    convert.path = in.TakeName("a path");
  } else if (in.SeesString()) {
    convert.path = in.TakeString("a path");
  } else {
    in.FailExpecting("parquet.`path`");
  }
  convert.statistics = !in.Accept("NO STATISTICS");
  if (in.Accept("PARTITIONED BY")) {
    Cursor list = in.TakeBracket();
    do {
      convert.partition_by.push_back({list.TakeName("a column name"), TakeType(list)});
    } while (list.Accept(","));
    list.ExpectEnd();
  }
  if (in.Accept("NO STATISTICS")) convert.statistics = false;
  return convert;
}

Statement ParseSet(Cursor& in, const Cursor& statement, bool reset) {
  if (in.Peek().IsAny("VAR VARIABLE") && (in.Peek(1).is_name() || in.Peek(1).Is("("))) {
    return reset ? PassOn(in, statement) : ParseSetVariables(in, statement);
  }
  SetOption option{.reset = reset};
  if (in.at_end()) return option;
  const bool is_zone = in.Accept("TIME ZONE");
  option.key = is_zone ? "timezone" : ToLower(TakePropertyKey(in));
  if (reset || in.at_end()) return option;
  if (!in.AcceptAny("= TO") && !is_zone) in.Expect("=");
  if (is_zone && in.AcceptAny("LOCAL DEFAULT")) {
    option.reset = true;
  } else if (in.SeesString() || in.Peek(1).kind == Kind::kEnd) {
    option.value = TakeSetting(in);
  } else {
    option.value = in.TakeRest().text();
  }
  return option;
}

Query ParseExplain(Cursor& in, const Cursor& statement) {
  const bool is_plain = in.AcceptAny("EXTENDED FORMATTED");
  if (!is_plain && !in.AcceptAny("ANALYZE ANALYSE") && in.Sees("(") && !in.SeesQuery()) in.Skip();
  Cursor body = in;
  TakeWith(body);
  if (!body.SeesQuery()) body.Fail("only a query can be explained");
  if (!is_plain) return PassOn(in, statement);
  return {{"EXPLAIN " + TakeQuery(in).engine, std::string(statement.text())}};
}

Query ParseCopyTo(Cursor& in, const Cursor& statement) {
  if (in.Sees("(")) RequireQuery(Cursor(in).TakeBracket());
  TakeUntil(in, "TO FROM");
  if (!in.Sees("TO")) {
    in.Fail("COPY only writes files", "Load them with COPY INTO t FROM 'path' FILEFORMAT = CSV");
  }
  return PassOn(in, statement);
}

TransactionControl ParseTransactionControl(Cursor& in) {
  using Action = TransactionControl::Action;
  const Token& word = in.Take();
  const Action action = word.IsAny("BEGIN START")  ? Action::kBegin
                        : word.IsAny("COMMIT END") ? Action::kCommit
                                                   : Action::kRollback;
  in.AcceptAny("TRANSACTION WORK");
  if (action == Action::kRollback && in.Sees("TO")) in.Fail("there are no savepoints");
  if (action == Action::kBegin && in.Sees("ISOLATION")) {
    in.Fail("the isolation level belongs to the table", "Set its 'delta.isolationLevel'");
  }
  if (action == Action::kBegin && !in.at_end()) {
    in.Fail("BEGIN stands alone", "Write BEGIN; then the statements, and then COMMIT;");
  }
  return {action};
}

Statement ParseChange(Cursor& in, const Cursor& with) {
  const std::string names = with.at_end() ? "" : Translate(with, Fragment::kQuery).engine;
  in.set_named_queries(names);
  if (in.Accept("INSERT")) return ParseInsert(in, with);
  if (in.Accept("MERGE")) return ParseMerge(in, with);
  if (in.Accept("UPDATE")) return ParseUpdate(in);
  in.Expect("DELETE");
  return ParseDelete(in);
}

[[noreturn]] void RefuseStatement(const Cursor& in) {
  if (in.Peek().IsAny("SAVEPOINT RELEASE")) in.Fail("there are no savepoints");
  if (in.Peek().IsAny("ANALYZE ATTACH CACHE CALL CHECKPOINT DETACH EXECUTE EXPORT GENERATE GRANT "
                      "IMPORT INSTALL LOAD MSCK PRAGMA PREPARE REFRESH REVOKE UNCACHE")) {
    in.Fail(Format("{} is not supported", ToUpper(in.Peek().text)));
  }
  in.FailExpecting("a statement");
}

Statement Parse(Cursor& in) {
  const Cursor statement = in;
  const Cursor with = TakeWith(in);
  if (in.SeesQuery()) return PassOn(in, statement);
  if (in.Peek().IsAny("INSERT MERGE UPDATE DELETE")) return ParseChange(in, with);
  if (!with.at_end()) in.FailExpecting("a query, INSERT, UPDATE, DELETE or MERGE after WITH");
  if (in.Accept("DECLARE")) return ParseDeclare(in, statement);
  if (in.Accept("COPY INTO")) return ParseCopyInto(in);
  if (in.Accept("COPY")) return ParseCopyTo(in, statement);
  if (in.Accept("TRUNCATE")) return Truncate{TakeTableAfterOptionalWord(in)};
  if (in.Accept("CREATE")) return ParseCreate(in, statement);
  if (in.Accept("REPLACE TABLE")) return ParseCreateTable(in, CreateTable::Mode::kReplace);
  if (in.Accept("ALTER")) return ParseAlterTable(in);
  if (in.Accept("COMMENT")) return ParseComment(in);
  if (in.Accept("DROP")) return ParseDrop(in, statement);
  if (in.Accept("SHOW")) return ParseShow(in);
  if (in.AcceptAny("DESCRIBE DESC")) return ParseDescribe(in);
  if (in.Accept("EXPLAIN")) return ParseExplain(in, statement);
  if (in.Accept("SUMMARIZE")) return PassOn(in, statement);
  if (in.Accept("RESTORE")) return ParseRestore(in);
  if (in.Accept("REVERT")) return ParseRevert(in);
  if (in.Accept("VACUUM")) return ParseVacuum(in);
  if (in.Accept("OPTIMIZE")) return ParseOptimize(in);
  if (in.Accept("REORG")) return ParseReorg(in);
  if (in.Accept("CONVERT")) return ParseConvert(in);
  if (in.Accept("VERIFY")) return Verify{TakeTableAfterOptionalWord(in), in.Accept("FULL")};
  if (in.Accept("FSCK REPAIR")) return Repair{TakeTableAfterOptionalWord(in), in.Accept("DRY RUN")};
  if (in.AcceptAny("SET RESET")) return ParseSet(in, statement, in.Previous().Is("RESET"));
  if (in.Peek().IsAny("BEGIN START COMMIT END ROLLBACK ABORT")) return ParseTransactionControl(in);
  if (!in.Accept("USE")) RefuseStatement(in);
  if (in.Peek(1).is_name()) in.AcceptAny(kSchemaWords);
  return UseSchema{in.TakeName("a schema name")};
}

}  // namespace

TableName TakeTable(Cursor& in) {
  const Cursor start = in;
  if (in.SeesString() && in.Peek().kind != Kind::kDoubleQuoted) {
    TableName table{.name = in.TakeString("a path"), .is_path = true};
    if (table.name.empty()) start.Fail("a path cannot be empty");
    return table;
  }
  const ColumnPath parts = in.TakePath("a table name");
  if (parts.size() == 1) return {.name = parts[0]};
  if (parts.size() > 2) start.Fail("a table is named as name, schema.name or delta.`path`");
  if (EqualsIgnoreCase(parts[0], "delta")) return {.name = parts[1], .is_path = true};
  return {.schema = parts[0], .name = parts[1]};
}

std::optional<AsOf> AcceptTimeTravel(Cursor& in) {
  const auto is_timestamp = AcceptAsOf(in);
  if (!is_timestamp) return std::nullopt;
  return AsOf{*is_timestamp, Translate(TakeValue(in), Fragment::kConstant)};
}

std::string TakePropertyKey(Cursor& in) {
  if (!in.SeesString()) return Join(in.TakePath("a key"), ".");
  // One token only: in ('key' 'value') the strings are not joined.
  const Cursor start = in;
  in.Take();
  return start.Until(in).TakeString("a key");
}

StringMap TakeProperties(Cursor& in, bool lower_case_keys) {
  StringMap properties;
  Cursor list = in.TakeBracket();
  do {
    const Cursor start = list;
    std::string key = TakePropertyKey(list);
    if (lower_case_keys) key = ToLower(key);
    list.Accept("=");
    if (!properties.emplace(key, TakeSetting(list)).second) {
      start.Fail(Format("the key '{}' is given twice", key));
    }
  } while (list.Accept(","));
  list.ExpectEnd();
  return properties;
}

std::vector<ColumnPath> TakePaths(Cursor& in) {
  const bool bracketed = in.Accept("(");
  std::vector<ColumnPath> paths;
  do {
    paths.push_back(in.TakePath("a column name"));
  } while (in.Accept(","));
  if (bracketed) in.Expect(")");
  return paths;
}

SqlText TakeQuery(Cursor& in) {
  RequireQuery(in);
  return Translate(in.TakeRest(), Fragment::kQuery);
}

Statement ParseStatement(std::string_view text, const Parameters& parameters,
                         bool is_spark_dialect) {
  const TokenList tokens(text, is_spark_dialect ? Dialect::kSpark : Dialect::kUser, parameters);
  Cursor in(tokens);
  Statement statement = Parse(in);
  in.ExpectEnd();
  return statement;
}

TableName ParseTableName(std::string_view text) {
  const TokenList tokens(text, Dialect::kUser);
  Cursor in(tokens);
  TableName table = TakeTable(in);
  in.ExpectEnd();
  return table;
}

}  // namespace silt
