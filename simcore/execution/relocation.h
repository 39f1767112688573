#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "simcore/execution/program.h"
#include "simcore/model/allocation.h"

namespace batchloop {

KeptWork Keep(WorkHandle handle, const Work& work);

// Lets a program go on where its job has moved to. Each node of the new list takes the place of the
// one at its position in the old. Work that the engine times uses the new nodes and their routes;
// timers keep their lengths. It never changes, so copies of a simulation share it.
class Relocation {
 public:
  // `program` was compiled for as many nodes as `held` has, and must outlive the result.
  static absl::StatusOr<std::shared_ptr<const Relocation>> Make(const Program& program,
                                                                const Allocation& held,
                                                                const Machine& machine,
                                                                Engine& engine);

  // As Program::nodes, but each node is a cohort.
  const Placement& nodes() const { return *nodes_; }
  // A cohort of the program, with its new members.
  const Cohort& cohort(uint32_t index) const { return cohorts_[index]; }
  // Whether each new node is of the kind of the one that it replaces.
  bool keeps_hardware() const { return keeps_hardware_; }

  // The activities that stand for one of the program's. A cohort's new nodes need not be alike, so
  // each has its own.
  const std::vector<WorkHandle>& InPlaceOf(const WorkHandle& work) const {
    return work_.at(work.get());
  }
  // For an activity that was started through `earlier`: the same one here.
  const WorkHandle& InPlaceOf(const WorkHandle& work, const Relocation& earlier) const {
    const auto [original, index] = earlier.origins_.at(work.get());
    return work_.at(original)[index];
  }

 private:
  std::shared_ptr<const Placement> nodes_;
  std::vector<Cohort> cohorts_;
  bool keeps_hardware_ = true;
  absl::flat_hash_map<const PreparedWork*, std::vector<WorkHandle>> work_;
  absl::flat_hash_map<const PreparedWork*, std::pair<const PreparedWork*, size_t>> origins_;
};

}  // namespace batchloop
