#include "simcore/output/checksum.h"

#include <zlib.h>

#include <fstream>
#include <string>

namespace batchloop {

void Checksum::Add(std::string_view part) {
  if (part.empty()) return;  // zlib would take a null pointer as a request to start again
  bytes += part.size();
  crc32 = crc32_z(crc32, reinterpret_cast<const Bytef*>(part.data()), part.size());
}

std::optional<Checksum> ChecksumOf(const std::filesystem::path& file, uint64_t offset) {
  constexpr std::streamsize kBlockBytes = 1 << 18;
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset));
  Checksum checksum;
  for (std::string block(kBlockBytes, 0); stream;) {
    stream.read(block.data(), kBlockBytes);
    checksum.Add({block.data(), static_cast<size_t>(stream.gcount())});
  }
  return stream.eof() && !stream.bad() ? std::optional(checksum) : std::nullopt;
}

}  // namespace batchloop
