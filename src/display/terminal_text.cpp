#include "display/terminal_text.h"

#include <utf8proc.h>

#include "base/format.h"
#include "base/text.h"

namespace silt {
namespace {

struct Character {
  /// Negative for a byte that is not UTF-8.
  int32_t code = 0;
  size_t size_bytes = 1;
};

Character FirstCharacter(std::string_view text) {
  if (static_cast<signed char>(text[0]) >= 0) return {.code = text[0]};
  int32_t code = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return size > 0 ? Character{code, static_cast<size_t>(size)} : Character{.code = -1};
}

/// C0 and C1 controls, and the characters that break a line or reorder it.
bool IsControl(int32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

size_t WidthOf(Character character) {
  return character.code < 0x7f ? 1 : utf8proc_charwidth(character.code);
}

}  // namespace

std::string Escape(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.code < 0) {
      escaped += Format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (!IsControl(character.code)) {
      escaped += text.substr(0, character.size_bytes);
    } else if (const size_t named = std::string_view("\n\r\t").find(text[0]);
               named != std::string_view::npos) {
      escaped += {'\\', "nrt"[named]};
    } else {
      escaped += Format("\\u{:04x}", character.code);
    }
    text.remove_prefix(character.size_bytes);
  }
  return escaped;
}

std::string EscapeLines(std::string_view text) {
  std::vector<std::string> lines = Split(text, '\n');
  for (std::string& line : lines) line = Escape(line);
  return Join(lines, "\n");
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    width += WidthOf(character);
    text.remove_prefix(character.size_bytes);
  }
  return width;
}

std::string_view Prefix(std::string_view text, size_t width) {
  size_t end = 0;
  for (size_t used = 0; end < text.size();) {
    const Character character = FirstCharacter(text.substr(end));
    used += WidthOf(character);
    if (used > width) break;
    end += character.size_bytes;
  }
  return text.substr(0, end);
}

std::string Shorten(std::string_view text, size_t width) {
  if (Prefix(text, width).size() == text.size()) return std::string(text);
  return std::string(Prefix(text, width > 0 ? width - 1 : 0)) + "…";
}

}  // namespace silt
