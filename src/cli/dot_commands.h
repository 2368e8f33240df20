#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cli/printer.h"
#include "silt/session.h"

namespace silt {

/// What dot commands change.
struct ShellSettings {
  PrintOptions print;
  bool timing = false;
  bool quit = false;
  /// From -v.
  std::map<std::string, std::string> variables;
};

std::vector<std::string> DotCommandNames();

/// Runs a line such as ".ls logs". Throws kInvalidInput for a wrong one.
Result RunDotCommand(std::string_view line, Session& session, ShellSettings& settings);

}  // namespace silt
