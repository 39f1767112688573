#pragma once

#include <cstddef>
#include <cstdint>

// Input past one of these is refused. docs/running.md lists them.
namespace batchloop::limits {

inline constexpr uint32_t kNodes = 10'000'000;
inline constexpr uint32_t kPlatformHosts = 1'000'000;
inline constexpr uint32_t kPlatformLinks = 10'000'000;
inline constexpr uint32_t kGroups = 1024;  // of a generated dragonfly
inline constexpr uint32_t kPortsPerGroup = 16'384;
inline constexpr uint32_t kGpusPerNode = 1024;
inline constexpr uint64_t kMemory = uint64_t{1} << 48;  // bytes, of one node
inline constexpr size_t kFeaturesLength = 1024;
inline constexpr size_t kReservations = 10'000;  // that have not ended

inline constexpr uint32_t kSockets = 1024;     // of one host
inline constexpr uint32_t kRanks = 1'000'000;  // of a job whose ranks are followed one by one
inline constexpr size_t kDistances = 64;       // of an exchange
inline constexpr uint32_t kDimensions = 8;
inline constexpr uint64_t kExchangeMessages = 20'000'000;
inline constexpr uint64_t kRankSteps = 100'000'000;  // in the record
inline constexpr size_t kFormulaLength = 4096;
inline constexpr size_t kArguments = 1024;  // of one job
inline constexpr double kIterations = 1e15;
inline constexpr double kAsyncIterations = 1e6;
inline constexpr double kCollectiveBytes = 1e24;
inline constexpr double kSeconds = 1e15;
inline constexpr double kShortestCallInterval = 1e-3;
inline constexpr uint64_t kSamples = 20'000'000;
inline constexpr size_t kTaskTimes = 20'000'000;
inline constexpr uint64_t kOperationsPerInstant = 50'000'000;

}  // namespace batchloop::limits

namespace batchloop {

// The limits that a server's operator can set, each by the flag that its message names.
struct Limits {
  uint64_t input_bytes = uint64_t{1} << 30;  // of all files of a scenario, also after unzipping
  uint32_t nodes = limits::kNodes;
  uint32_t jobs = 20'000'000;
  uint32_t nesting = 64;        // of sequences, zones and JSON attributes
  uint32_t formula_depth = 64;  // of parentheses
};

// An upload must fit one message of Protocol Buffers, and nesting the stack.
inline constexpr Limits kHighestLimits{2'000'000'000, limits::kNodes, 1'000'000'000, 500, 2048};

}  // namespace batchloop
