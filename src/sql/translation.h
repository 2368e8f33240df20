#pragma once

#include <string>
#include <string_view>

#include "sql/translator.h"

namespace silt {

/// Translates the tokens of one bracket level. translate_calls.cpp has the calls that have a
/// grammar of their own, and translator.cpp the rest.
class Translator {
 public:
  Translator(Cursor in, Fragment fragment, std::string& out);
  void Run();

 private:
  void CopyGap();
  /// Writes `text` so that it cannot fuse with what came before.
  void Emit(std::string_view text);
  void Nest(Cursor tokens, Fragment fragment);
  void Nest(Cursor tokens);
  /// Emits name(...), with a comma between the arguments.
  void EmitCall(std::string_view name, const std::vector<Cursor>& arguments);

  void Bracket(bool at_relation);
  void Step(bool at_relation);
  void Name(bool at_relation);
  void Parameter();
  void Number();
  void LooseOperator(size_t rank);
  void Symbol();
  void Word();
  bool WordOperator();
  bool VariantPath();
  bool FieldsOfField();
  bool Join();
  bool Grouping();
  bool Distribution();
  bool TimeTravel();
  bool Literal();
  bool FileRelation();
  bool InformationSchema();
  bool Values(bool as_relation);

  bool Call();
  void Cast(std::string_view word, Cursor value, const DataType& type);
  bool Cast();
  bool CastFunction();
  bool Struct();
  bool TypedCall();
  bool Trim();
  bool Substring();
  bool Aggregate();
  bool CountOfCell();
  bool TableFunction();

  Cursor in_;
  std::string& out_;
  bool constant_;
  bool in_query_;
  bool in_from_;
  bool in_select_ = false;
  bool in_pivot_ = false;
  bool at_relation_;
  bool at_query_;
  /// In DuckDB's [a:b], {a: b} and lambda a: b.
  bool keeps_colons_ = false;
  size_t last_rank_;
};

}  // namespace silt
