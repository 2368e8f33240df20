#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "txn/transaction.h"

namespace silt {

/// How far one source file has been loaded, and hashes (of 31 bits) by which to know it again.
struct Position {
  uint32_t path_hash = 0;
  /// A hash of the file's path, size and time, taken when it had nothing more to load: while it
  /// stays the same, the file need not be opened. 0 if there may be more.
  uint32_t stamp = 0;
  /// Of the first bytes, and of those just before `offset`. They tell the file under any name.
  uint32_t head_hash = 0;
  uint32_t tail_hash = 0;
  /// Where a preamble fills much of the head: the size and hash of a start that has records too.
  uint32_t long_head_bytes = 0;
  uint32_t long_head_hash = 0;
  /// In the text as decompressed and converted.
  int64_t offset = 0;
  /// kPassedOver for a file that is known but not to be loaded.
  int64_t lines = 0;
  static constexpr int64_t kPassedOver = -1;

  /// It is no position in any file, as when its entries in the log have expired.
  bool is_vacant() const { return offset == 0; }
  bool operator==(const Position&) const = default;
};

uint32_t PositionHash(std::string_view bytes);
/// That of every prefix, by its size.
std::vector<uint32_t> PrefixHashes(std::string_view bytes);

/// All that an ingest remembers. It lives in the log's transactions, which survive checkpoints and
/// need no table feature. Those cannot be removed, so a new file takes the slot of one that is
/// gone.
struct IngestState {
  /// Makes a concurrent commit with the same id a conflict.
  static IngestState Read(Transaction& transaction, const std::string& app_id);
  /// Stages what differs from the transaction's base, or is soon to expire. False if nothing.
  bool Stage(Transaction& transaction, const std::string& app_id) const;

  /// Whether a run has seen the source, if only to find it empty.
  bool has_begun = false;
  /// The number of the last one committed, from 1.
  int64_t batch = 0;
  /// The last batch that left nothing unread.
  int64_t caught_up_batch = 0;
  std::vector<Position> slots;
  /// Whether Read found that a checkpoint has dropped some of the slots.
  bool has_gaps = false;
};

/// Whether it is an ingest that commits with this id.
bool IsIngest(const Snapshot& snapshot, const std::string& app_id);

}  // namespace silt
