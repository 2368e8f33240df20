#include "base/names.h"

#include <utf8proc.h>

#include <array>

#include "base/text.h"

namespace silt {

// Not Unicode's case folding, which would make one name of Maße and Masse.
std::string FoldCase(std::string_view name) {
  constexpr int32_t kDottedCapitalI = 0x130;
  constexpr int32_t kFinalSigma = 0x3C2;
  constexpr int32_t kSigma = 0x3C3;
  std::string folded;
  while (!name.empty()) {
    int32_t code = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(name.data()), std::ssize(name), &code);
    if (size < 0) {
      folded += name[0];
    } else if (code == kDottedCapitalI) {
      folded += "i\u0307";
    } else {
      std::array<uint8_t, 4> bytes{};
      const int32_t lower = code == kFinalSigma ? kSigma : utf8proc_tolower(code);
      folded.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(lower, bytes.data()));
    }
    name.remove_prefix(size < 0 ? 1 : size);
  }
  return folded;
}

Likeness CompareNames(std::string_view left, std::string_view right) {
  if (left == right) return Likeness::kExact;
  if (!EqualsIgnoreCase(left, right)) return Likeness::kNone;
  return ToLower(left) == ToLower(right) ? Likeness::kButForAsciiCase : Likeness::kButForCase;
}

}  // namespace silt
