#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a job's id and attributes mean to Slurm. An attribute has the long name of one of sbatch's
// options, and a value as sbatch takes it. docs/slurm.md lists them.

namespace batchloop {

// One of the jobs that are submitted together.
struct Sibling {
  std::string_view whole;  // the id of all of them
  uint32_t number = 0;
};

// The job "7_3" is the task 3 of the array 7.
std::optional<Sibling> ArrayTaskOf(std::string_view id);
// The job "80+1" is the second part of the heterogeneous job 80.
std::optional<Sibling> HeterogeneousPartOf(std::string_view id);

// How many tasks of an array such as "1-100%5" may run at a time; 0 for all.
uint32_t ThrottleOf(std::string_view array);

struct DependencyTerm {
  enum class Kind : uint8_t { kAfter, kAfterAny, kAfterOk, kAfterNotOk, kAfterCorr, kSingleton };

  Kind kind = Kind::kAfterAny;
  std::string job;       // or a whole array; empty for kSingleton
  uint32_t minutes = 0;  // after its start, for kAfter

  bool awaits_end() const { return kind != Kind::kAfter && kind != Kind::kSingleton; }
};

struct DependencyList {
  std::vector<DependencyTerm> terms;
  bool needs_one = false;  // If true, any one term will do.
  bool is_whole = true;    // If false, a term of an unknown kind is left out.
};

// From such as "afterok:7:8,after:9+10", also as squeue prints it.
DependencyList ReadDependencies(std::string_view text);
std::string ToString(const DependencyList& list);

}  // namespace batchloop
