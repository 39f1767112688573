#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace batchloop {

// What a column can tell of a job.
enum class Meaning : uint8_t {
  kId,
  kRawId,
  kCluster,
  kSubmit,
  kEligible,
  kStart,
  kEnd,
  kWait,
  kRunTime,
  kLimit,
  kCpus,
  kHosts,
  kGpus,
  kCpusPerHost,
  kGpusPerHost,
  kMemory,
  kMemoryPerHost,
  kMemoryPerCpu,
  kGpuType,
  kExclusive,
  kAllocatedTres,
  kRequestedTres,
  kAllocatedGres,
  kRequestedGres,
  kState,
  kExitCode,
  kNodeList,
  kUser,
  kAccount,
  kPartition,
  kQos,
  kConstraint,
  kReservation,
  kPriority,
  kSubmitLine,
  kDependency,
};
inline constexpr size_t kNumMeanings = static_cast<size_t>(Meaning::kDependency) + 1;

inline constexpr Meaning kPointsInTime[] = {Meaning::kSubmit, Meaning::kEligible, Meaning::kStart,
                                            Meaning::kEnd};

constexpr bool IsOfTime(Meaning meaning) {
  return meaning >= Meaning::kSubmit && meaning <= Meaning::kLimit;
}
constexpr bool IsOfMemory(Meaning meaning) {
  return meaning >= Meaning::kMemory && meaning <= Meaning::kMemoryPerCpu;
}

// The seconds or the bytes in a unit such as "hours" or "gb", if a column of that meaning can have
// it.
std::optional<double> UnitFor(Meaning meaning, std::string_view unit);

// Such as "run time".
std::string_view LabelOf(Meaning meaning);

// A column's name in lower case, without the signs between its words: "Run_Time" is "runtime".
std::string BareName(std::string_view name);

struct KnownName {
  Meaning meaning = Meaning::kId;
  size_t rank = 0;             // among the names of that meaning; the lowest is the best
  std::optional<double> unit;  // the seconds or bytes that a bare 1 stands for, if the name tells
};

// Knows the names of sacct, of our job lists and of public job data sets, also with a unit at their
// end, as in "walltime_hours", "mem_gb" or "Run time (s)".
std::optional<KnownName> LookUpColumn(std::string_view name);

}  // namespace batchloop
