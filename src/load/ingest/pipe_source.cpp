#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/format.h"
#include "load/file_sources.h"
#include "load/ingest/ingest_source.h"

namespace silt {
namespace {

/// A pipe cannot be read again, so a batch's chunks stay in memory until it is committed.
class PipeSource final : public IngestSource {
 public:
  PipeSource(FormatOptions format, SourceListener listener)
      : format_(std::move(format)), listener_(std::move(listener)) {}

  NextChunk Begin(const BatchRequest& request, SourceState& /*state*/) override {
    deadline_ms_ = request.deadline_ms;
    clock_ = request.context.runtime().clock;
    const int64_t limit =
        std::min(request.size_bytes, request.context.resources().memory_bytes / 2);
    return [this, request, limit, given = size_t{0}]() mutable -> ChunkPtr {
      if (given == held_.size() && held_bytes_ < limit) Hold(request.expected);
      if (given == held_.size()) return nullptr;
      held_[given]->is_studied = false;
      return held_[given++];
    };
  }

  void Committed() override {
    held_.clear();
    held_bytes_ = 0;
    waiting_since_ms_.reset();
  }

  bool waits_for_records() const override { return true; }
  const FormatOptions& format() const override { return format_; }
  bool is_caught_up() const override { return true; }
  bool has_ended() const override { return is_drained_; }
  int64_t waiting_since_ms() const override { return waiting_since_ms_.value_or(clock_->NowMs()); }

 private:
  void Hold(const ColumnNames& expected) {
    using Ending = TextSource::Ending;
    if (!text_) {
      const auto read = [this](char* out, size_t size) { return Read(out, size); };
      text_.emplace(ByteStream("standard input", read, format_.encoding), format_);
    }
    ChunkPtr chunk = text_->Next(expected, Ending::kGrowing);
    if (!chunk && (is_closed_ || is_stopped_)) {
      chunk = text_->Next(expected, is_closed_ ? Ending::kFinal : Ending::kGrowing);
      is_drained_ = !chunk;
    }
    if (chunk) {
      held_bytes_ += std::ssize(chunk->text);
      held_.push_back(std::move(chunk));
    } else if (is_drained_ && !std::exchange(has_said_last_words_, true)) {
      if (const auto note = text_->TitleNote()) listener_.notify(*note);
      if (text_->has_rest()) {
        listener_.notify(
            Format("Warning: line {} of standard input had no end yet, and was not loaded.",
                   text_->lines() + 1));
      }
    }
  }

  size_t Read(char* out, size_t size) {
    constexpr int64_t kLongestWaitMs = 50;
    while (!is_closed_ && !is_stopped_) {
      const bool stops = listener_.stop_requested();
      const int64_t wait_ms = deadline_ms_ - clock_->NowMs();
      if (wait_ms <= 0 && !stops) break;
      pollfd wanted{.fd = STDIN_FILENO, .events = POLLIN};
      const int ready =
          poll(&wanted, 1, stops ? 0 : static_cast<int>(std::min(wait_ms, kLongestWaitMs)));
      // One more read takes what the writer has handed over already.
      is_stopped_ = stops;
      if (ready == 0) continue;
      const ssize_t count = ready < 0 ? -1 : read(STDIN_FILENO, out, size);
      if (count < 0 && errno != EINTR && errno != EAGAIN) {
        throw Error(ErrorKind::kStorage,
                    "cannot read standard input: " + std::generic_category().message(errno));
      }
      is_closed_ = count == 0;
      if (count <= 0) continue;
      if (!waiting_since_ms_) waiting_since_ms_ = clock_->NowMs();
      return count;
    }
    return 0;
  }

  FormatOptions format_;
  SourceListener listener_;
  std::shared_ptr<Clock> clock_;
  int64_t deadline_ms_ = 0;
  std::optional<int64_t> waiting_since_ms_;

  std::optional<TextSource> text_;
  std::vector<ChunkPtr> held_;
  int64_t held_bytes_ = 0;
  bool is_closed_ = false;
  bool is_stopped_ = false;
  bool is_drained_ = false;
  bool has_said_last_words_ = false;
};

}  // namespace

std::unique_ptr<IngestSource> MakePipeSource(const SourceOptions& options,
                                             const SourceListener& listener) {
  const FileFormat format = options.format.value_or(FileFormat::kJson);
  if (format == FileFormat::kParquet) {
    throw Error(ErrorKind::kInvalidInput, "Parquet cannot be read from standard input",
                "Name the file");
  }
  return std::make_unique<PipeSource>(FormatOptions::Parse(format, options.format_options),
                                      listener);
}

}  // namespace silt
