// Java's regular expressions, through ICU's, which were modelled on them.

#include <unicode/uregex.h>
#include <unicode/utf8.h>

#include <map>

#include "base/format.h"
#include "engine/spark/kernels/kernel.h"

namespace silt {
namespace {

/// Java's named classes hold ASCII only, and its dot stops at fewer characters.
std::string ForIcu(Text java) {
  static const std::map<Text, Text> classes = {{"d", "0-9"},
                                               {"w", "a-zA-Z_0-9"},
                                               {"s", R"(\x20\t-\r)"},
                                               {"p{Digit}", "0-9"},
                                               {"p{Lower}", "a-z"},
                                               {"p{Upper}", "A-Z"},
                                               {"p{Alpha}", "a-zA-Z"},
                                               {"p{Alnum}", "a-zA-Z0-9"},
                                               {"p{Space}", R"(\x20\t-\r)"},
                                               {"p{Blank}", R"(\x20\t)"},
                                               {"p{Graph}", "!-~"},
                                               {"p{Print}", R"(\x20-~)"},
                                               {"p{Punct}", R"(!-/\:-@\[-`\{-~)"},
                                               {"p{Cntrl}", R"(\x00-\x1F\x7F)"}};
  std::string icu;
  for (size_t at = 0; at < java.size(); ++at) {
    if (java[at] != '\\' || at + 1 == java.size()) {
      // ICU would take [:alpha:] for a class.
      if (java[at] == ':' && icu.ends_with('[')) icu += '\\';
      icu += java[at];
      continue;
    }
    const char letter = java[++at];
    size_t size = 1;
    if (letter == 'Q') size = std::min(java.find("\\E", at), java.size()) - at;
    if (letter == 'p' || letter == 'P')
      size = std::min(java.find('}', at), java.size() - 1) - at + 1;
    std::string name(java.substr(at, size));
    name[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto known = classes.find(name);
    icu += known == classes.end() ? Format("\\{}", java.substr(at, size))
                                  : Format("[{}{}]", name[0] == letter ? "" : "^", known->second);
    at += size - 1;
  }
  return icu.empty() ? "(?:)" : icu;
}

class Matcher {
 public:
  explicit Matcher(Text pattern) : pattern_(pattern) {
    const std::string spelled = ForIcu(pattern);
    Open(spelled);
    regex_.adoptInstead(uregex_openUText(source_.getAlias(), 0, nullptr, &status_));
    // In steps of about a tenth of a millisecond, for one value.
    uregex_setTimeLimit(regex_.getAlias(), 50'000, &status_);
    Check();
  }

  Matcher& Start(Text text) {
    Open(text_ = text);
    uregex_setUText(regex_.getAlias(), source_.getAlias(), &status_);
    return *this;
  }

  bool Next() {
    const bool found = uregex_findNext(regex_.getAlias(), &status_) != 0;
    Check();
    return found;
  }

  int32_t groups() { return uregex_groupCount(regex_.getAlias(), &status_); }
  size_t start() { return uregex_start64(regex_.getAlias(), 0, &status_); }
  size_t end() { return uregex_end64(regex_.getAlias(), 0, &status_); }

  /// Empty if the group took no part in the match.
  Text Group(int32_t number) {
    if (number < 0 || number > groups()) {
      ThrowBadValue(Format("the pattern '{}' has no group {}", pattern_, number));
    }
    const int64_t from = uregex_start64(regex_.getAlias(), number, &status_);
    const int64_t to = uregex_end64(regex_.getAlias(), number, &status_);
    return from < 0 ? Text() : text_.substr(from, to - from);
  }

  /// `replacement` has $1 and ${name} for groups, and a backslash before what is to stay as it is.
  void Expand(Text replacement, std::string& out) {
    const auto digit = [&](size_t at) {
      return at < replacement.size() && std::isdigit(static_cast<uint8_t>(replacement[at])) != 0
                 ? replacement[at] - '0'
                 : -1;
    };
    for (size_t at = 0; at < replacement.size(); ++at) {
      if (replacement[at] != '$') {
        if (replacement[at] == '\\') ++at;
        if (at == replacement.size()) ThrowBadValue("a replacement cannot end with a backslash");
        out += replacement[at];
        continue;
      }
      int32_t number = digit(++at);
      if (const size_t end = replacement.find('}', at);
          end != Text::npos && replacement[at] == '{') {
        number = uregex_groupNumberFromCName(regex_.getAlias(), &replacement[at + 1],
                                             static_cast<int32_t>(end - at - 1), &status_);
        Check();
        at = end;
      } else if (number < 0) {
        ThrowBadValue(
            "in a replacement, $ starts a group's number; a backslash before it keeps it");
      } else {
        while (digit(at + 1) >= 0 && (number * 10) + digit(at + 1) <= groups()) {
          number = (number * 10) + digit(++at);
        }
      }
      out += Group(number);
    }
  }

 private:
  void Open(Text text) {
    source_.adoptInstead(utext_openUTF8(source_.orphan(), text.empty() ? "" : text.data(),
                                        std::ssize(text), &status_));
  }

  void Check() {
    const UErrorCode status = std::exchange(status_, U_ZERO_ERROR);
    if (U_SUCCESS(status) != 0) return;
    throw Error(ErrorKind::kUnsupported,
                Format("the regular expression '{}' failed: {}", pattern_, u_errorName(status)));
  }

  std::string pattern_;
  Text text_;
  UErrorCode status_ = U_ZERO_ERROR;
  icu::LocalUTextPointer source_;
  icu::LocalURegularExpressionPointer regex_;
};

Matcher& Search(Text text, Text pattern) { return Cached<Matcher>(pattern).Start(text); }

bool Matches(Text text, Text pattern) { return Search(text, pattern).Next(); }

std::optional<Text> Extract(Text text, Text pattern, int32_t group) {
  Matcher& matcher = Search(text, pattern);
  return matcher.Next() ? std::optional(matcher.Group(group)) : std::nullopt;
}

Texts ExtractAll(Text text, Text pattern, int32_t group) {
  Texts found;
  for (Matcher& matcher = Search(text, pattern); matcher.Next();) {
    found.emplace_back(matcher.Group(group));
  }
  return found;
}

/// Counted from 1 in Java's characters, of which one beyond the basic plane is two.
int32_t MatchPosition(Text text, Text pattern) {
  Matcher& matcher = Search(text, pattern);
  if (!matcher.Next()) return 0;
  int32_t position = 1;
  for (const uint8_t byte : text.substr(0, matcher.start())) {
    position += (U8_IS_TRAIL(byte) ? 0 : 1) + (byte >= 0xF0 ? 1 : 0);
  }
  return position;
}

std::string Replace(Text text, Text pattern, Text replacement) {
  std::string replaced;
  size_t copied = 0;
  for (Matcher& matcher = Search(text, pattern); matcher.Next(); copied = matcher.end()) {
    replaced += text.substr(copied, matcher.start() - copied);
    matcher.Expand(replacement, replaced);
  }
  return replaced.append(text.substr(copied));
}

Texts SplitAt(Text text, Text pattern, int32_t limit) {
  Texts parts;
  size_t used = 0;
  Matcher& matcher = Search(text, pattern);
  while ((limit <= 0 || std::ssize(parts) + 1 < limit) && matcher.Next()) {
    // An empty match at the start parts nothing, and Spark's empty pattern leaves no empty end.
    if (matcher.end() == 0 || (pattern.empty() && matcher.end() == text.size())) continue;
    parts.emplace_back(text.substr(used, matcher.start() - used));
    used = matcher.end();
  }
  parts.emplace_back(text.substr(used));
  return parts;
}

}  // namespace

void AddRegularExpressions(Kernels& kernels) {
  kernels.Add<Matches>("silt_matches");
  kernels.Add<Extract>("silt_extract");
  kernels.Add<ExtractAll>("silt_extract_all");
  kernels.Add<MatchPosition>("silt_match_position");
  kernels.Add<Replace>("silt_replace");
  kernels.Add<SplitAt>("silt_split");
}

}  // namespace silt
