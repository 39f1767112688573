#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clients/bridges/slurm/allocator.h"
#include "clients/bridges/slurm/controller.h"
#include "clients/bridges/slurm/slurm_jobs.h"

namespace batchloop {

// Grows and shrinks running jobs: asks the program of --slurm-resizer, and has Slurm do what it
// says. Only what Slurm then reports reaches the simulation, so a job may as well be resized by a
// plugin or by scontrol.
class SlurmResizer {
 public:
  // A job that waits for a decision on its size.
  struct Stop {
    JobIndex job{};
    double progress = 0;
    uint32_t requested = 0;  // 0 at a scheduling point
  };

  SlurmResizer(Controller& controller, const BridgeContext& context,
               const std::vector<NodeRange>& hosts, SlurmJobs& jobs, Allocator& allocator,
               ResourceManager& manager)
      : controller_(controller),
        context_(context),
        hosts_(hosts),
        jobs_(jobs),
        allocator_(allocator),
        manager_(manager) {}

  // Without a program, it grants the requests to shrink. Returns whether Slurm may have changed.
  absl::StatusOr<bool> Decide(const Stop& stop, double now, const NodeSet& offline);

  // The decision that follows the agent's report of a running job, if its nodes have changed.
  absl::StatusOr<std::optional<Decision>> Follow(SlurmJob& job, const nlohmann::json& report,
                                                 bool has_requested);

 private:
  // A job may stop many times, and a warning counts jobs.
  void ComplainOnce(const SlurmJob& job, const std::string& fate);
  nlohmann::json QuestionOf(const SlurmJob& job, const Stop& stop, CountRange allowed, double now,
                            const NodeSet& offline) const;
  absl::StatusOr<uint32_t> AskForSize(const SlurmJob& job, const Stop& stop, double now,
                                      const NodeSet& offline);
  absl::Status Resize(const SlurmJob& job, uint32_t size);

  Controller& controller_;
  const BridgeContext& context_;
  const std::vector<NodeRange>& hosts_;  // those of HostsOf
  SlurmJobs& jobs_;
  Allocator& allocator_;
  ResourceManager& manager_;
  std::set<std::pair<JobIndex, std::string>> complaints_;
};

}  // namespace batchloop
