#pragma once

#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "simcore/model/job.h"
#include "simcore/model/sbatch_terms.h"

namespace batchloop {

// Puts the dependencies of jobs in terms of Slurm's ids. Slurm soon forgets a job that has ended,
// so what depends on such a job is settled here.
class DependencyBook {
 public:
  struct Translation {
    DependencyList list;          // what Slurm has yet to wait for
    bool is_hopeless = false;     // A job has ended in another way than the list asks for.
    bool is_whole = true;         // If false, the list names a job that has not been submitted.
    double not_before = -kNever;  // Some minutes must pass after the start of a job that has ended.
  };

  // `name` is Slurm's for the job, such as "1007" or "1007_3", and `of_whole` that for its array or
  // its heterogeneous job.
  void NoteSubmission(const std::string& id, const std::string& name, const std::string& of_whole);
  void NoteStart(const std::string& id, double time);
  // The names are as above, or empty for a job that Slurm has never had.
  void NoteEnd(const std::string& id, const std::string& name, const std::string& of_whole,
               bool succeeded);
  // For a job that goes on, and that Slurm no longer has.
  void Forget(const std::string& id, const std::string& name);

  // Of its attribute "dependency", and of the jobs whose end the simulation makes it wait for.
  Translation Translate(const JobRequest& request) const;

 private:
  // All jobs that one id stands for.
  struct Group {
    std::map<std::string, uint32_t> live;  // how many have not ended, by Slurm's name
    double last_start = -kNever;
    bool any_ended = false;
    bool any_failed = false;
  };

  enum class Verdict : uint8_t { kMet, kOpen, kHopeless, kUnknown };

  // If it is open, the terms for Slurm are added to `result`.
  Verdict Judge(DependencyTerm term, const JobRequest& request, Translation& result) const;

  absl::flat_hash_map<std::string, Group> groups_;
};

}  // namespace batchloop
