#include "cli/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "base/format.h"
#include "cli/signals.h"
#include "silt/error.h"

namespace silt {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

/// Keeps the status line, which another thread draws, out of everything else.
std::mutex console_mutex;
bool status_shown = false;

/// Returns 0 or the errno. A stop signal ends the wait for a slow reader.
int WriteAll(Stream stream, std::string_view text) {
  const int descriptor = static_cast<int>(stream);
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
    if (!text.empty() && StopRequested()) return EINTR;
  }
  return 0;
}

int Write(Stream stream, std::string_view text) {
  const std::scoped_lock lock(console_mutex);
  if (status_shown) WriteAll(Stream::kMessages, kEraseLine);
  status_shown = false;
  return WriteAll(stream, text);
}

bool WantsColour() {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (refusal == nullptr || *refusal == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

bool IsTerminal(Stream stream) {
  static const bool output = isatty(STDOUT_FILENO) != 0;
  static const bool messages = isatty(STDERR_FILENO) != 0;
  return stream == Stream::kOutput ? output : messages;
}

std::optional<size_t> TerminalWidth(Stream stream) {
  if (!IsTerminal(stream)) return std::nullopt;
  winsize size{};
  ioctl(static_cast<int>(stream), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string Paint(Stream stream, Colour colour, std::string_view text) {
  static const bool wanted = WantsColour();
  if (!wanted || !IsTerminal(stream)) return std::string(text);
  return Format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

void PrintOutput(std::string_view text) {
  const int code = Write(Stream::kOutput, text);
  if (code == 0) return;
  if (code == EPIPE) throw OutputClosed();
  if (code == EINTR) ThrowIfStopRequested();
  throw Error(ErrorKind::kStorage,
              "cannot write to standard output: " + std::generic_category().message(code));
}

void PrintMessage(std::string_view text, std::optional<Colour> colour) {
  const std::string escaped = EscapeLines(text);
  Write(Stream::kMessages, (colour ? Paint(Stream::kMessages, *colour, escaped) : escaped) + "\n");
}

void PrintError(std::string_view text) {
  Write(Stream::kMessages,
        Paint(Stream::kMessages, Colour::kRed, "error:") + " " + EscapeLines(text) + "\n");
}

void ShowStatus(std::string_view text) {
  const std::scoped_lock lock(console_mutex);
  if (status_shown || !text.empty()) WriteAll(Stream::kMessages, Format("{}{}", kEraseLine, text));
  status_shown = !text.empty();
}

}  // namespace silt
