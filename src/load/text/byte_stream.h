#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/storage.h"

namespace silt {

/// Fills up to `size` bytes and returns how many; 0 if there are none for now.
using ReadBytes = std::function<size_t(char* out, size_t size)>;

/// The text of a file or a pipe: decompressed, and converted to UTF-8 if `encoding` is not empty.
class ByteStream {
 public:
  /// Reads the file as long as it is now. Knows gzip and Zstandard by their first bytes.
  ByteStream(Storage& storage, const FileInfo& file, const std::string& encoding);
  ByteStream(std::string name, ReadBytes pipe, const std::string& encoding);

  const std::string& name() const { return name_; }
  /// Appends until `text` has at least `size` bytes. False if the stream ran dry first.
  bool Fill(std::string& text, size_t size);
  /// False, having done nothing, if the way there is only by reading.
  bool SeekTo(int64_t offset);
  /// Whether the stream ran dry within a compressed block or a character.
  bool is_cut_short() const { return state_->within_block || state_->within_character; }
  bool is_compressed() const { return is_compressed_; }
  /// Whether the file was truncated, and perhaps written again, since it was opened.
  bool WasRewritten() const;

 private:
  struct State {
    int64_t offset = 0;
    bool within_block = false;
    bool within_character = false;
  };

  void Transcode(const std::string& encoding);

  std::string name_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t file_bytes_ = 0;
  std::string first_bytes_;
  ReadBytes read_;
  bool is_compressed_ = false;
  bool can_seek_ = false;
};

/// Fewer bytes if the file ends first.
std::string ReadRange(arrow::io::RandomAccessFile& file, int64_t offset, int64_t size_bytes);

}  // namespace silt
