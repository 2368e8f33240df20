#include "load/ingest/positions.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/format.h"
#include "log/ingest_ids.h"

namespace silt {
namespace {

/// The last is stored only for the files that need it.
constexpr std::array<std::string_view, 5> kParts = {"name", "content", "offset", "lines", "head"};
constexpr std::string_view kCaughtUp = "caught_up";
using Parts = std::array<int64_t, kParts.size()>;
/// A larger number is no slot of ours, and must not size a list.
constexpr size_t kMostSlots = size_t{1} << 26;

std::string PartId(const std::string& app_id, std::string_view part) {
  return Format("{}{}/{}", kIngestPrefix, app_id, part);
}

int64_t Pack(uint32_t high, uint32_t low) { return (int64_t{high} << 32) | low; }
uint32_t High(int64_t packed) { return static_cast<uint32_t>(packed >> 32); }
uint32_t Low(int64_t packed) { return static_cast<uint32_t>(packed); }

/// Even one past delta.setTransactionRetentionDuration: forgetting it would load rows twice.
const SetTransaction* Find(const Transaction& transaction, const std::string& id) {
  const auto& stored = transaction.base()->transactions();
  const auto found = stored.find(id);
  return found == stored.end() ? nullptr : &found->second;
}

Parts ToParts(const Position& position) {
  return {Pack(position.path_hash, position.stamp), Pack(position.head_hash, position.tail_hash),
          position.offset, position.lines, Pack(position.long_head_bytes, position.long_head_hash)};
}

Position FromParts(const Parts& parts) {
  return {High(parts[0]), Low(parts[0]), High(parts[1]), Low(parts[1]),
          High(parts[4]), Low(parts[4]), parts[2],       parts[3]};
}

struct StoredSlot {
  Parts parts{};
  size_t count = 0;
};

/// By number. Any part, of any slot, may have expired.
std::map<size_t, StoredSlot> StoredSlots(const Snapshot& snapshot, const std::string& app_id) {
  const std::string prefix = PartId(app_id, "");
  const auto& stored = snapshot.transactions();
  std::map<size_t, StoredSlot> slots;
  for (auto entry = stored.lower_bound(prefix);
       entry != stored.end() && entry->first.starts_with(prefix); ++entry) {
    const std::string_view name = std::string_view(entry->first).substr(prefix.size());
    const size_t dot = name.find('.');
    const auto slot = ParseNumber<size_t>(name.substr(0, dot));
    const auto part = std::ranges::find(kParts, name.substr(dot + 1));
    if (!slot || *slot >= kMostSlots || part == kParts.end()) continue;
    slots[*slot].parts.at(part - kParts.begin()) = entry->second.version;
    ++slots[*slot].count;
  }
  return slots;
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

IngestState IngestState::Read(Transaction& transaction, const std::string& app_id) {
  transaction.ReadAppVersion(app_id);
  IngestState state;
  if (const SetTransaction* last = Find(transaction, app_id)) {
    state.has_begun = true;
    state.batch = last->version;
  }
  if (const SetTransaction* caught_up = Find(transaction, PartId(app_id, kCaughtUp))) {
    state.caught_up_batch = caught_up->version;
  }
  for (const auto& [slot, stored] : StoredSlots(*transaction.base(), app_id)) {
    state.has_begun = true;
    state.has_gaps |= slot > state.slots.size() || stored.count < kParts.size() - 1;
    state.slots.resize(slot);
    state.slots.push_back(FromParts(stored.parts));
  }
  return state;
}

bool IngestState::Stage(Transaction& transaction, const std::string& app_id) const {
  if (!has_begun) return false;
  const std::optional<int64_t> retention_ms =
      transaction.table().properties.transaction_retention_ms;
  const int64_t now_ms = transaction.write_context().runtime.clock->NowMs();
  using Entries = std::vector<std::pair<std::string, int64_t>>;
  const auto is_due = [&](const Entries::value_type& entry) {
    const SetTransaction* stored = Find(transaction, entry.first);
    return stored == nullptr || stored->version != entry.second ||
           (retention_ms && stored->last_updated_ms < now_ms - (*retention_ms / 2));
  };
  bool has_staged = false;
  // All or none, so that they also expire together.
  const auto stage = [&](const Entries& entries, bool is_forced) {
    if (!is_forced && std::ranges::none_of(entries, is_due)) return;
    for (const auto& [id, value] : entries) transaction.SetAppVersion(id, value);
    has_staged = true;
  };
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Parts parts = ToParts(slots[slot]);
    Entries entries;
    entries.reserve(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      entries.emplace_back(PartId(app_id, Format("{}.{}", slot, kParts.at(i))), parts.at(i));
    }
    if (parts.back() == 0 && Find(transaction, entries.back().first) == nullptr) entries.pop_back();
    stage(entries, false);
  }
  // The id goes with every change, so that a rival's commit conflicts.
  stage({{app_id, batch}, {PartId(app_id, kCaughtUp), caught_up_batch}}, has_staged);
  return has_staged;
}

bool IsIngest(const Snapshot& snapshot, const std::string& app_id) {
  return snapshot.transactions().contains(PartId(app_id, kCaughtUp));
}

}  // namespace silt
