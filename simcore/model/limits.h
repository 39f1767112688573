#pragma once

#include <cstddef>
#include <cstdint>

// Input past one of these is refused. docs/inputs.md lists them.
namespace batchloop::limits {

inline constexpr size_t kFileBytes = size_t{1} << 30;  // also after unzipping
inline constexpr uint32_t kNodes = 10'000'000;
inline constexpr uint32_t kPlatformHosts = 1'000'000;
inline constexpr uint32_t kPlatformLinks = 10'000'000;
inline constexpr uint32_t kGpusPerNode = 1024;
inline constexpr int kNesting = 64;  // of sequences, zones and JSON attributes
inline constexpr size_t kFormulaLength = 4096;
inline constexpr size_t kArguments = 1024;  // of one job
inline constexpr double kIterations = 1e15;
inline constexpr double kAsyncIterations = 1e6;
inline constexpr double kSeconds = 1e15;
inline constexpr double kShortestCallInterval = 1e-3;
inline constexpr uint64_t kSamples = 20'000'000;
inline constexpr size_t kTaskTimes = 20'000'000;

}  // namespace batchloop::limits
