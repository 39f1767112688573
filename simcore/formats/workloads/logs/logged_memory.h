#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace batchloop {

inline constexpr double kMebibyte = 1 << 20;

// The memory that a record of a log names.
struct LoggedMemory {
  enum class Per : uint8_t { kJob, kHost, kCpu };

  double bytes = 0;  // 0 if it names none
  Per per = Per::kJob;

  explicit operator bool() const { return bytes > 0; }
};

// Bytes, from such as "64G" or "1993mb". Resource managers count in powers of 1,024, however they
// spell the unit. A bare 1 stands for `bare_unit` bytes.
std::optional<double> ReadLoggedBytes(std::string_view text, double bare_unit);

// The bytes in a unit such as "MB", "GiB" or "bytes", which is in lower case.
std::optional<double> BytesIn(std::string_view unit);

// The number in which Slurm keeps a request: mebibytes for each node or, with a flag, for each CPU.
LoggedMemory DecodeSlurmMemory(uint64_t number);

// sacct's ReqMem. Before Slurm 21.08 it ends in "n" or "c", for each node or CPU, as in "2800Mc".
// Since then it is that of the whole job.
std::optional<LoggedMemory> ReadRequestedMemory(std::string_view text, double bare_unit);

}  // namespace batchloop
