#pragma once

#include <string>
#include <string_view>

namespace silt {

enum class Colour { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

/// `text` with control characters, and bytes that are not UTF-8, spelled out: \n, \u001b, \xff.
std::string Escape(std::string_view text);
/// The same, but line breaks stay.
std::string EscapeLines(std::string_view text);
/// The terminal columns that escaped text takes.
size_t DisplayWidth(std::string_view text);
/// As much of escaped text as fits in `width` columns.
std::string_view Prefix(std::string_view text, size_t width);
/// Escaped text, cut to at most `width` columns with an ellipsis if it is wider.
std::string Shorten(std::string_view text, size_t width);

}  // namespace silt
