// DECLARE, SET VAR and DROP TEMPORARY VARIABLE. A variable is one of DuckDB's, and a second one
// beside it holds its default, and with that its type.

#include "base/format.h"
#include "engine/quote.h"
#include "sql/statement_parser.h"
#include "sql/syntax.h"
#include "sql/translator.h"

namespace silt {
namespace {

std::string TakeVariable(Cursor& in) {
  in.Accept("SYSTEM .");
  in.Accept("SESSION .");
  return in.TakeName("a variable's name");
}

std::vector<std::string> TakeVariables(Cursor& in) {
  std::vector<std::string> names;
  do {
    names.push_back(TakeVariable(in));
  } while (in.Accept(","));
  return names;
}

std::string Set(const std::string& name, const std::string& value) {
  return Format("SET VARIABLE {} = {};", QuoteName(name), value);
}

/// `job` is what the rule "variable" does with `value`.
std::string Checked(std::string_view job, const std::string& name, const std::string& value) {
  return Format("silt_typed('variable', '{}', {}, {})", job, QuoteString(name), value);
}

std::string Get(const std::string& name) { return "getvariable(" + QuoteString(name) + ")"; }

}  // namespace

Query ParseDeclare(Cursor& in, const Cursor& statement) {
  const bool replaces = in.Accept("OR REPLACE");
  if (in.Peek(1).is_name() && !in.Peek(1).Is("DEFAULT")) in.AcceptAny("VAR VARIABLE");
  const std::vector<std::string> names = TakeVariables(in);
  const std::optional<DataType> type = AcceptType(in);
  std::string value = "NULL";
  if (in.AcceptAny("DEFAULT =")) {
    value = Translate(in.TakeRest(), Fragment::kConstant).engine;
  } else if (!type) {
    in.FailExpecting("a type or DEFAULT");
  }
  if (type)
    value = Format("silt_typed('cast_like', {}, CAST(NULL AS {}))", value, QuoteType(*type));
  std::string text;
  for (const std::string& name : names) {
    text += Set(name, replaces ? value : Checked("declare", name, value));
    text += Set(name + kVariableDefault, Get(name));
  }
  return {{text, std::string(statement.text())}};
}

Query ParseSetVariables(Cursor& in, const Cursor& statement) {
  // DuckDB's SET VARIABLE needs no DECLARE.
  const std::string_view job = in.Take().Is("VAR") ? "set" : "set or make";
  std::vector<std::string> names;
  std::string row;
  if (in.Sees("(")) {
    Cursor list = in.TakeBracket();
    names = TakeVariables(list);
    list.ExpectEnd();
    in.Expect("=");
    std::vector<std::string> columns(names.size());
    for (size_t i = 0; i < names.size(); ++i) columns[i] = Format("c{}", i);
    row = Format("(SELECT struct_pack(*COLUMNS(*)) FROM ({}) AS __silt$row({}))",
                 Translate(in.TakeBracket(), Fragment::kQuery).engine, Join(columns, ", "));
  } else {
    do {
      names.push_back(TakeVariable(in));
      if (!in.AcceptAny("= TO")) in.Expect("=");
      const Cursor value = TakeUntil(in, ",");
      row += Format("{}c{} := {}", row.empty() ? "struct_pack(" : ", ", names.size() - 1,
                    value.text().size() == 7 && value.Sees("DEFAULT")
                        ? Get(names.back() + kVariableDefault)
                        : Translate(value, Fragment::kConstant).engine);
    } while (in.Accept(","));
    row += ")";
  }
  // All values are computed before any variable changes.
  const std::string values = "__silt$values";
  std::string text = Set(values, row);
  for (size_t i = 0; i < names.size(); ++i) {
    text += Set(names[i], Checked(job, names[i], Format("{}.c{}", Get(values), i)));
  }
  return {{text + "RESET VARIABLE " + values, std::string(statement.text())}};
}

Query ParseDropVariable(Cursor& in, const Cursor& statement) {
  if (!in.Accept("VAR")) in.Expect("VARIABLE");
  const bool if_exists = in.Accept("IF EXISTS");
  const std::string name = TakeVariable(in);
  return {{Format("{}RESET VARIABLE {}; RESET VARIABLE {}",
                  if_exists ? "" : Set(name, Checked("set", name, "NULL")), QuoteName(name),
                  QuoteName(name + kVariableDefault)),
           std::string(statement.text())}};
}

}  // namespace silt
