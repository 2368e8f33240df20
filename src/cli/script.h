#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/dot_commands.h"
#include "silt/session.h"

namespace silt {

/// Runs statements and dot commands in turn, printing their results. The first that fails throws.
class ScriptRunner {
 public:
  ScriptRunner(Session& session, ShellSettings settings);

  /// The last statement needs no semicolon.
  void RunText(std::string_view text);
  /// "-" is standard input. Each statement runs as soon as its semicolon has arrived.
  void RunFile(const std::string& path);

  /// Whether .quit has run.
  bool quit() const { return settings_.quit; }

 private:
  /// Runs what is complete, which is everything if `at_end`, and returns the bytes used.
  size_t RunAvailable(std::string_view text, bool at_end);
  void Advance(std::string_view text);
  void RunLocated(std::string_view command);
  std::string Substituted(std::string_view statement) const;
  void Run(std::string_view command);
  void Print(const Result& result, int64_t started_ms) const;

  Session& session_;
  ShellSettings settings_;
  /// Where the next command starts. The name is empty for text that is no file.
  std::string source_name_;
  size_t line_ = 1;
  size_t column_ = 1;
};

}  // namespace silt
