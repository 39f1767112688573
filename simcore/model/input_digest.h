#pragma once

#include <cstdint>
#include <string>

namespace batchloop {

// What tells one version of an input file from another. It is of the file as it is stored.
struct InputDigest {
  std::string path;  // by which the user, or another file, has named it
  uint64_t bytes = 0;
  std::string sha256;  // in hexadecimal digits

  bool operator==(const InputDigest&) const = default;
};

}  // namespace batchloop
