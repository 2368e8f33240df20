#include "load/ingest/file_reading.h"

#include <algorithm>

#include "base/format.h"
#include "storage/path.h"

namespace silt {
namespace {

/// How much text is compared where it is not known where the records begin.
constexpr size_t kComparedBytes = size_t{1} << 20;

}  // namespace

uint32_t StampOf(const FileInfo& file) {
  return std::max(1U,
                  PositionHash(Format("{} {} {}", file.path, file.size_bytes, file.modified_ms)));
}

FileReading::FileReading(std::shared_ptr<Storage> storage, FileInfo file,
                         const FormatOptions& format)
    : storage_(std::move(storage)), file_(std::move(file)), format_(format) {
  if (format_.format != FileFormat::kParquet) {
    OpenText();
    return;
  }
  const auto bytes = storage_->Open(file_.path, file_.size_bytes);
  const int64_t size_bytes = std::min(file_.size_bytes, kHeadBytes);
  head_hashes_ = PrefixHashes(ReadRange(*bytes, 0, size_bytes));
  parquet_tail_ = ReadRange(*bytes, file_.size_bytes - size_bytes, size_bytes);
}

void FileReading::OpenText() {
  text_.emplace(ByteStream(*storage_, file_, format_.encoding), format_);
  head_hashes_ = PrefixHashes(text_->head().substr(0, kHeadBytes));
}

uint32_t FileReading::HeadHash(int64_t offset) const {
  return head_hashes_[std::min<size_t>(offset, head_hashes_.size() - 1)];
}

std::optional<uint32_t> FileReading::TailHash(int64_t offset) {
  if (text_ ? !text_->SkipTo(offset, 0) : offset > file_.size_bytes) return std::nullopt;
  return PositionHash(text_ ? text_->tail() : parquet_tail_);
}

void FileReading::Rewind() {
  if (text_) OpenText();
}

bool FileReading::StartsLike(const FilePosition& position) {
  return !position.is_vacant() && HeadHash(position.offset) == position.head_hash &&
         (position.long_head_bytes == 0 ||
          (text_ &&
           PositionHash(text_->ReadHead(position.long_head_bytes)) == position.long_head_hash));
}

bool FileReading::IsStartOf(FileReading& other) {
  if (!text_) return head_hashes_ == other.head_hashes_;
  const size_t size = text_->head().size() + kComparedBytes;
  return other.text_->ReadHead(size).starts_with(text_->ReadHead(size));
}

void FileReading::PassOver() {
  if (text_) {
    const size_t size = text_->ReadHead(text_->head().size() + kComparedBytes).size();
    text_->SkipTo(static_cast<int64_t>(size), FilePosition::kPassedOver);
  }
  parquet_is_read_ = true;
}

bool FileReading::has_hardly_begun() const {
  return text_ && text_->stream().is_cut_short() && std::ssize(text_->head()) < kHeadBytes;
}

bool FileReading::Resume(const FilePosition& position) {
  if (!StartsLike(position)) return false;
  if (is_parquet()) {
    parquet_is_read_ =
        position.offset == file_.size_bytes && PositionHash(parquet_tail_) == position.tail_hash;
    return parquet_is_read_;
  }
  is_resumed_ = text_->SkipTo(position.offset, position.lines) &&
                PositionHash(text_->tail()) == position.tail_hash;
  if (!is_resumed_) OpenText();
  return is_resumed_;
}

ChunkPtr FileReading::Next(const BatchRequest& request, bool follows) {
  if (text_) {
    if (text_->lines() == FilePosition::kPassedOver) return nullptr;
    // Objects and compressed files do not grow by half a line.
    const bool may_grow = follows && !text_->stream().is_compressed() &&
                          (IsLocal(file_.path) || SplitUrl(file_.path).scheme.ends_with("hdfs"));
    using Ending = TextSource::Ending;
    ChunkPtr chunk = text_->Next(request.expected, may_grow ? Ending::kGrowing : Ending::kAtRest);
    was_rewritten_ = text_->stream().WasRewritten();
    return was_rewritten_ ? nullptr : chunk;
  }
  if (parquet_is_read_ || (follows && has_rest()) || file_.size_bytes == 0) return nullptr;
  if (!parquet_rows_)
    parquet_rows_ = ParquetChunks(request.context.engine(), file_.path, request.table);
  ChunkPtr chunk = parquet_rows_();
  parquet_is_read_ = !chunk;
  return chunk;
}

FilePosition FileReading::position() const {
  const int64_t offset = text_ ? text_->offset() : parquet_is_read_ ? file_.size_bytes : 0;
  FilePosition position{.path_hash = PositionHash(file_.path),
                        .head_hash = HeadHash(offset),
                        .tail_hash = PositionHash(text_ ? text_->tail() : parquet_tail_),
                        .offset = offset,
                        .lines = text_ ? text_->lines() : 0};
  const auto preamble_bytes = static_cast<int64_t>(text_ ? text_->FirstRecordOffset() : 0);
  if (preamble_bytes > kHeadBytes / 2) {
    const std::string_view head =
        text_->head().substr(0, std::min(offset, preamble_bytes + kHeadBytes));
    position.long_head_bytes = static_cast<uint32_t>(head.size());
    position.long_head_hash = PositionHash(head);
  }
  return position;
}

bool FileReading::has_rest() const {
  constexpr std::string_view kMagic = "PAR1";
  if (text_) return text_->lines() != FilePosition::kPassedOver && text_->has_rest();
  return parquet_tail_.size() <= kMagic.size() || !parquet_tail_.ends_with(kMagic);
}

void FileReading::CheckEnd() const {
  if (!text_ || !has_rest()) return;
  text_->CheckNotCutShort();
  if (text_->waiting_lines() == 0) return;
  throw Error(
      ErrorKind::kInvalidInput,
      Format("'{}', line {}: a quote or brace is never closed", file_.path, text_->lines() + 1),
      "Correct the line, or run this again once the file is whole");
}

std::vector<std::string> FileReading::Notes(bool follows, int64_t now_ms) const {
  constexpr int64_t kLongSilenceMs = 10'000;
  std::vector<std::string> notes;
  if (!text_) return notes;
  if (const auto title = text_->TitleNote(); title && !is_resumed_) notes.push_back(*title);
  if (has_rest() && (!follows || now_ms - file_.modified_ms > kLongSilenceMs)) {
    notes.push_back(Format(
        "Warning: '{}' ends within line {}, which waits for {}.", file_.path, text_->lines() + 1,
        text_->waiting_lines() > 0 ? "its closing quote or brace, as do all lines after it"
                                   : "its line end"));
  }
  return notes;
}

}  // namespace silt
