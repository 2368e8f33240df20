#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "display/terminal_text.h"

namespace silt {

enum class Stream { kOutput = 1, kMessages = 2 };

/// Whoever read standard output has gone, as `head` does. This is no failure.
class OutputClosed final : public std::exception {};

bool IsTerminal(Stream stream);
/// In columns. Empty unless the stream is a terminal.
std::optional<size_t> TerminalWidth(Stream stream);
/// `text` as it is, unless the stream is a terminal that wants colour.
std::string Paint(Stream stream, Colour colour, std::string_view text);

/// Writes to standard output, unbuffered. Throws OutputClosed, or Error if the write fails.
void PrintOutput(std::string_view text);
/// These write a line to standard error, escaped.
void PrintMessage(std::string_view text, std::optional<Colour> colour = std::nullopt);
void PrintError(std::string_view text);
/// Shows a line on standard error, a terminal, until anything else is printed. Empty erases it.
void ShowStatus(std::string_view text);

}  // namespace silt
