#include "load/ingest/file_positions.h"

#include <algorithm>
#include <array>

namespace silt {
namespace {

/// The numbers of a slot. The last is stored only for the files that need it.
constexpr std::array<std::string_view, 5> kParts = {"name", "content", "offset", "lines", "head"};
using Parts = std::array<int64_t, kParts.size()>;
/// A larger number is no slot of ours, and must not size a list.
constexpr size_t kMostSlots = size_t{1} << 26;

int64_t Pack(uint32_t high, uint32_t low) { return (int64_t{high} << 32) | low; }
uint32_t High(int64_t packed) { return static_cast<uint32_t>(packed >> 32); }
uint32_t Low(int64_t packed) { return static_cast<uint32_t>(packed); }

Parts ToParts(const FilePosition& position) {
  return {Pack(position.path_hash, position.stamp), Pack(position.head_hash, position.tail_hash),
          position.offset, position.lines, Pack(position.long_head_bytes, position.long_head_hash)};
}

FilePosition FromParts(const Parts& parts) {
  return {High(parts[0]), Low(parts[0]), High(parts[1]), Low(parts[1]),
          High(parts[4]), Low(parts[4]), parts[2],       parts[3]};
}

}  // namespace

// FNV-1a. It is stored, so it can never change.
std::vector<uint32_t> PrefixHashes(std::string_view bytes) {
  std::vector<uint32_t> hashes(bytes.size() + 1);
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < bytes.size(); ++i) {
    hash = (hash ^ static_cast<uint8_t>(bytes[i])) * 0x100000001b3;
    hashes[i + 1] = static_cast<uint32_t>((hash ^ (hash >> 32)) & 0x7fffffff);
  }
  return hashes;
}

uint32_t PositionHash(std::string_view bytes) { return PrefixHashes(bytes).back(); }

StoredSlots ReadSlots(const Positions& positions) {
  struct Found {
    Parts parts{};
    size_t count = 0;
  };
  std::map<size_t, Found> by_slot;
  for (const auto& [stored_key, number] : positions) {
    const std::string_view key = stored_key;
    const size_t dot = key.find('.');
    const auto slot = ParseNumber<size_t>(key.substr(0, dot));
    const auto part = std::ranges::find(kParts, key.substr(dot + 1));
    if (!slot || *slot >= kMostSlots || part == kParts.end()) continue;
    Found& found = by_slot[*slot];
    found.parts.at(part - kParts.begin()) = number;
    ++found.count;
  }
  StoredSlots stored;
  for (const auto& [slot, found] : by_slot) {
    stored.has_gaps |= slot > stored.slots.size() || found.count < kParts.size() - 1;
    stored.slots.resize(slot);
    stored.slots.push_back(FromParts(found.parts));
  }
  return stored;
}

void WriteSlots(const std::vector<FilePosition>& slots, Positions& positions) {
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Parts parts = ToParts(slots[slot]);
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string key = std::to_string(slot).append(".").append(kParts.at(i));
      const bool is_needed = i + 1 < parts.size() || parts.at(i) != 0 || positions.contains(key);
      if (is_needed) positions[key] = parts.at(i);
    }
  }
}

}  // namespace silt
