#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace batchloop {

// What this process and its children may use of the machine.
struct Allowance {
  size_t cores = 1;
  std::optional<uint64_t> memory_bytes;  // if a container or a systemd slice limits it
};

// From the CPU affinity, and the control groups of either version. `root` is for tests.
Allowance ReadAllowance(const std::filesystem::path& root = "/");

}  // namespace batchloop
