#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string>

#include "simcore/model/job.h"

namespace batchloop {

// Guesses how long a job will run from the jobs that have ended: those of its user, or else all.
// A walltime is mostly several times too long, and would blur the hours in which a job draws power.
class RunTimeGuess {
 public:
  // `planned` is kNever for a job without a planned end.
  double Of(const JobRequest& request, double planned) const {
    const auto user = by_user_.find(request.user);
    const bool is_known = user != by_user_.end() && user->second.For(planned).basis > 0;
    const Ratio& ratio = (is_known ? user->second : all_).For(planned);
    if (ratio.basis == 0) return planned == kNever ? kWithoutAnyClue : planned;
    return std::min(planned, BasisOf(planned) * ratio.seconds / ratio.basis);
  }

  void Learn(const JobRequest& request, double planned, double seconds) {
    by_user_[request.user].For(planned).Add(seconds, BasisOf(planned), kUserMemory);
    all_.For(planned).Add(seconds, BasisOf(planned), kMemoryOfAll);
  }

 private:
  static constexpr double kWithoutAnyClue = 3600;
  // What is left of the earlier jobs' weight when another one ends.
  static constexpr double kUserMemory = 0.9;
  static constexpr double kMemoryOfAll = 0.99;

  struct Ratio {
    double seconds = 0;
    double basis = 0;

    void Add(double more_seconds, double more_basis, double memory) {
      seconds = seconds * memory + more_seconds;
      basis = basis * memory + more_basis;
    }
  };

  // Run times over planned times, and for the jobs without one, over their number.
  struct Ratios {
    Ratio with_plan;
    Ratio without;

    Ratio& For(double planned) { return planned == kNever ? without : with_plan; }
    const Ratio& For(double planned) const { return planned == kNever ? without : with_plan; }
  };

  static double BasisOf(double planned) { return planned == kNever ? 1 : planned; }

  absl::flat_hash_map<std::string, Ratios> by_user_;
  Ratios all_;
};

}  // namespace batchloop
