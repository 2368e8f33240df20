#include "load/text/byte_stream.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "base/arrow_status.h"
#include "base/format.h"
#include "storage/path.h"

namespace silt {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;
constexpr int64_t kFirstBytes = 4096;

/// Input that one stage has read from the one before it.
struct Block {
  /// Keeps what is unused. False if nothing came.
  bool Refill() {
    bytes.erase(0, std::exchange(used, 0));
    const size_t kept = bytes.size();
    bytes.resize(kBlockBytes);
    bytes.resize(kept + read(bytes.data() + kept, kBlockBytes - kept));
    return bytes.size() > kept;
  }
  size_t left() const { return bytes.size() - used; }

  ReadBytes read;
  std::string bytes;
  size_t used = 0;
};

ReadBytes Decompress(ReadBytes read, arrow::Compression::type compression, const std::string& name,
                     bool& within_block) {
  const auto decompressor =
      Unwrap(Unwrap(arrow::util::Codec::Create(compression))->MakeDecompressor());
  return [input = Block{std::move(read)}, decompressor, &within_block, holds_output = false,
          doing = Format("cannot decompress '{}'", name)](char* out, size_t size) mutable {
    size_t written = 0;
    while (written == 0 && (holds_output || input.left() > 0 || input.Refill())) {
      if (decompressor->IsFinished()) Check(decompressor->Reset());
      const auto step =
          Unwrap(decompressor->Decompress(
                     static_cast<int64_t>(input.left()),
                     reinterpret_cast<const uint8_t*>(input.bytes.data() + input.used),
                     static_cast<int64_t>(size), reinterpret_cast<uint8_t*>(out)),
                 ErrorKind::kInvalidInput, doing);
      input.used += step.bytes_read;
      written = step.bytes_written;
      within_block = !decompressor->IsFinished();
      holds_output = within_block && written == size;
    }
    return written;
  };
}

}  // namespace

std::string ReadRange(arrow::io::RandomAccessFile& file, int64_t offset, int64_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  bytes.resize(Unwrap(file.ReadAt(offset, size_bytes, true, bytes.data()), ErrorKind::kStorage));
  return bytes;
}

ByteStream::ByteStream(Storage& storage, const FileInfo& file, const std::string& encoding)
    : name_(file.path),
      file_(storage.Open(file.path, file.size_bytes)),
      file_bytes_(Unwrap(file_->GetSize(), ErrorKind::kStorage)),
      first_bytes_(ReadRange(*file_, 0, kFirstBytes)) {
  read_ = [file = file_, state = state_](char* out, size_t size) {
    const int64_t count = Unwrap(file->ReadAt(state->offset, static_cast<int64_t>(size), true, out),
                                 ErrorKind::kStorage);
    state->offset += count;
    return static_cast<size_t>(count);
  };
  const bool is_gzip = first_bytes_.starts_with("\x1f\x8b");
  is_compressed_ = is_gzip || first_bytes_.starts_with("\x28\xb5\x2f\xfd");
  if (is_compressed_) {
    read_ =
        Decompress(std::move(read_), is_gzip ? arrow::Compression::GZIP : arrow::Compression::ZSTD,
                   name_, state_->within_block);
  }
  can_seek_ = !is_compressed_ && encoding.empty();
  Transcode(encoding);
}

ByteStream::ByteStream(std::string name, ReadBytes pipe, const std::string& encoding)
    : name_(std::move(name)), read_(std::move(pipe)) {
  Transcode(encoding);
}

void ByteStream::Transcode(const std::string& encoding) {
  if (encoding.empty()) return;
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw Error(ErrorKind::kInvalidInput, Format("there is no encoding '{}'", encoding),
                "Give a name such as GB18030, UTF-16 or windows-1252");
  }
  read_ = [converter = std::shared_ptr<void>(opened, iconv_close), input = Block{std::move(read_)},
           state = state_, name = name_, encoding](char* out, size_t size) mutable {
    size_t room = size;
    while (room == size && ((input.left() > 0 && !state->within_character) || input.Refill())) {
      char* next = input.bytes.data() + input.used;
      size_t left = input.left();
      const int failure = iconv(converter.get(), &next, &left, &out, &room) == SIZE_MAX ? errno : 0;
      input.used = input.bytes.size() - left;
      state->within_character = failure == EINVAL;
      if (failure == EILSEQ && room == size) {
        throw Error(ErrorKind::kInvalidInput, Format("'{}' is not in {}", name, encoding),
                    "Give the option 'encoding' the name of its encoding");
      }
    }
    return size - room;
  };
}

bool ByteStream::Fill(std::string& text, size_t size) {
  // A character must always find room.
  constexpr size_t kSpareBytes = 16;
  size_t filled = text.size();
  size_t count = 1;
  while (filled < size && count > 0) {
    const size_t expected = can_seek_ ? file_bytes_ - state_->offset : kBlockBytes;
    const size_t room = std::min(size - filled, expected) + kSpareBytes;
    if (text.size() < filled + room) text.resize(filled + room);
    count = read_(text.data() + filled, room);
    filled += count;
  }
  text.resize(filled);
  return filled >= size;
}

bool ByteStream::SeekTo(int64_t offset) {
  if (can_seek_) state_->offset = std::min(offset, file_bytes_);
  return can_seek_;
}

bool ByteStream::WasRewritten() const {
  return file_ && IsLocal(name_) && ReadRange(*file_, 0, std::ssize(first_bytes_)) != first_bytes_;
}

}  // namespace silt
