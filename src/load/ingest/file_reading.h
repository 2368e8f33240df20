#pragma once

#include <optional>
#include <string>

#include "load/file_sources.h"
#include "load/ingest/file_positions.h"
#include "load/ingest/ingest_source.h"

namespace silt {

/// One source file of an ingest, opened as it is now, and the position reached in it.
class FileReading {
 public:
  FileReading(std::shared_ptr<Storage> storage, FileInfo file, const FormatOptions& format);

  const FileInfo& file() const { return file_; }

  /// Whether the file starts as the one that `position` is in did.
  bool StartsLike(const FilePosition& position);
  /// Whether all of its text, as far as is compared, is the start of the text of `other`.
  bool IsStartOf(FileReading& other);
  /// What FilePosition::head_hash would be at `offset`.
  uint32_t HeadHash(int64_t offset) const;
  /// The same for FilePosition::tail_hash; empty if the file ends sooner. Offsets must rise from
  /// call to call, and Rewind must follow.
  std::optional<uint32_t> TailHash(int64_t offset);
  void Rewind();
  /// Moves to `position` if that was taken in this file. Otherwise false, and stays at the start.
  bool Resume(const FilePosition& position);
  /// Takes a position that marks the file as one never to be loaded.
  void PassOver();
  /// Whether too little of a compressed file is there to compare it with others.
  bool has_hardly_begun() const;
  /// Null if there is no more for now.
  ChunkPtr Next(const BatchRequest& request, bool follows);

  /// Just past the chunks given so far. In a Parquet file, that is either its start or its end.
  FilePosition position() const;
  bool is_parquet() const { return !text_; }
  /// After Next gave null: whether the file was truncated while it was read.
  bool was_rewritten() const { return was_rewritten_; }
  /// After Next gave null: throws if more is left over than a line that is still being written.
  void CheckEnd() const;
  /// After Next gave null: what there is to say of the file.
  std::vector<std::string> Notes(bool follows, int64_t now_ms) const;
  /// After Next gave null: whether it ends in something unfinished.
  bool has_rest() const;

  /// How much of a file's start, or of its records after a long preamble, identifies it.
  static constexpr int64_t kHeadBytes = 4096;

 private:
  void OpenText();

  std::shared_ptr<Storage> storage_;
  FileInfo file_;
  const FormatOptions& format_;
  std::optional<TextSource> text_;
  std::vector<uint32_t> head_hashes_;
  bool is_resumed_ = false;
  bool was_rewritten_ = false;

  std::string parquet_tail_;
  NextChunk parquet_rows_;
  bool parquet_is_read_ = false;
};

/// For FilePosition::stamp.
uint32_t StampOf(const FileInfo& file);

}  // namespace silt
