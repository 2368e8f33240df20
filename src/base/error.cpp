#include "silt/error.h"

#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace silt {
namespace {

std::string Sentence(std::string text) {
  // Text of several lines ends in an excerpt of the input, which a full stop would falsify.
  if (!text.empty() && text.find('\n') == std::string::npos && !text.ends_with('.') &&
      !text.ends_with('?')) {
    text += '.';
  }
  return text;
}

std::string Describe(const ErrorContext& context) {
  std::string where;
  if (!context.table.empty()) where = Format("table '{}'", context.table);
  if (context.version) {
    where += Format("{}version {}", where.empty() ? "" : ", ", *context.version);
  }
  std::string message = (where.empty() ? "" : where + ": ") + Sentence(context.cause);
  if (!context.remedy.empty()) {
    message += context.cause.find('\n') == std::string::npos ? ' ' : '\n';
    message += Sentence(context.remedy);
  }
  // what() would end at a NUL, which users' text can hold.
  return Join(Split(message, '\0'), "\\x00");
}

}  // namespace

Error::Error(ErrorKind kind, ErrorContext context)
    : kind_(kind), context_(std::move(context)), message_(Describe(context_)) {}

Error::Error(ErrorKind kind, std::string cause, std::string remedy)
    : Error(kind, ErrorContext{.cause = std::move(cause), .remedy = std::move(remedy)}) {}

void Error::set_table(std::string table) {
  context_.table = std::move(table);
  message_ = Describe(context_);
}

CommitConflict::CommitConflict(ConflictKind conflict, ErrorContext context)
    : Error(ErrorKind::kConflict, std::move(context)), conflict_(conflict) {}

CommitUnknown::CommitUnknown(ErrorContext context)
    : Error(ErrorKind::kCommitUnknown, std::move(context)) {}

}  // namespace silt
