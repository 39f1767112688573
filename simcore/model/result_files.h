#pragma once

#include <string_view>

namespace batchloop {

// The names of the files in a folder of results.
inline constexpr const char* kJobsFile = "jobs.csv";
inline constexpr const char* kAllocationsFile = "allocations.csv";
inline constexpr const char* kGroupsFile = "groups.csv";
inline constexpr const char* kMachineFile = "machine.csv";
inline constexpr const char* kSharesFile = "shares.csv";
inline constexpr const char* kSuspensionsFile = "suspensions.csv";
inline constexpr const char* kDemandsFile = "demands.csv";
inline constexpr const char* kHoldsFile = "holds.csv";
inline constexpr const char* kOfflineFile = "offline.csv";
inline constexpr const char* kReservationsFile = "reservations.csv";
inline constexpr const char* kLinksFile = "links.csv";
inline constexpr const char* kRanksFile = "ranks.csv";
inline constexpr const char* kUsageFile = "usage.csv";
inline constexpr const char* kSummaryFile = "summary.json";

// Whether a result of this name stays inside its folder, and is not hidden there.
inline bool IsPlainFileName(std::string_view name) {
  return !name.empty() && name.size() <= 200 && name.front() != '.' &&
         name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos;
}

}  // namespace batchloop
