#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace batchloop {

// A job's place in the order of submission, from 0. The id in the input is only a label.
enum class JobIndex : uint32_t {};

// What a scheduler hands out. Each resource is one whole node.
enum class ResourceId : uint32_t {};

// A computer of the machine. Hosts that run jobs come first, then those that serve files.
enum class HostId : uint32_t {};

// One process of a job, from 0 in the order of its allocation.
enum class Rank : uint32_t {};

template <typename Id>
constexpr std::underlying_type_t<Id> Raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

// The time of what will not happen, and the walltime of a job that has none.
inline constexpr double kNever = std::numeric_limits<double>::infinity();

}  // namespace batchloop
