#include "engine/spark/number_picture.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "silt/error.h"

namespace silt {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// Takes the longest run of `allowed` off the front of `text`.
std::string Take(std::string_view& text, std::string_view allowed) {
  const size_t size = std::min(text.find_first_not_of(allowed), text.size());
  return std::string(std::exchange(text, text.substr(size)).substr(0, size));
}

bool Accept(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

NumberPicture::NumberPicture(std::string_view format) {
  std::string letters = ToUpper(format);
  std::ranges::replace(letters, 'G', ',');
  std::ranges::replace(letters, 'D', '.');
  for (const std::string_view pair : {"MI", "PR"}) {
    if (const size_t at = letters.find(pair); at != kNowhere) letters.erase(at + 1, 1);
  }
  std::string_view rest = letters;
  before_ = Take(rest, "SM$");
  whole_ = Take(rest, "09,");
  has_point_ = Accept(rest, '.');
  fraction_ = Take(rest, "09");
  after_ = Take(rest, "SMP");
  const std::string marks = before_ + after_;
  if (!rest.empty() || precision() == 0 || precision() > 38 || whole_.starts_with(',') ||
      whole_.ends_with(',') || whole_.find(",,") != kNowhere ||
      std::ranges::count(marks, '$') > 1 ||
      std::ssize(marks) - std::ranges::count(marks, '$') > 1) {
    throw Error(ErrorKind::kUnsupported, Format("the number format '{}' is not supported", format));
  }
}

int NumberPicture::precision() const {
  return static_cast<int>(std::ssize(whole_) - std::ranges::count(whole_, ',')) + scale();
}

std::string NumberPicture::Print(Digits number) const {
  number.fraction.erase(number.fraction.find_last_not_of('0') + 1);
  const bool is_negative = number.is_negative && !number.is_zero();
  const size_t width = precision() - scale();
  if (number.whole.size() > width || number.fraction.size() > fraction_.size()) {
    number.whole.assign(width, '#');
    number.fraction.assign(fraction_.size(), '#');
  }
  number.fraction.resize(fraction_.size(), '0');

  std::string text = whole_;
  for (size_t at = text.size(); at-- > 0;) {
    // A group of digits that starts with 0 shows its leading zeros.
    const bool has_zeros = whole_[whole_.rfind(',', at > 0 ? at - 1 : 0) + 1] == '0';
    if (text[at] == ',') continue;
    text[at] = number.whole.empty() ? " 0"[has_zeros ? 1 : 0] : number.whole.back();
    if (!number.whole.empty()) number.whole.pop_back();
  }
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == ',' && (text[at - 1] == ' ' || text[at - 1] == '#')) text[at] = ' ';
  }
  if (has_point_) text += fraction_.empty() ? " " : "." + number.fraction;

  const auto sign = [&](char mark) { return is_negative ? '-' : " +"[mark == 'S' ? 1 : 0]; };
  const auto put_in_front = [&](char c) {
    text.insert(std::min(text.find_first_not_of(' '), text.size()), 1, c);
  };
  for (auto mark = before_.rbegin(); mark != before_.rend(); ++mark) {
    if (*mark == '$') text.insert(0, 1, '$');
    if (*mark != '$') put_in_front(sign(*mark));
  }
  if (after_ == "P" && is_negative) put_in_front('<');
  if (const size_t point = text.find(" ."); point != kNowhere) text[point] = '0';
  if (after_ == "P") return text + (is_negative ? ">" : "  ");
  return after_.empty() ? text : text + sign(after_[0]);
}

std::optional<Digits> NumberPicture::Read(std::string_view text) const {
  Digits number;
  const auto take_marks = [&](const std::string& marks) {
    return std::ranges::all_of(marks, [&](char mark) {
      Take(text, " ");
      if (mark == '$') return Accept(text, '$');
      if (mark == 'P') return !number.is_negative || Accept(text, '>');
      number.is_negative = Accept(text, '-');
      if (mark == 'S' && !number.is_negative) Accept(text, '+');
      return true;
    });
  };
  Take(text, " ");
  number.is_negative = after_ == "P" && Accept(text, '<');
  if (!take_marks(before_)) return std::nullopt;
  Take(text, " ");
  std::vector<std::string> groups = Split(Take(text, "0123456789,"), ',');
  const std::vector<std::string> expected = Split(whole_, ',');
  if (groups.size() > expected.size()) return std::nullopt;
  groups.insert(groups.begin(), expected.size() - groups.size(), "");
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].size() > expected[i].size() ||
        (expected[i].starts_with('0') && groups[i].size() < expected[i].size())) {
      return std::nullopt;
    }
    number.whole += groups[i];
  }
  if (has_point_ && Accept(text, '.')) number.fraction = Take(text, "0123456789");
  const bool has_digits = !(number.whole + number.fraction).empty();
  if (!has_digits || number.fraction.size() > fraction_.size() || !take_marks(after_)) {
    return std::nullopt;
  }
  Take(text, " ");
  return text.empty() ? std::optional(number) : std::nullopt;
}

}  // namespace silt
