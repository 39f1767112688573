#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace batchloop {

// The size and zlib's CRC-32 of a text that comes in parts.
struct Checksum {
  uint64_t bytes = 0;
  uint32_t crc32 = 0;

  void Add(std::string_view part);
  bool operator==(const Checksum&) const = default;
};

// Of the file from `offset` on. Nothing if it cannot be read.
std::optional<Checksum> ChecksumOf(const std::filesystem::path& file, uint64_t offset = 0);

}  // namespace batchloop
