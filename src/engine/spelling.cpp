#include "engine/spelling.h"

#include <algorithm>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/parser/parser.hpp>

#include "base/names.h"
#include "base/text.h"
#include "engine/messages.h"
#include "engine/quote.h"

namespace silt {
namespace {

bool IsAscii(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; });
}

/// A name in a query that is not all ASCII.
struct Name {
  size_t start;
  size_t size;
  std::string text;
  bool is_alias;
};

std::vector<Name> NamesIn(const std::string& query) {
  std::vector<Name> names;
  size_t previous = 0;
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(query)) {
    const std::string_view before = Trim({&query[previous], token.start - previous});
    previous = token.start;
    if (token.type != duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_IDENTIFIER) continue;
    Name name{.start = token.start, .is_alias = EqualsIgnoreCase(before, "AS")};
    size_t end = token.start;
    if (query[end] == '"') {
      // A single quote ends it, and a double one stands for one.
      for (++end; end < query.size(); ++end) {
        const bool is_quote = query[end] == '"';
        if (is_quote) ++end;
        if (is_quote && query[end] != '"') break;
        name.text += query[end];
      }
    } else {
      const auto is_word = [](unsigned char c) {
        return c >= 0x80 || std::isalnum(c) != 0 || c == '_' || c == '$';
      };
      while (is_word(query[end])) name.text += query[end++];
    }
    name.size = end - token.start;
    if (!IsAscii(name.text)) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

bool Speller::Respell(std::string& query, const duckdb::ErrorData& error,
                      const std::set<std::string>& columns) {
  if (error.Type() != duckdb::ExceptionType::BINDER || IsAscii(query)) return false;
  const std::string& message = error.RawMessage();
  const std::string complaint = ToLower(message.substr(0, message.find('\n')));
  const std::vector<Name> names = NamesIn(query);

  // Beside the tables' names: the query's own, and those that DuckDB suggests.
  std::set<std::string> known = columns;
  for (const Name& name : names) known.insert(name.text);
  for (const std::string& quoted : Split(message, '"')) {
    known.insert(quoted.substr(quoted.rfind('.') + 1));
  }

  const std::optional<size_t> position = PositionOf(error);
  for (size_t i = 0; i < names.size(); ++i) {
    const Name& name = names[i];
    if (complaint.find('"' + ToLower(name.text) + '"') == std::string::npos) continue;
    // Where the error has no place, a name that a table has may be right as it is.
    const auto is_same = [&](const std::string& other) {
      return CompareNames(other, name.text) >= Likeness::kButForAsciiCase;
    };
    if (position ? name.start < *position
                 : name.is_alias || std::ranges::any_of(columns, is_same)) {
      continue;
    }
    std::set<std::string>& tried = tried_[i];
    tried.insert(ToLower(name.text));
    for (const auto* spellings : {&columns, &std::as_const(known)}) {
      for (const std::string& spelling : *spellings) {
        if (EqualsIgnoreCase(spelling, name.text) && tried.insert(ToLower(spelling)).second) {
          query.replace(name.start, name.size, QuoteName(spelling));
          return true;
        }
      }
    }
    if (position) break;
  }
  return false;
}

void CollectSpellings(const std::string& name, const duckdb::LogicalType& type,
                      std::set<std::string>& spellings) {
  if (!IsAscii(name)) spellings.insert(name);
  duckdb::TypeVisitor::Contains(type, [&](const duckdb::LogicalType& part) {
    if (part.id() != duckdb::LogicalTypeId::STRUCT) return false;
    for (const auto& field : duckdb::StructType::GetChildTypes(part)) {
      if (!IsAscii(field.first)) spellings.insert(field.first);
    }
    return false;
  });
}

}  // namespace silt
