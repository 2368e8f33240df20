#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace silt {

/// MurmurHash3 as Spark computes it. Libraries' differ: Spark mixes each of the last one to three
/// bytes in as a word of its own.
inline uint32_t Murmur(std::string_view bytes, uint32_t hash) {
  const auto mix = [&](uint32_t word) {
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    hash = (std::rotl(hash, 13) * 5) + 0xe6546b64;
  };
  size_t at = 0;
  for (uint32_t word = 0; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, &bytes[at], sizeof word);
    mix(word);
  }
  for (; at < bytes.size(); ++at) mix(static_cast<int32_t>(static_cast<int8_t>(bytes[at])));
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

}  // namespace silt
