#pragma once

#include <vector>

#include "load/ingest/positions.h"

namespace silt {

/// How far one file has been loaded, and how to know that file again after it has been renamed,
/// copied or compressed. Hashes have 31 bits, so that two fit into one stored number.
struct FilePosition {
  /// Of the path at which the file was last seen.
  uint32_t path_hash = 0;
  /// Spares opening a file that has not changed. Once all of the file is loaded, this is a hash of
  /// its path, size and modification time; a listing that shows the same three proves that there is
  /// nothing new. It is 0 while some of the file is unread.
  uint32_t stamp = 0;
  /// Of the file's first 4 KiB, and of the 256 bytes before `offset`. A file that has both is this
  /// one, whatever its name.
  uint32_t head_hash = 0;
  uint32_t tail_hash = 0;
  /// Files with the same long header or comments have the same first 4 KiB. For those, the size and
  /// hash of a longer start that reaches into the records; otherwise 0.
  uint32_t long_head_bytes = 0;
  uint32_t long_head_hash = 0;
  /// How many bytes have been loaded, counted after decompression and conversion to UTF-8.
  int64_t offset = 0;
  /// How many lines those bytes have, or kPassedOver for a file that is never to be loaded.
  int64_t lines = 0;
  static constexpr int64_t kPassedOver = -1;

  /// Whether it stands for no file, as when its entries in the log have expired.
  bool is_vacant() const { return offset == 0; }
  bool operator==(const FilePosition&) const = default;
};

uint32_t PositionHash(std::string_view bytes);
/// The PositionHash of every prefix of `bytes`, by the prefix's size.
std::vector<uint32_t> PrefixHashes(std::string_view bytes);

/// Files are stored in numbered slots, under keys such as "3.offset". As keys cannot be removed, a
/// new file takes the slot of one that is gone.
struct StoredSlots {
  std::vector<FilePosition> slots;
  /// Whether some keys are missing, which a checkpoint drops once they have expired.
  bool has_gaps = false;
};
StoredSlots ReadSlots(const Positions& positions);
void WriteSlots(const std::vector<FilePosition>& slots, Positions& positions);

}  // namespace silt
