#include "engine/readings.h"

#include <duckdb/parser/parser.hpp>

#include "base/text.h"
#include "engine/messages.h"
#include "engine/quote.h"

namespace silt {
namespace {

using TokenType = duckdb::SimplifiedTokenType;

struct Mark {
  size_t start;
  size_t end;
  Ambiguity topic;
  std::string_view alternative;  ///< In hexadecimal digits.
};

/// Generated and translated text has no other comments, and no escapes within quotes.
std::vector<Mark> FindMarks(std::string_view query) {
  std::vector<Mark> marks;
  if (query.find(kMarkEnd) == std::string_view::npos) return marks;
  char quote = 0;
  for (size_t at = 0; at < query.size(); ++at) {
    if (query[at] == quote || (quote == 0 && (query[at] == '"' || query[at] == '\''))) {
      quote = quote == 0 ? query[at] : '\0';
    } else if (quote == 0 && query.substr(at).starts_with(kMarkEnd)) {
      marks.back().end = at + kMarkEnd.size();
    } else if (quote == 0 && query.substr(at).starts_with(kMarkStart)) {
      const size_t digits = at + kMarkStart.size() + 1;
      marks.push_back({at, at, static_cast<Ambiguity>(query[digits - 1]),
                       query.substr(digits, query.find('*', digits) - digits)});
    }
  }
  return marks;
}

void TakeAlternative(std::string& query, const Mark& mark) {
  std::string text;
  for (size_t at = 0; at < mark.alternative.size(); at += 2) {
    text += static_cast<char>(std::stoi(std::string(mark.alternative.substr(at, 2)), nullptr, 16));
  }
  query.replace(mark.start, mark.end - mark.start, text);
}

/// Past the end if there is none.
size_t SyntaxErrorAt(const std::string& query) {
  try {
    duckdb::Parser().ParseQuery(query);
    return query.size() + 1;
  } catch (const duckdb::Exception& exception) {
    return PositionOf(duckdb::ErrorData(exception)).value_or(query.size());
  }
}

/// The parser may get a few tokens past such a name before it fails.
bool QuoteKeyword(std::string& query, size_t position) {
  constexpr std::string_view kNeverNames =
      " select from where and or not on as by join union intersect except case when then else null "
      "true false in is distinct all with having ";
  const auto tokens = duckdb::Parser::Tokenize(query);
  auto token = std::ranges::upper_bound(tokens, position, {}, &duckdb::SimplifiedToken::start);
  std::string together = query;
  size_t quoted = 0;
  for (int tries = 0; tries < 4 && token != tokens.begin(); ++tries) {
    --token;
    const std::string word(WordAt(query, token->start));
    if (token->type != TokenType::SIMPLIFIED_TOKEN_KEYWORD ||
        kNeverNames.find(" " + ToLower(word) + " ") != std::string_view::npos) {
      continue;
    }
    // Alone, and then with those after it, as in SELECT at name.
    std::string alone = query;
    quoted += 2;
    for (const auto& [text, growth] :
         {std::pair(&alone, size_t{2}), std::pair(&together, quoted)}) {
      text->replace(token->start, word.size(), QuoteName(word));
      if (SyntaxErrorAt(*text) <= position + growth) continue;
      query = std::move(*text);
      return true;
    }
  }
  return false;
}

bool ReadAsVariable(std::string& query, size_t position,
                    const duckdb::case_insensitive_map_t<duckdb::Value>& variables) {
  size_t end = position;
  for (const std::string_view prefix : {"system.", "session."}) {
    if (ToLower(query.substr(end, prefix.size())) == prefix) end += prefix.size();
  }
  const std::string_view word = WordAt(query, end);
  const std::string name(word.starts_with('"') ? word.substr(1, word.size() - 2) : word);
  if (!variables.contains(name)) return false;
  // As a result column, it keeps its name.
  query.replace(position, end + word.size() - position,
                "(silt_variable(" + QuoteString(name) + "))");
  return true;
}

/// HAVING calls any name that it does not know ungrouped, and gives no position. Within an
/// aggregate, a word in double quotes shows whether it is a column's name.
bool AggregateUngrouped(std::string& query, const std::string& message) {
  constexpr std::string_view kStart = "column ";
  const size_t end = message.find(" must appear in the GROUP BY clause or be used in");
  if (!message.starts_with(kStart) || end == std::string::npos) return false;
  const std::string name = QuoteName(message.substr(kStart.size(), end - kStart.size()));
  const size_t at = query.rfind("*/" + name + std::string(kMarkEnd));
  if (at == std::string::npos) return false;
  query.replace(at + 2, name.size(), "silt_typed('ungrouped', first(" + name + "))");
  return true;
}

}  // namespace

bool ReadOtherwise(std::string& query, const duckdb::ErrorData& error,
                   const duckdb::case_insensitive_map_t<duckdb::Value>& variables) {
  const std::optional<size_t> position = PositionOf(error);
  if (!position) return AggregateUngrouped(query, error.RawMessage());
  if (*position > query.size()) return false;
  const std::vector<Mark> marks = FindMarks(query);
  const auto after = std::ranges::upper_bound(marks, *position, {}, &Mark::start);
  const Mark* mark = after == marks.begin() ? nullptr : &after[-1];
  if (error.Type() == duckdb::ExceptionType::PARSER) {
    if (mark == nullptr || mark->topic != Ambiguity::kColon) return QuoteKeyword(query, *position);
  } else {
    const std::string message = error.RawMessage().substr(0, error.RawMessage().find('\n'));
    const auto says = [&](std::string_view words) {
      return message.find(words) != std::string::npos;
    };
    if (!says("not found") && !says("cannot contain column names") && !says("before it is defined"))
      return false;
    if (mark == nullptr || *position >= mark->end)
      return ReadAsVariable(query, *position, variables);
  }
  TakeAlternative(query, *mark);
  return true;
}

std::vector<std::string_view> KeptReadings(const std::string& query) {
  std::vector<std::string_view> topics;
  for (const Mark& mark : FindMarks(query)) {
    topics.emplace_back(mark.topic == Ambiguity::kColon
                            ? "In a:b, a is an alias for the column b"
                            : "A word in double quotes that names a column is that column");
  }
  return topics;
}

}  // namespace silt
