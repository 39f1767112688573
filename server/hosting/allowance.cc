#include "server/hosting/allowance.h"

#include <absl/strings/str_split.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

namespace batchloop {

namespace {

namespace fs = std::filesystem;

// Version 1 writes nearly 2^63 for no limit.
constexpr double kNoMemoryLimit = 1e18;

// The file's first two numbers. "max", and what is missing, is 0.
std::pair<double, double> NumbersIn(const fs::path& file) {
  std::pair<double, double> numbers;
  std::ifstream(file) >> numbers.first >> numbers.second;
  return numbers;
}

void ApplyGroup(const fs::path& group, Allowance& allowance) {
  const std::pair version_1(NumbersIn(group / "cpu.cfs_quota_us").first,
                            NumbersIn(group / "cpu.cfs_period_us").first);
  for (const auto& [quota, period] : {NumbersIn(group / "cpu.max"), version_1}) {
    if (quota > 0 && period > 0)
      allowance.cores = std::min(allowance.cores, static_cast<size_t>(std::ceil(quota / period)));
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const double bytes = NumbersIn(group / name).first; bytes > 0 && bytes < kNoMemoryLimit)
      allowance.memory_bytes =
          std::min(allowance.memory_bytes.value_or(UINT64_MAX), static_cast<uint64_t>(bytes));
  }
}

}  // namespace

Allowance ReadAllowance(const fs::path& root) {
  Allowance allowance{.cores = std::max(1U, std::thread::hardware_concurrency())};
  if (cpu_set_t cpus; sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
    allowance.cores = CPU_COUNT(&cpus);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // Such as "0::/user.slice" or "4:cpu,cpuacct:/docker/1f2e".
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    // Each group above counts too. A container may see only its own, as the top one.
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    ApplyGroup(group, allowance);
    for (const fs::path& part : fs::path(fields[2]).relative_path())
      ApplyGroup(group /= part, allowance);
  }
  return allowance;
}

}  // namespace batchloop
